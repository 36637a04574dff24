"""Every way of saying no: each names the cause and, where there is one, the remedy."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from remora.errors import BadInput
from remora.rem_store.errors import Conflict, NotFound, Unavailable, Unusable

A1_ROOT = "/A1-P/v2"
REFUSED = (HTTPException, RequestValidationError, BadInput, Unavailable, Unusable, NotFound, Conflict)


class Fault(BaseModel):
    loc: list[str | int]
    """The field's place."""
    msg: str
    type: str


class Faults(BaseModel):
    detail: list[Fault]


class Refusal(BaseModel):
    detail: str


class ProblemDetails(BaseModel):
    title: str
    status: int
    detail: str


class Busy(HTTPException):
    """Nothing is wrong with the call: it can be sent again as it is."""

    def __init__(self, cause: str) -> None:
        super().__init__(503, f"{cause}: try again shortly", {"Retry-After": "1"})


def refusal(path: str, status: int, detail: Any, headers: Mapping[str, str] | None = None) -> Response:
    if not path.startswith(A1_ROOT):
        return JSONResponse({"detail": detail}, status, headers)
    problem = ProblemDetails(title=HTTPStatus(status).phrase, status=status, detail=detail)
    return JSONResponse(problem.model_dump(), status, headers, media_type="application/problem+json")


async def refuse(request: Request, error: Exception) -> Response:
    """The handler of all that is `REFUSED`. The rejected input is never echoed: it may be huge, or NaN."""
    path = request.scope["path"]
    if isinstance(error, Unavailable):
        error = Busy(str(error))
    if isinstance(error, Busy):
        request.app.state.controller.metrics.busy.inc()
    if isinstance(error, HTTPException):
        return refusal(path, error.status_code, error.detail, error.headers)
    if isinstance(error, BadInput):
        faults = [Fault(loc=["body", *error.place], msg=error.message, type="value_error")]
    elif isinstance(error, RequestValidationError):
        faults = [Fault.model_validate(each) for each in error.errors()]
    else:
        return refusal(path, 404 if isinstance(error, NotFound) else 409, str(error))
    if path.startswith(A1_ROOT):
        return refusal(path, 400, "; ".join(f"{'.'.join(map(str, fault.loc))}: {fault.msg}" for fault in faults))
    return refusal(path, 422, [fault.model_dump() for fault in faults])
