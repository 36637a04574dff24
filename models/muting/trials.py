"""The patterns tried for one report, each judged against all cells on."""

from typing import NamedTuple

import numpy as np

from remora.action import Action
from remora.arrays import Bools, Floats, Ints
from remora.models.muting.forecast import Forecaster
from remora.models.muting.patterns import Patterns
from remora.models.muting.protections import Protections
from remora.report import Report

SWITCH_MARGIN = 0.08  # Ours: the share of the edge throughput that each change of a cell's given state must win.
TIE_MARGIN = 1e-5  # With no state given: of patterns that tie, take the one with more cells on.
UNHARMED = 0.97  # Ours: of a UE's throughput with all cells on.
FAR_BELOW = 0.8  # Ours: of the line under which no UE may be pushed.
SPARE = 0.2  # Ours: the share of the allowed loss in the mean that a change of a given state must leave unspent.
ROWS_AT_ONCE = 2_048  # Of patterns × UEs: more would only fall out of the processor's cache.


class Trial(NamedTuple):
    muted: Bools  # [cell]
    serving: Ints  # [ue]
    rate_bps: Floats  # [ue]
    edge_bps: float
    mean_share: float  # Of the mean throughput with all cells on.
    starves: bool
    too_costly: bool
    permitted: bool
    targets_met: int
    merit: float

    @property
    def action(self) -> Action:
        return Action(self.muted, self.serving)


def merits(report: Report, muted: Bools, edge_bps: Floats) -> Floats:
    """[pattern]: the log of the edge throughput, less the margins."""
    changes = (muted != report.cells.muted).sum(axis=1)
    return np.log(edge_bps + 1e-30) - changes * (SWITCH_MARGIN if report.mute_state_given else TIE_MARGIN)


class Trials:
    def __init__(self, report: Report, patterns: Patterns, forecaster: Forecaster) -> None:
        self.report, self.patterns, self._forecaster = report, patterns, forecaster
        self.tried: dict[bytes, Trial] = {}

    @property
    def all_on(self) -> Trial:
        return self.tried[self.patterns.all_on.tobytes()]

    def run(self, muted: Bools) -> list[Trial]:
        """Those of the patterns [pattern, cell] that cut nobody off. Each is forecast once, and all-on first."""
        asked = {row.tobytes(): row for row in self.patterns.covering(muted)}
        all_on = {self.patterns.all_on.tobytes(): self.patterns.all_on}
        rows = [row for key, row in (all_on | asked).items() if key not in self.tried]
        step = max(1, ROWS_AT_ONCE // len(self.report.ues))
        for start in range(0, len(rows), step):
            self._judge(np.array(rows[start : start + step]))
        return [self.tried[key] for key in asked]

    def _judge(self, muted: Bools) -> None:
        report, serving = self.report, self.patterns.serving(muted)
        forecast = self._forecaster(muted, serving)
        rate_bps, total_bps = forecast.rate_bps, forecast.rate_bps.sum(axis=1)
        if not np.isfinite(total_bps + forecast.edge_bps).all():
            raise FloatingPointError("the predicted throughput is NaN or infinite")
        if not self.tried:
            self._protections = Protections.against(report, rate_bps[0])
            self._home, self._total_bps = serving[0], total_bps[0] + 1e-30
            far_below = rate_bps[0] < FAR_BELOW * report.min_edge_share * forecast.edge_bps[0]
            self._unharmed_bps = np.where(far_below, 0, UNHARMED * rate_bps[0])
        # An error in a UE's level is the same with all cells on. It counts if the UE moves, or loses near the line.
        unharmed = (serving == self._home) & (rate_bps >= self._unharmed_bps)
        spare_bps = np.zeros(len(muted))
        if report.mute_state_given:  # So that no pattern flaps at a limit, it needs room to start and none to stay.
            stays = (muted == self.patterns.present).all(axis=1) | (muted == self.patterns.all_on).all(axis=1)
            unharmed[stays], spare_bps[~stays] = True, SPARE * report.max_mean_loss * self._total_bps
        starves = self._protections.starved(np.where(unharmed, rate_bps, forecast.low_bps)).any(axis=1)
        too_costly = total_bps - spare_bps < self._protections.least_total_bps
        targets_met = (rate_bps >= report.ues.min_rate_bps).sum(axis=1)
        verdicts = forecast.edge_bps, total_bps / self._total_bps, starves, too_costly, ~(starves | too_costly)
        scores = targets_met, merits(report, muted, forecast.edge_bps)
        columns = [np.asarray(column).tolist() for column in (*verdicts, *scores)]
        for row in zip(muted, serving, rate_bps, *columns, strict=True):
            self.tried[row[0].tobytes()] = Trial(*row)
