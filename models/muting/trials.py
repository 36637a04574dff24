"""The patterns tried for one report, each judged against all cells on."""

import math
from typing import NamedTuple

import numpy as np

from remora.action import Action
from remora.arrays import Bools, Floats, Ints
from remora.models.muting.forecast import Forecaster
from remora.models.muting.patterns import Patterns
from remora.models.muting.verdicts import Terms, judge, strictest
from remora.report import Report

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


def _keys(muted: Bools) -> list[bytes]:
    flat, cells = muted.tobytes(), muted.shape[1]
    return [flat[start : start + cells] for start in range(0, len(flat), cells)]


class Trials:
    def __init__(self, report: Report, patterns: Patterns, forecaster: Forecaster) -> None:
        self.report, self.patterns, self._forecaster = report, patterns, forecaster
        self.tried: dict[bytes, Trial] = {}
        states = report.mute_state_given, report.cells.muted, patterns.present, patterns.all_on
        self.terms = Terms(report.ues.min_rate_bps, report.min_edge_share, report.max_mean_loss, *states)

    @property
    def all_on(self) -> Trial:
        return self.tried[self.patterns.all_on.tobytes()]

    def run(self, muted: Bools) -> list[Trial]:
        """Those of the patterns [pattern, cell] that cut nobody off. Each is forecast once, and all-on first."""
        asked = _keys(self.patterns.covering(muted))
        fresh = [key for key in dict.fromkeys([self.patterns.all_on.tobytes(), *asked]) if key not in self.tried]
        step = max(1, ROWS_AT_ONCE // len(self.report.ues))
        for start in range(0, len(fresh), step):
            self._judge(fresh[start : start + step])
        return [self.tried[key] for key in asked]

    def _judge(self, keys: list[bytes]) -> None:
        muted = np.ndarray((len(keys), len(keys[0])), np.bool_, bytearray().join(keys))
        serving = self.patterns.serving(muted)
        forecast = self._forecaster(muted, serving)
        on_links = forecast, *forecast.other_links
        if not self.tried:
            self._all_on = [(serving[0], each.rate_bps[0], each.edge_bps[0]) for each in on_links]
        verdicts = strictest(
            *(
                judge(muted, serving, each.rate_bps, each.low_bps, each.edge_bps, each.doubt, *all_on, self.terms)
                for each, all_on in zip(on_links, self._all_on, strict=True)
            )
        ).tolist()
        for row, key in enumerate(keys):
            self.tried[key] = trial = Trial(muted[row], serving[row], forecast.rate_bps[row], *verdicts[row])
            if not math.isfinite(trial.mean_share + trial.edge_bps):
                raise FloatingPointError("the predicted throughput is NaN or infinite")
