"""The links that a report's RAN may have. Patterns are ranked on the first, and must keep the protections on all."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from remora.arrays import Floats
from remora.link_model import IDEAL, Link, LinkFit, Steps
from remora.radio import from_db
from remora.report import Report

ADJUSTMENTS = "correction_weight", "cutoff_db", "diversity"  # A fit's parameters beyond those of its `Link`.


class UeTerms(NamedTuple):
    """What a UE's throughput depends on, whatever the link. The arrays have one shape."""

    share: Floats  # Of the slots.
    sinr: Floats  # Linear, with beamforming, and with empty cells silent.
    idle_inr: Floats  # What empty cells would add to the interference and noise, as a share of it, at full power.
    correction: Floats  # The network's, to the logarithm of the throughput on the ideal link.


@dataclass(frozen=True)
class Hypothesis:
    link: Link
    correction_weight: float = 1.0  # The network learnt our simulator's scheduler. At 0 only the formula counts.
    cutoff_db: float = -np.inf  # The SINR at which half the rate is lost, as the lowest modulation stops decoding.
    diversity: float = 0.0  # At 1, the scheduler serves each UE at its peaks of Rayleigh fading. At 0 it is blind.
    steps: Steps = ()  # From the lowest of them up, they stand in place of all the above but the idle power.

    def bits_per_hz(self, ue: UeTerms) -> Floats:
        """Over the whole band."""
        sinr = ue.sinr / (1 + self.link.idle_power_share * ue.idle_inr)
        curve = self._curve(ue, sinr)
        if not self.steps:
            return curve
        least_db, table = np.array(self.steps).T
        step = np.searchsorted(from_db(least_db), sinr, side="right") - 1
        return np.where(step < 0, np.minimum(curve, ue.share * table[0]), ue.share * table[step])

    def _curve(self, ue: UeTerms, sinr: Floats) -> Floats:
        if self.diversity:  # The best of n Rayleigh channels has 1 + 1/2 + ... + 1/n times the mean power.
            sinr = sinr * (np.log(1 / ue.share + 0.5) + np.euler_gamma) ** self.diversity
        decoded = 1 / (1 + (from_db(self.cutoff_db) / sinr) ** 3)
        return ue.share * self.link.bits_per_hz(sinr) * decoded * np.exp(self.correction_weight * ue.correction)

    @classmethod
    def of(cls, fit: LinkFit) -> "Hypothesis":
        return cls(fit.link, **{name: fit.adjustments[name] for name in ADJUSTMENTS}, steps=fit.steps)


class Belief(NamedTuple):
    hypotheses: tuple[Hypothesis, ...]
    doubt: float  # The share of a change in a UE's throughput that may be wrong even so.
    blur: float | None = None  # The logistic scale of a UE's ln throughput. None: the network's own.


# All are ours. A low ceiling is the hard case for the mean: the UEs that are freed of interference cannot gain.
EXACT = Belief((Hypothesis(IDEAL),), 0.0)
TYPICAL = Hypothesis(Link(efficiency=0.75, max_bits_per_hz=5.55, sinr_gap_db=1.5), correction_weight=0.5)
CAPPED = Hypothesis(Link(efficiency=0.8, max_bits_per_hz=4.4), correction_weight=0.0)
UNKNOWN = Belief((TYPICAL, CAPPED, Hypothesis(IDEAL)), 0.1)
DOUBT_IN_ERRORS, LEAST_DOUBT, MOST_DOUBT = 3.0, 0.05, 0.4  # An error beyond the cap is mostly measurement noise.
BLUR_IN_ERRORS, LEAST_BLUR = 0.4, 0.02
SETTLED_FEEDBACKS = 10  # A fit on fewer may rank the patterns, but they are still held to the unknown link's.


def belief(report: Report) -> Belief:
    stated, fit = report.link, report.link_fit
    if stated == IDEAL:
        return EXACT
    if stated is not None:
        return Belief(tuple(Hypothesis(stated, weight) for weight in (0.5, 0.0, 1.0)), UNKNOWN.doubt)
    if fit is None:
        return UNKNOWN
    others = UNKNOWN.hypotheses if fit.feedbacks < SETTLED_FEEDBACKS else ()
    doubt = min(max(DOUBT_IN_ERRORS * fit.adjustments["cell_error"], LEAST_DOUBT), MOST_DOUBT)
    return Belief((Hypothesis.of(fit), *others), doubt, max(BLUR_IN_ERRORS * fit.error, LEAST_BLUR))
