"""The routes that a near-real-time RIC expects of an xApp: health, metrics and the descriptor."""

import json
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from remora.rem_store.upkeep import iso_time
from remora.service.dependencies import ControllerDep
from remora.service.refusals import Busy, Refusal

DESCRIPTOR = Path(__file__).parent / "xapp" / "config-file.json"

router = APIRouter(prefix="/ric/v1", tags=["xApp"])


@router.get("/health/alive")
async def alive() -> dict[str, str]:
    """200 for as long as the process answers."""
    return {"status": "alive"}


@router.get("/health/ready", responses={503: {"model": Refusal}})
async def ready(request: Request, controller: ControllerDep) -> dict[str, str]:
    """200 once decisions can be served, which they can without the database."""
    if not controller.ready:
        raise Busy("the controller is starting")
    state = {"status": "ready", "database": "up" if request.app.state.keeper.database_up else "down"}
    if loss := controller.rem.database.loss:
        state["warning"] = f"the database file was {loss.change} at {iso_time(loss.at_s)}"
    return state


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(controller: ControllerDep) -> PlainTextResponse:
    """This process's metrics, for Prometheus."""
    return PlainTextResponse(generate_latest(controller.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/config")
async def config(controller: ControllerDep) -> list[dict[str, Any]]:
    """The xApp descriptor, with the controls as this process has them."""
    descriptor = json.loads(DESCRIPTOR.read_bytes())
    descriptor["controls"] = {name: getattr(controller.settings, name) for name in descriptor["controls"]}
    return [{"metadata": {"xappName": descriptor["name"], "configType": "json"}, "config": json.dumps(descriptor)}]
