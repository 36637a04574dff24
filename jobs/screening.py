"""Finds the rows that would mislead training: no feedback, and KPIs that are all zero, stuck or in a wrong unit."""

from collections import Counter, deque
from enum import StrEnum

import numpy as np

from remora.action import Experience, Outcome
from remora.arrays import Floats
from remora.breaker import WINDOW
from remora.models.units import suspect, wrong_unit
from remora.report import Report

MAX_REMEMBERED = 100_000  # UEs, and values.
TABLE_ROWS = 3  # Ours: a rate that so many sound rows have held is a step of a modulation table.


class Fault(StrEnum):
    no_feedback = "no_feedback"
    mostly_unmeasured = "mostly_unmeasured"
    all_zero = "all_zero"
    stuck = "stuck"
    wrong_unit = "wrong_unit"


def measured_bps(outcome: Outcome) -> Floats:
    """[ue]: what each assigned UE got. 0 where it lost its connection; NaN where idle, unknown or unassigned."""
    measurement = outcome.measurement
    return np.where(outcome.action.assigned, np.where(measurement.connected, measurement.throughput_bps, 0.0), np.nan)


def _situation(report: Report, outcome: Outcome) -> int:
    """Equal for two rows only if a working feed could be expected to give the same values for both."""
    action = outcome.action
    arrays = (report.path_loss_db, action.muted, action.serving, action.subchannel, action.power_w)
    return hash(tuple(array.tobytes() for array in arrays if array is not None))


class Screen:
    """Judges the rows of one log, which it must be shown in order.

    A feed is stuck when every UE repeats its last value exactly although the links or the action have changed. The
    first of such a run is kept: it was a real measurement. Rates from a table may repeat once by chance.
    """

    def __init__(self) -> None:
        self._by_ue: dict[str, tuple[float, int]] = {}  # The last value, and the situation that first gave it.
        self._whole: tuple[list[float], int] = ([], 0)  # The same for a whole feedback, for feeds whose ids change.
        self._rows_with = Counter[float]()
        self._last_repeated = False
        self._wrong_units = deque[bool](maxlen=WINDOW)
        self.unit_remedy: str | None = None  # For the latest row that had a wrong one.

    def fault(self, experience: Experience) -> Fault | None:
        outcomes = experience.outcomes
        if not outcomes:
            return Fault.no_feedback
        if all(outcome.reward is None for outcome in outcomes):
            return Fault.mostly_unmeasured
        if not any((measured_bps(outcome) > 0).any() for outcome in outcomes):
            return Fault.all_zero
        if len(outcomes) > 1:  # A sweep's patterns come from no feed, and two may rightly give the same result.
            return None
        if self._in_wrong_unit(experience.report, outcomes[0]):
            return Fault.wrong_unit
        return Fault.stuck if self._repeats(experience.report, outcomes[0]) else None

    def _in_wrong_unit(self, report: Report, outcome: Outcome) -> bool:
        remedy = wrong_unit(report, outcome)
        self._wrong_units.append(remedy is not None)
        self.unit_remedy = remedy or self.unit_remedy
        return remedy is not None or suspect(self._wrong_units)

    def _repeats(self, report: Report, outcome: Outcome) -> bool:
        situation = _situation(report, outcome)
        values = {ue: bps for ue, bps in zip(report.ues.ids, measured_bps(outcome).tolist(), strict=True) if bps > 0}
        known = [(bps, *self._by_ue[ue]) for ue, bps in values.items() if ue in self._by_ue]
        whole = list(values.values())
        if 2 * len(known) >= len(values):
            repeated = all(bps == last for bps, last, _ in known) and any(then != situation for *_, then in known)
        else:
            repeated = whole == self._whole[0] and situation != self._whole[1]
        by_chance = repeated and not self._last_repeated and all(self._rows_with[bps] >= TABLE_ROWS for bps in whole)
        self._last_repeated = repeated
        for remembered in (self._by_ue, self._rows_with):
            if len(remembered) > MAX_REMEMBERED:
                remembered.clear()
        if repeated:
            self._by_ue.update({ue: (bps, 0) for ue, bps in values.items() if ue not in self._by_ue})
        else:
            self._by_ue.update({ue: (bps, situation) for ue, bps in values.items()})
            self._whole = (whole, situation)
            self._rows_with.update(set(whole))
        return repeated and not by_chance
