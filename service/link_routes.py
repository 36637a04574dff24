"""A network's fitted link: to be seen, and reset."""

from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import BaseModel

from remora.breaker import Harm
from remora.contract import Task, Text
from remora.service.dependencies import ControllerDep
from remora.service.refusals import Faults, Refusal

router = APIRouter(prefix="/link", tags=["link"], responses={422: {"model": Faults}, 503: {"model": Refusal}})

Network = Annotated[Text, Query()]


class FittedLink(BaseModel, use_attribute_docstrings=True):
    network: str
    task: Task
    updated_at_s: float | None
    feedbacks: int
    """How many the link was learnt from."""
    link: dict[str, float | None] | None
    """The fields of `radio.link`. Null until the feedback is enough for a fit."""
    error: float | None
    """The root mean square error of ln throughput that the fit leaves."""
    adjustments: dict[str, float]
    steps: list[tuple[float, float]]
    """Muting: each step's least SINR in dB and its bit/s/Hz, where the feedback shows a modulation table."""
    safe_baseline: Harm | None
    """Why the safe baseline answers in the model's place, if it does."""


@router.get("", response_model=FittedLink)
async def read_link(controller: ControllerDep, task: Task, network: Network = "default") -> dict[str, Any]:
    """What the network's feedback has shown."""
    return (await controller.query(controller.calibrator.read, (network, task))).shown()


@router.delete("", response_model=FittedLink)
async def reset_link(controller: ControllerDep, task: Task, network: Network = "default") -> dict[str, Any]:
    """Forget the fitted link and the harm seen, as after a change of RAN."""
    return (await controller.query(controller.calibrator.reset, (network, task))).shown()
