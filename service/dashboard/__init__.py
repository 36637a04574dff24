"""The dashboard: a static page, and the routes that it polls."""

from remora.service.dashboard.routes import router

__all__ = ["router"]
