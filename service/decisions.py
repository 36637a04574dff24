"""The routes of the closed loop."""

import time
from typing import Any

import orjson
from fastapi import APIRouter, Request, Response
from pydantic import BaseModel
from pydantic_core import to_json
from starlette.types import ASGIApp, Receive, Scope, Send

from remora.contract import Answer, DecideRequest, Feedback, FeedbackAnswer
from remora.rem_store.errors import Unavailable
from remora.rem_store.rem import Rem
from remora.service import examples
from remora.service.bodies import read_bytes
from remora.service.controller import Controller
from remora.service.dependencies import ControllerDep
from remora.service.openapi import takes
from remora.service.refusals import REFUSED, Busy, Faults, Refusal, refuse
from remora.wire import write_action, write_measurement

router = APIRouter(tags=["decisions"])


class KmeansState(BaseModel):
    centres_m: list[tuple[float, float]]
    counts: list[int]


class StoredDecision(BaseModel):
    decision_id: str
    network: str
    created_at_s: float
    request: dict[str, Any]
    kmeans_state: KmeansState | None
    answer: Answer | None
    propensity: float | None
    reward: float | None
    feedback: dict[str, Any] | None


def _refusals(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": Faults if status == 422 else Refusal} for status in statuses}


def _json(content: bytes) -> Response:
    return Response(content, media_type="application/json")


@router.post(
    "/decide",
    response_model=Answer,
    responses=_refusals(409, 413, 415, 422, 503),
    openapi_extra=takes(DecideRequest, muting=examples.MUTING, association=examples.ASSOCIATION),
)
async def decide(request: Request) -> Response:
    """Which small cells to mute, or each UE's cell and power."""
    started_s = time.perf_counter()
    controller: Controller = request.app.state.controller
    if not controller.ready:
        raise Busy("the controller is starting")
    with controller.admission.place() as grow_to:
        body = await read_bytes(request, grow_to=grow_to)
        await controller.admission.turn()
        return _json(await controller.decide(body, started_s))


@router.post(
    "/feedback",
    response_model=FeedbackAnswer,
    responses=_refusals(404, 409, 413, 415, 422, 503),
    openapi_extra=takes(Feedback, measured=examples.FEEDBACK),
)
async def feedback(request: Request) -> Response:
    """What the RAN measured after a decision. The answer has the reward."""
    controller: Controller = request.app.state.controller
    with controller.admission.place() as grow_to:
        return _json(orjson.dumps(await controller.feedback(await read_bytes(request, grow_to=grow_to))))


@router.get("/decisions/{decision_id}", response_model=StoredDecision, responses=_refusals(404, 422, 503))
async def read_decision(decision_id: str, controller: ControllerDep) -> Response:
    """A decision as it is stored."""
    if controller.journal.holds(decision_id):
        raise Unavailable("the decision is waiting for the database")
    return _json(await controller.query(_read_back, controller.rem, decision_id))


def _read_back(rem: Rem, decision_id: str) -> bytes:
    stored = rem.log.get(decision_id)
    measured = None
    if stored.outcome is not None:
        applied = write_action(stored.report, stored.outcome.action)
        measured = write_measurement(stored.report, stored.outcome.measurement) | {"applied": applied}
    return to_json(
        {
            "decision_id": stored.id,
            "network": stored.network,
            "created_at_s": stored.created_at_s,
            "request": stored.request,
            "kmeans_state": stored.kmeans_state,
            "answer": stored.answer,
            "propensity": stored.propensity,
            "reward": stored.reward,
            "feedback": measured,
        },
        inf_nan_mode="null",
    )


class Shortcut:
    """ASGI middleware that takes the two hot calls straight to their routes. It spares FastAPI's dispatch."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._routes = {("POST", "/decide"): decide, ("POST", "/feedback"): feedback}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route = self._routes.get((scope.get("method", ""), scope.get("path", "")))
        if route is None:
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        try:
            response = await route(request)
        except REFUSED as error:
            response = await refuse(request, error)
        await response(scope, receive, send)
