"""What Hsieh et al. report, in their Tables 5 and 6 and Figure 6."""

from typing import NamedTuple

from remora.jobs.reproduce import pdqn_methods as methods
from remora.jobs.reproduce.authors_network import EFFICIENCY_DEVIATION, EFFICIENCY_MEAN


class Scores(NamedTuple):
    reward: float
    z_score: float  # What Table 5 calls energy efficiency.
    backhaul_percent: float
    qos_percent: float

    @property
    def efficiency(self) -> float:
        """In bit/s/Hz/W."""
        return EFFICIENCY_MEAN + EFFICIENCY_DEVIATION * self.z_score


PUBLISHED = {
    methods.PDQN: Scores(0.8957, 6.1770, 100.0, 83.47),
    methods.NEAREST: Scores(-0.7453, 2.5677, 100.0, 44.91),
    methods.BEST_CHANNEL: Scores(-0.7499, 2.6169, 100.0, 44.42),
    methods.RANDOM_POWER: Scores(0.1968, 4.6477, 100.0, 50.22),
    methods.RANDOM_ASSOCIATION: Scores(-0.1327, 3.3923, 100.0, 4.87),
    methods.DQN: Scores(0.1186, 3.4773, 100.0, 0.58),
}
PUBLISHED_ASSOCIATION = [1, 2, 1, 1, 2]  # The P-DQN's cell for each UE.
