"""The patterns tried for one report, each judged against all cells on. The search and the guard only say what to try."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from remora.action import Action
from remora.arrays import Bools, Floats, Ints
from remora.coverage import headroom_db, preference_db, stays_on
from remora.models.muting.forecast import Forecaster
from remora.models.muting.protections import Protections
from remora.report import NONE, Report

SWITCH_MARGIN = 0.02  # Ours: the share of the edge throughput that each change of a cell's given state must win.


@dataclass(frozen=True)
class Trial:
    action: Action
    rate_bps: Floats  # [ue]
    edge_bps: float
    mean_share: float  # Of the mean throughput with all cells on.
    starves: bool
    too_costly: bool
    targets_met: int
    merit: float  # The log of the edge throughput, less the margins.

    @property
    def permitted(self) -> bool:
        return not (self.starves or self.too_costly)

    @property
    def standing(self) -> tuple[bool, int, float]:
        """Higher is better."""
        return self.permitted, self.targets_met, self.merit


class Patterns:
    """Which cells may be muted, and whom each UE then takes: `remora.coverage.attach` for many patterns at once."""

    def __init__(self, report: Report) -> None:
        headroom = headroom_db(report)
        self.all_on = report.kept_muted
        self.covers = headroom >= report.doubt_db
        self._order = np.ascontiguousarray(np.argsort(-preference_db(report), axis=1, kind="stable"))
        self._order[~(headroom >= 0).any(axis=1)] = NONE
        self.anyone_served = bool((self._order[:, 0] != NONE).any())
        only_cover = self.covers[self.covers.sum(axis=1) == 1].any(axis=0)
        self.free = ~(stays_on(report) | report.kept_muted | only_cover)  # [cell]
        self._at_risk = self.covers[self.covers.any(axis=1) & ~(self.covers & ~self.free).any(axis=1)].astype(
            np.float32
        )

    def cuts_off(self, muted: Bools) -> Bools:
        """[pattern]"""
        return ((~muted).astype(np.float32) @ self._at_risk.T == 0).any(axis=1)

    def serving(self, muted: Bools) -> Ints:
        """[pattern, ue], for patterns that mute only free cells and cut nobody off."""
        serving = np.empty((len(muted), len(self._order)), dtype=np.int64)
        _first_active(self._order, np.ascontiguousarray(muted), serving)
        return serving


@njit(cache=True, nogil=True)
def _first_active(order: Ints, muted: Bools, serving: Ints) -> None:
    for pattern in range(len(muted)):
        for ue in range(len(order)):
            for cell in order[ue]:
                serving[pattern, ue] = cell
                if cell < 0 or not muted[pattern, cell]:
                    break


class Trials:
    ROWS_AT_ONCE = 4_096  # Of patterns × UEs: more would only fall out of the processor's cache.

    def __init__(self, report: Report, patterns: Patterns, forecaster: Forecaster) -> None:
        self.report, self.patterns, self._forecaster = report, patterns, forecaster
        self.tried: dict[bytes, Trial] = {}

    @property
    def all_on(self) -> Trial:
        return self.tried[self.patterns.all_on.tobytes()]

    def run(self, muted: Bools) -> list[Trial]:
        """Those of the patterns [pattern, cell] that cut nobody off. Each is forecast once; all-on always comes first."""
        muted = muted[~self.patterns.cuts_off(muted)]
        new = {row.tobytes(): row for row in (self.patterns.all_on, *muted)}
        rows = [row for key, row in new.items() if key not in self.tried]
        step = max(1, self.ROWS_AT_ONCE // len(self.report.ues))
        for start in range(0, len(rows), step):
            self._judge(np.array(rows[start : start + step]))
        return [self.tried[row.tobytes()] for row in muted]

    def _judge(self, muted: Bools) -> None:
        report, serving = self.report, self.patterns.serving(muted)
        forecast = self._forecaster(muted, serving)
        rate_bps = forecast.rate_bps
        if not (np.isfinite(rate_bps).all() and np.isfinite(forecast.edge_bps).all()):
            raise FloatingPointError("the predicted throughput is NaN or infinite")
        if not self.tried:
            self._protections = Protections.against(report, rate_bps[0])
            self._home, self._total_bps = serving[0], rate_bps.sum(axis=1)[0] or 1.0
        sure_bps = np.where(serving == self._home, rate_bps, forecast.low_bps)
        changes = (muted != report.cells.muted).sum(axis=1)
        # Without a present state the margin only breaks ties, in favour of leaving cells on.
        merit = np.log(forecast.edge_bps + 1e-30) - changes * (SWITCH_MARGIN if report.mute_state_given else 1e-5)
        harmless = (muted == self.patterns.all_on).all(axis=1)
        columns = (
            forecast.edge_bps,
            rate_bps.sum(axis=1) / self._total_bps,
            self._protections.starved(sure_bps).any(axis=1),
            self._protections.too_costly(rate_bps) & ~harmless,
            (rate_bps >= report.ues.min_rate_bps).sum(axis=1),
            merit,
        )
        verdicts = (column.tolist() for column in columns)
        for pattern, cells, *verdict in zip(muted, serving, rate_bps, *verdicts, strict=True):
            self.tried[pattern.tobytes()] = Trial(Action(pattern, cells), *verdict)
