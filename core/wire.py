"""Actions and measurements to and from the JSON shapes of the contract, where things go by id."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from remora.action import Action, Measurement
from remora.contract import Answer, Applied, Feedback
from remora.errors import BadInput
from remora.reading import places
from remora.report import NONE, Report


def write_action(report: Report, action: Action) -> dict[str, Any]:
    """`muted_cells` and `assignments`."""
    cells, ues, serving = report.cells.ids, report.ues.ids, action.serving.tolist()
    if action.subchannel is None or action.power_w is None:
        assignments = [{"ue": ue, "cell": cells[cell]} for ue, cell in zip(ues, serving, strict=True) if cell != NONE]
    else:
        assignments = [
            {"ue": ue, "cell": cells[cell], "subchannel": subchannel, "power_w": power_w}
            for ue, cell, subchannel, power_w in zip(
                ues, serving, action.subchannel.tolist(), action.power_w.tolist(), strict=True
            )
            if cell != NONE
        ]
    return {"muted_cells": list(compress(cells, action.muted.tolist())), "assignments": assignments}


def write_changes(report: Report, action: Action) -> list[dict[str, str]]:
    """What differs from the present state, in the order that drops nobody: wake, hand over, mute."""
    cells = report.cells.ids
    switches = list(zip(cells, report.cells.muted.tolist(), action.muted.tolist(), strict=True))
    moves = zip(report.ues.ids, report.ues.serving.tolist(), action.serving.tolist(), strict=True)
    return [
        *[{"action": "wake", "cell": cell} for cell, was_muted, muted in switches if was_muted and not muted],
        *[{"action": "hand_over", "ue": ue, "cell": cells[new]} for ue, old, new in moves if old != new != NONE],
        *[{"action": "mute", "cell": cell} for cell, was_muted, muted in switches if muted and not was_muted],
    ]


def _find(known: Mapping[str, int], id_: str, place: tuple[str | int, ...]) -> int:
    if id_ not in known:
        raise BadInput(place, f"{id_!r} was not in the decision's request: use the ids that were sent")
    return known[id_]


def read_action(report: Report, told: Answer | Applied, answered: Action | None = None) -> Action:
    """An answer's action; or, given the `answered` action, the one that the RAN says it applied in its place."""
    cell_of, ue_of = places(report.cells.ids, "cells"), places(report.ues.ids, "ues")
    action = answered or _nothing(report)
    if told.muted_cells is not None:
        muted = np.zeros(len(cell_of), dtype=bool)
        muted[[_find(cell_of, id_, ("applied", "muted_cells", i)) for i, id_ in enumerate(told.muted_cells)]] = True
        reattach = answered is not None and report.task == "muting" and (muted != answered.muted).any()
        action = replace(action, muted=muted)
        if reattach:
            from remora.coverage import attach  # Numba's import is slow, and reading the log needs none of it.

            action = attach(report, muted)
    muted, serving = action.muted.copy(), np.where(action.muted[action.serving], NONE, action.serving)
    subchannel = None if action.subchannel is None else action.subchannel.copy()
    power_w = None if action.power_w is None else np.where(serving == NONE, 0.0, action.power_w)
    assignments = told.assignments or []
    places([assignment.ue for assignment in assignments], "assignments")
    for i, assignment in enumerate(assignments):
        place = ("applied", "assignments", i)
        ue, cell = _find(ue_of, assignment.ue, (*place, "ue")), _find(cell_of, assignment.cell, (*place, "cell"))
        if muted[cell] and told.muted_cells is not None:
            raise BadInput((*place, "cell"), f"{assignment.cell!r} is also in `muted_cells`: a muted cell serves no UE")
        serving[ue], muted[cell] = cell, False
        if subchannel is not None and power_w is not None and action.power_w is not None:
            subchannel[ue] = subchannel[ue] if assignment.subchannel is None else assignment.subchannel
            power_w[ue] = action.power_w[ue] if assignment.power_w is None else assignment.power_w
            if not 0 <= subchannel[ue] < report.subchannels:
                raise BadInput((*place, "subchannel"), f"give the one that was used, below {report.subchannels}")
    return Action(muted, serving, subchannel, power_w)


def _nothing(report: Report) -> Action:
    muted, serving = np.zeros(len(report.cells), dtype=bool), np.full(len(report.ues), NONE)
    if report.task == "muting":
        return Action(muted, serving)
    return Action(muted, serving, serving.copy(), np.zeros(len(report.ues)))


def read_measurement(report: Report, feedback: Feedback) -> Measurement:
    ue_of = places(report.ues.ids, "ues")
    told = places([ue.id for ue in feedback.ues], "ues")
    rows = [_find(ue_of, id_, ("ues", i, "id")) for id_, i in told.items()]
    throughput_bps, connected = np.full(len(ue_of), np.nan), np.ones(len(ue_of), dtype=bool)
    throughput_bps[rows] = [ue.throughput_bps for ue in feedback.ues]
    connected[rows] = [ue.connected for ue in feedback.ues]
    return Measurement(throughput_bps, connected, feedback.power_w)


def write_measurement(report: Report, measurement: Measurement) -> dict[str, Any]:
    """The `ues` and `power_w` of a feedback."""
    rows = zip(report.ues.ids, measurement.throughput_bps.tolist(), measurement.connected.tolist(), strict=True)
    ues = [{"id": id_, "throughput_bps": None if np.isnan(bps) else bps, "connected": up} for id_, bps, up in rows]
    return {"ues": ues, "power_w": measurement.power_w}
