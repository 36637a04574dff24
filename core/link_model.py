"""The link: what a RAN delivers at each SINR, as a request states it or as its feedback shows it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from remora.arrays import Floats
from remora.radio import from_db, spectral_efficiency, to_db

MOST_NATS = 300 * math.log(2)  # Beyond any power, and short of an overflow.


@dataclass(frozen=True)
class Link:
    """The attenuated Shannon bound of 3GPP TR 36.942, with the SINR gap of Mogensen et al. (2007)."""

    efficiency: float = 1.0
    max_bits_per_hz: float = math.inf  # For each layer.
    idle_power_share: float = 0.0  # What a cell that is on still sends with no data.
    sinr_gap_db: float = 0.0

    def bits_per_hz(self, sinr: Floats) -> Floats:
        """min(efficiency × log2(1 + SINR / gap), ceiling), for a linear SINR."""
        return np.minimum(self.efficiency * spectral_efficiency(sinr / from_db(self.sinr_gap_db)), self.max_bits_per_hz)

    def sinr_for(self, bits_per_hz: Floats) -> Floats:
        """The least linear SINR that gives this rate, or else the ceiling."""
        nats = np.minimum(bits_per_hz, self.max_bits_per_hz) / self.efficiency * math.log(2)
        return np.expm1(np.minimum(nats, MOST_NATS)) * from_db(self.sinr_gap_db)

    @property
    def ceiling_sinr(self) -> float:
        """The linear SINR above which no more is delivered."""
        return float(self.sinr_for(np.array(math.inf))) if self.max_bits_per_hz < math.inf else math.inf


IDEAL = Link()  # The papers': Shannon's rate.
# The poor end of the ordinary RANs, which an unknown link may be. The 64-QAM ceiling and the efficiency are those of
# TR 36.942's downlink; the gap is ours.
POOREST = Link(efficiency=0.6, max_bits_per_hz=4.4, sinr_gap_db=3.0)


Steps = tuple[tuple[float, float], ...]  # A modulation table, rising: each step's least SINR in dB, and its bit/s/Hz.


@dataclass(frozen=True)
class LinkFit:
    """A network's link, fitted to its feedback."""

    link: Link
    feedbacks: int  # How many it rests on.
    error: float  # The root mean square error of ln throughput that the fit leaves.
    adjustments: Mapping[str, float] = field(default_factory=dict)  # The task's own further parameters, by name.
    steps: Steps = ()  # The RAN's modulation table, where its measurements show one.


# Association's. All ours.
TYPICAL = Link(efficiency=0.8, max_bits_per_hz=5.55, sinr_gap_db=1.0)  # What an unknown link is predicted to give.
LEAST_SINR_DB = -1.0  # A modulation table's lowest step may need this much.


@dataclass(frozen=True)
class LinkRange:
    """What association takes the link to be: one link where it is stated, and else a range around the expected one."""

    expected: Link  # Predictions go by this,
    best: Link  # and backhaul by this.
    worst: Link  # Floors are aimed at by this,
    likely: Link  # or by this where not every UE can have so much.
    possible: Link  # A UE is given up only if this cannot meet its floor.
    least_sinr_db: float = -math.inf  # Where they can be, floors are aimed at this or above.
    known: bool = False

    @staticmethod
    def of(stated: Link | None, fit: LinkFit | None = None) -> "LinkRange":
        if stated is not None:
            return _exactly(stated)
        return UNKNOWN if fit is None else _around(fit.link, **fit.adjustments)


UNKNOWN = LinkRange(
    expected=TYPICAL,
    best=IDEAL,
    worst=replace(POOREST, sinr_gap_db=POOREST.sinr_gap_db + 2.0),  # A table falls short of a curve by up to a step.
    likely=POOREST,
    possible=IDEAL,
    least_sinr_db=LEAST_SINR_DB,
)


@lru_cache(maxsize=1024)
def _exactly(link: Link) -> LinkRange:
    return LinkRange(link, link, link, link, link, known=True)


@lru_cache(maxsize=1024)
def _around(
    link: Link,
    backhaul_margin_db: float = 0.0,
    floor_margin_db: float = 0.0,
    likely_margin_db: float = 0.0,
    possible_margin_db: float = 0.0,
    least_sinr_db: float = -math.inf,
) -> LinkRange:
    least_gap_db = float(to_db(link.efficiency))  # With less, the link would beat Shannon's at a low SINR.
    best, worst, likely, possible = (
        replace(link, sinr_gap_db=max(link.sinr_gap_db + margin_db, least_gap_db))
        for margin_db in (-backhaul_margin_db, floor_margin_db, likely_margin_db, possible_margin_db)
    )
    # A ceiling may be the traffic's and not the radio's, so nobody is given up for it.
    return LinkRange(link, best, worst, likely, replace(possible, max_bits_per_hz=math.inf), least_sinr_db)
