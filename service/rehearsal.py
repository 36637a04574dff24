"""Decisions that go nowhere. They reach every kernel, so that no request pays for Numba's compiler."""

import time
from typing import Any

import orjson

from remora.action import Measurement, Outcome
from remora.contract import Task
from remora.models.decide import decide
from remora.models.model import Model
from remora.models.units import wrong_unit
from remora.reading import read_report
from remora.rem_store.calibrations import Calibration
from remora.rem_store.radio_map import RadioMap
from remora.service.calibrator import fitting
from remora.service.controller import Call, Controller
from remora.service.examples import street

SIZES = ((3, 5), (6, 50), (12, 40))  # Cells and UEs: to be enumerated, shortlisted and searched.


def rehearse(controller: Controller, task: Task) -> None:
    scratch, active = RadioMap(controller.rem.database), controller.roster.active("", task)[0]  # Never stored.
    for cells, ues in SIZES:
        request = street(task, cells, ues)
        for model in (active, None):
            for body in (request, _with_gaps(request), request | {"radio": request["radio"] | {"link": {}}}):
                call = Call.read(orjson.dumps(body), time.perf_counter())
                controller.answer(call, scratch.visit("", call.report).complete, model, Calibration("", task))
    if active:
        _rehearse_feedback(active)


def _rehearse_feedback(model: Model) -> None:
    report = read_report(street(model.task, *SIZES[1]))
    action = decide(report, model).action
    outcome = Outcome(action, Measurement(model.predict(report, action), action.assigned), None)
    wrong_unit(report, outcome)
    fitting(model.task).samples(report, outcome)


def _with_gaps(request: dict[str, Any]) -> dict[str, Any]:
    """A UE that hears nothing, one left to the map, one that hears only small cells, and one too faint for a margin."""
    deaf, asks_map, at_risk, faint, *rest = request["ues"]
    losses_db = (asks_map, None), (at_risk, {"c1": 90.0, "c2": 90.0}), (faint, {"c0": 125.0})
    return request | {"ues": [{"id": deaf["id"]}, *(ue | {"path_loss_db": links} for ue, links in losses_db), *rest]}
