"""The controller's FastAPI app."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from remora.service import dashboard, decisions, link_routes, oran
from remora.service.a1 import routes as a1
from remora.service.access import Access
from remora.service.controller import Controller
from remora.service.keeper import Keeper
from remora.service.openapi import complete_description
from remora.service.refusals import REFUSED, refuse
from remora.service.settings import Settings

LAST_WRITES_S = 3  # Ours: how long the backlog, and then the map, may take to be stored at exit.


def create_app(settings: Settings) -> FastAPI:
    controller = Controller(settings)
    keeper = Keeper(controller)

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        keeper.start()
        yield
        await controller.journal.drain(LAST_WRITES_S)
        await asyncio.to_thread(keeper.stop, LAST_WRITES_S)
        controller.rem.close()

    app = FastAPIOffline(
        title="Remora",
        summary="Energy-efficient association and cell muting for a RAN.",
        version=version("remora"),
        redoc_url=None,  # It fetches a logo from the internet.
        swagger_ui_parameters={"tryItOutEnabled": True, "validatorUrl": None},
        exception_handlers=dict.fromkeys(REFUSED, refuse),
        lifespan=lifespan,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # Else each call looks for OpenTelemetry.
    )
    app.state.controller, app.state.keeper = controller, keeper
    for router in (decisions.router, link_routes.router, oran.router, a1.router, dashboard.router):
        app.include_router(router)
    complete_description(app)
    app.middleware_stack = Access(decisions.Shortcut(app.build_middleware_stack()), settings.token)
    return app
