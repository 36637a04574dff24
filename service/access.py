"""Who may call: the token, and the checks that keep another site's page out of a controller on loopback."""

import hmac
from functools import lru_cache

from starlette.datastructures import QueryParams
from starlette.requests import cookie_parser
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from remora.service.refusals import refusal
from remora.service.settings import is_loopback

HEALTH = ("/ric/v1/health/alive", "/ric/v1/health/ready")
PAGES = ("/", "/docs")  # They hold no data, so another site may link to them.


class Access:
    """ASGI middleware over every route, so that a new route cannot be left open by oversight."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = token
        # A browser sends a host's cookies to all its ports. So the cookie is not the token, and its name is its own.
        digest = hmac.new((token or "").encode(), b"remora cookie", "sha256").hexdigest()
        self._cookie_name, self._cookie = f"remora_{digest[:8]}", digest[8:]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        stop = self._check(scope) if scope["type"] == "http" and scope["path"] not in HEALTH else None
        await (stop or self._app)(scope, receive, send)

    def _check(self, scope: Scope) -> Response | None:
        path, method = scope["path"], scope["method"]
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        opens_page = method == "GET" and path in PAGES
        if self._token is None:
            if not _names_loopback(headers.get("host", "")):  # Another site's name, rebound to this machine.
                return refusal(path, 403, "without a token, call the controller as localhost or 127.0.0.1")
        elif opens_page and _same(QueryParams(scope["query_string"]).get("token", ""), self._token):
            return self._sign_in(path, secure=scope["scheme"] == "https")
        elif not self._signed_in(headers, self._token):
            remedy = "send `Authorization: Bearer TOKEN`, or in a browser open /?token=TOKEN"
            return refusal(path, 401, f"the token is missing or wrong: {remedy}", {"WWW-Authenticate": "Bearer"})
        if _from_another_site(headers) and not (opens_page and headers.get("sec-fetch-dest") == "document"):
            return refusal(path, 403, "another site's page may not call the controller")
        # A browser posts a form or plain text to any address, but asks first before it posts JSON.
        media_type = headers.get("content-type", "").partition(";")[0].strip().lower()
        if method in ("POST", "PUT") and media_type != "application/json":
            return refusal(path, 415, "send the body as JSON, with `Content-Type: application/json`")
        return None

    def _signed_in(self, headers: dict[str, str], token: str) -> bool:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return _same(given.strip(), token)
        return _same(cookie_parser(headers.get("cookie", "")).get(self._cookie_name, ""), self._cookie)

    def _sign_in(self, path: str, secure: bool) -> Response:
        response = RedirectResponse(path, status_code=303)
        response.set_cookie(self._cookie_name, self._cookie, httponly=True, samesite="strict", secure=secure)
        return response


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(), secret.encode())


@lru_cache(maxsize=8)
def _names_loopback(host: str) -> bool:
    return is_loopback((host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]).lower())


def _from_another_site(headers: dict[str, str]) -> bool:
    """Browsers set these headers, and no page can. Other clients send neither."""
    if headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
        return True
    return "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")
