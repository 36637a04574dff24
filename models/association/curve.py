"""What a RAN delivers at each SINR: Shannon's rate, or a rising staircase learnt from its measurements."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from remora.arrays import Bools, Floats
from remora.compiled import kernel
from remora.radio import from_db, spectral_efficiency

# All ours.
MISS = 0.005  # The share of UEs, at the SINR chosen for a floor, that may be measured below it.
MOST_MARGIN_DB = 10.0  # Over the SINR at which half are. Misses beyond it are not the radio's: idle UEs, say.
MOST_STEPS = 96
PLATEAU_DB = 6.0  # A rate that stays flat for this long at the top is the RAN's ceiling.
CLEARANCE = 1 + 1e-6  # Above the lowest SINR at which a rate was measured, against rounding.
NO_STEPS = np.zeros((0, 2))


@kernel
def sure_sinr(sure_steps: Floats, efficiency: float) -> float:
    """`RateCurve.sinr_for`, for kernels."""
    if not len(sure_steps):
        return math.expm1(min(max(efficiency, 1e-12), 300.0) * math.log(2))
    for step in range(len(sure_steps)):
        if sure_steps[step, 1] >= efficiency * (1 - 1e-9):
            return sure_steps[step, 0]
    return 1e90


@dataclass(frozen=True)
class RateCurve:
    """Both tables are [step, (linear SINR, bit/s/Hz)], and rise in both columns. Without steps, Shannon's rate."""

    steps: Floats  # The mean rate from this SINR up to the next.
    sure_steps: Floats  # The rate that nearly every UE gets from this SINR up. Floors go by it.

    def efficiency(self, sinr: Floats) -> Floats:
        """In bit/s/Hz."""
        if not len(self.steps):
            return spectral_efficiency(sinr)
        return self.steps[np.maximum(np.searchsorted(self.steps[:, 0], sinr * CLEARANCE**0.5, "right") - 1, 0), 1]

    def sinr_for(self, efficiency: Floats) -> Floats:
        """The least SINR that is sure to give this many bit/s/Hz; beyond any power where none is."""
        return np.vectorize(lambda each: sure_sinr(self.sure_steps, each), otypes=[float])(efficiency)

    @cached_property
    def _smooth(self) -> tuple[float, float]:
        """`scale × log2(1 + SINR / gap)`, fitted to the steps' corners. The search works on this."""
        if len(self.steps) < 3:
            return 1.0, 1.0
        sinr, rate = self.steps[1:].T
        gaps = from_db(np.arange(-10.0, 30.0, 0.25))
        shapes = spectral_efficiency(sinr / gaps[:, None])
        scales = shapes @ rate / (shapes**2).sum(axis=1)
        best = ((scales[:, None] * shapes - rate) ** 2).sum(axis=1).argmin()
        return float(scales[best]), float(gaps[best])

    @property
    def scale(self) -> float:
        return self._smooth[0]

    @property
    def gap(self) -> float:
        return self._smooth[1]

    @property
    def ceiling(self) -> float:
        """The SINR above which no more is delivered."""
        return max(float(self.steps[-1, 0]), 1e-12) if len(self.steps) else math.inf

    @cached_property
    def posed(self) -> tuple[Floats, Floats, float, float, float]:
        """For the search: the steps with their SINRs over the gap, the sure steps, the scale, gap and ceiling."""
        steps, sure_steps = np.array(self.steps / (self.gap, 1.0), order="C"), np.array(self.sure_steps, order="C")
        return steps, sure_steps, self.scale, self.gap, self.ceiling

    @classmethod
    def fit(cls, sinr: Floats, efficiency: Floats) -> Self:
        """From UEs' SINRs by the formula, and the bit/s/Hz that were measured at them, not all 0."""
        from scipy.optimize import isotonic_regression  # 22 MB that a controller does not need.

        order = np.lexsort((efficiency, sinr))
        sinr, efficiency = sinr[order], efficiency[order]
        mean = isotonic_regression(efficiency).x
        starts = np.unique(np.searchsorted(mean, _levels(mean)))
        steps = np.column_stack([sinr[starts] * CLEARANCE, mean[starts]])
        sure = np.array([(_threshold(sinr, efficiency < rate) * CLEARANCE, rate) for rate in _levels(efficiency)])
        sure_steps = np.maximum.accumulate(sure[np.isfinite(sure[:, 0])])
        flat = sinr[-1] > steps[-1, 0] * from_db(PLATEAU_DB)
        return cls(_extended(steps, sinr[0], flat), _extended(sure_steps, sinr[0], flat))


def _levels(rates: Floats) -> Floats:
    """The distinct rates above 0; where they are many, the first at or above each of a grid that is finer low down."""
    levels = np.unique(rates[rates > 0])
    levels = levels[np.diff(levels, prepend=0.0) > 1e-7 * levels]
    if len(levels) <= MOST_STEPS:
        return levels
    grid = np.linspace(math.sqrt(levels[0]), math.sqrt(np.quantile(levels, 0.999)), MOST_STEPS) ** 2
    return np.unique(levels[np.searchsorted(levels, grid * (1 - 1e-9))])


def _threshold(sinr: Floats, short: Bools) -> float:
    """The SINR from which all but `MISS` of the UEs are not short: one level of an isotonic quantile regression."""

    def quantile(miss: float) -> float:
        regret = np.cumsum(np.where(short, miss - 1.0, miss))  # Of a threshold just above each sample.
        return float(np.append(sinr, np.inf)[np.append(0.0, regret).argmin()])

    return min(quantile(MISS), quantile(0.5) * from_db(MOST_MARGIN_DB))


def _extended(steps: Floats, lowest: float, flat: bool) -> Floats:
    """Beyond what was measured, follow Shannon's curve at the gap of the nearest step; lower down, 3 dB wider."""
    parts = [np.zeros((1, 2)), steps]
    if len(steps):
        (first_sinr, first), (last_sinr, last) = steps[0], steps[-1]
        below = first * 0.7 ** np.arange(12.0, 0.0, -1.0)
        sinr = 2 * first_sinr * np.expm1(below * math.log(2)) / math.expm1(min(first, 300.0) * math.log(2))
        if first_sinr < 1.01 * lowest:  # Else the lowest SINRs were tried, and gave nothing.
            parts.insert(1, np.column_stack([sinr, below])[sinr < lowest])
        if not flat:
            rise = np.arange(0.5, 12.0, 0.5)
            parts.append(np.column_stack([(1 + last_sinr) * 2**rise - 1, last + rise]))
    return np.concatenate(parts)


SHANNON = RateCurve(NO_STEPS, NO_STEPS)
