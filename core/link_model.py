"""The link: what a RAN delivers at each SINR, as a request states it or as its feedback shows it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from remora.arrays import Floats
from remora.radio import from_db, spectral_efficiency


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


IDEAL = Link()  # The papers': Shannon's rate.
# The poor end of the ordinary RANs, which an unknown link may be. The 64-QAM ceiling and the efficiency are those of
# TR 36.942's downlink; the gap is ours.
POOREST = Link(efficiency=0.6, max_bits_per_hz=4.4, sinr_gap_db=3.0)


@dataclass(frozen=True)
class LinkFit:
    """A network's link, fitted to its feedback."""

    link: Link
    feedbacks: int  # How many it rests on.
    error: float  # The root mean square error of ln throughput that the fit leaves.
    adjustments: Mapping[str, float] = field(default_factory=dict)  # The task's own further parameters, by name.
