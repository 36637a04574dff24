"""What a RAN delivers at each SINR: a smooth link, or a rising staircase learnt from its measurements."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple, Self

import numpy as np

from remora.arrays import Bools, Floats
from remora.compiled import inner, maker
from remora.link_model import IDEAL, MOST_NATS, Link, LinkRange
from remora.radio import from_db, spectral_efficiency
from remora.report import Report

# All ours.
MISS = 0.005  # The share of UEs, at the SINR chosen for a floor, that may be measured below it.
MOST_MARGIN_DB = 10.0  # Over the SINR at which half are. Misses beyond it are not the radio's: idle UEs, say.
MOST_STEPS = 96
PLATEAU_DB = 6.0  # A rate that stays flat for this long at the top is the RAN's ceiling.
CLEARANCE = 1 + 1e-6  # Above the lowest SINR at which a rate was measured, against rounding.
UNREACHABLE = 1e90  # An SINR beyond any power.
NO_STEPS = np.zeros((0, 2))
IDEAL_RANGE = LinkRange.of(IDEAL)


WorstLink = tuple[float, float, float, float]  # Efficiency, gap, the highest floor in bit/s/Hz, and the least SINR.


class Shape(NamedTuple):
    """The search's smooth curve: `scale × log2(1 + SINR / gap)`."""

    scale: float
    gap: float
    ceiling: float  # No power is spent on an SINR above this,
    saturation: float  # and no rate is counted above this.


@inner
def sure_sinr(sure_steps: Floats, worst: WorstLink, efficiency: float) -> float:
    """`RateCurve.sinr_for`, for kernels."""
    if not len(sure_steps):
        scale, gap, most, least_sinr = worst
        sinr = gap * math.expm1(min(max(efficiency, 1e-12) / scale * math.log(2), MOST_NATS))
        return max(sinr, least_sinr) if efficiency <= most * (1 + 1e-9) else UNREACHABLE
    for step in range(len(sure_steps)):
        if sure_steps[step, 1] >= efficiency * (1 - 1e-9):
            return sure_steps[step, 0]
    return UNREACHABLE


@maker
def _sure_sinrs(sure_steps: Floats, worst: WorstLink, efficiency: Floats) -> Floats:
    sinr = np.zeros(len(efficiency))
    for i in range(len(sinr)):
        sinr[i] = sure_sinr(sure_steps, worst, efficiency[i])
    return sinr


@dataclass(frozen=True)
class RateCurve:
    """Both tables are [step, (linear SINR, bit/s/Hz)], and rise in both columns. Without steps, `links` holds."""

    steps: Floats  # The mean rate from this SINR up to the next.
    sure_steps: Floats  # The rate that nearly every UE gets from this SINR up. Floors go by it.
    links: LinkRange = IDEAL_RANGE

    @staticmethod
    def of(report: Report) -> "RateCurve":
        """For the report's link: stated, fitted or unknown."""
        return _smooth_curve(LinkRange.of(report.link, report.link_fit))

    def efficiency(self, sinr: Floats) -> Floats:
        """In bit/s/Hz."""
        if not len(self.steps):
            return self.links.expected.bits_per_hz(sinr)
        return self.steps[np.maximum(np.searchsorted(self.steps[:, 0], sinr * CLEARANCE**0.5, "right") - 1, 0), 1]

    def sinr_for(self, efficiency: Floats) -> Floats:
        """The least SINR that is sure to give this many bit/s/Hz; beyond any power where none is."""
        return _sure_sinrs(self.posed[1], self.worst, efficiency.ravel()).reshape(efficiency.shape)

    def aimed_by(self, link: Link, least_sinr_db: float) -> "RateCurve":
        """With floors aimed at by this link in place of the worst. Learnt steps stay as they are."""
        return self if len(self.steps) else _smooth_curve(replace(self.links, worst=link, least_sinr_db=least_sinr_db))

    @cached_property
    def worst(self) -> WorstLink:
        link, most = self.links.worst, float(self.links.possible.max_bits_per_hz)
        return float(link.efficiency), from_db(link.sinr_gap_db), most, from_db(self.links.least_sinr_db)

    @cached_property
    def shape(self) -> Shape:
        """Fitted to the steps; or the best link's, which bounds the backhaul, up to the worst link's ceiling."""
        if not len(self.steps):
            best, ceiling = self.links.best, self.links.worst.ceiling_sinr
            return Shape(float(best.efficiency), from_db(best.sinr_gap_db), ceiling, best.ceiling_sinr)
        ceiling = max(float(self.steps[-1, 0]), 1e-12)
        if len(self.steps) < 3:
            return Shape(1.0, 1.0, ceiling, math.inf)
        sinr, rate = self.steps[1:].T
        gaps = from_db(np.arange(-10.0, 30.0, 0.25))
        shapes = spectral_efficiency(sinr / gaps[:, None])
        scales = shapes @ rate / (shapes**2).sum(axis=1)
        closest = ((scales[:, None] * shapes - rate) ** 2).sum(axis=1).argmin()
        return Shape(float(scales[closest]), float(gaps[closest]), ceiling, math.inf)

    @cached_property
    def posed(self) -> tuple[Floats, Floats]:
        """For the search: the steps with their SINRs over the gap, and the sure steps."""
        return np.array(self.steps / (self.shape.gap, 1.0), order="C"), np.array(self.sure_steps, order="C")

    @classmethod
    def fit(cls, sinr: Floats, efficiency: Floats) -> Self:
        """From UEs' SINRs by the formula, and the bit/s/Hz that were measured at them, not all 0."""
        from scipy.optimize import isotonic_regression  # 22 MB that a controller does not need.

        order = np.lexsort((efficiency, sinr))
        sinr, efficiency = sinr[order], efficiency[order]
        mean = isotonic_regression(efficiency).x
        starts = np.unique(np.searchsorted(mean, _levels(mean)))
        steps = np.column_stack([sinr[starts], mean[starts]])  # Many UEs were aimed at the very SINR of a floor.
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


@lru_cache(maxsize=1024)
def _smooth_curve(links: LinkRange) -> RateCurve:
    return RateCurve(NO_STEPS, NO_STEPS, links)


SHANNON = _smooth_curve(IDEAL_RANGE)
