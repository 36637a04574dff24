"""A circuit breaker for one network and task: it opens while the feedback keeps showing harm."""

from collections import Counter
from dataclasses import dataclass, replace
from enum import StrEnum

# All are ours, and count feedbacks: an emulator's clock is not the controller's.
WINDOW, OPENS_AT = 20, 12
FIRST_CREDIT, MOST_DOUBLINGS = 10, 6  # Sound feedbacks to close it. The need doubles each time that it opens again.
PENALTY = 3  # The credit that a harmful feedback takes away.
FORGIVEN_AFTER = 1_000  # Feedbacks with the breaker closed.


class Harm(StrEnum):
    disconnected = "disconnected"
    under_floor = "under_floor"
    far_from_prediction = "far_from_prediction"
    wrong_unit = "wrong_unit"


CAUSES = {
    Harm.disconnected: "the feedback keeps showing UEs that lost their connection",
    Harm.under_floor: "the feedback keeps showing UEs under their rate floors (check `radio.link`, and give "
    "`rate_margin_db` if the reported links are noisy)",
    Harm.far_from_prediction: "the measured throughputs stay far from the predicted ones",
    Harm.wrong_unit: "the feedback keeps coming in what looks like a wrong unit",
}


@dataclass(frozen=True)
class Breaker:
    latest: tuple[Harm | None, ...] = ()  # What each of the last feedbacks showed.
    open_for: Harm | None = None  # While it is open, the safe baseline answers.
    credit: int = 0  # Open: earned towards closing. Closed: the feedbacks since it closed.
    openings: int = 0  # Of late. The baseline may be what mended the harm, so each makes the next last longer.

    @property
    def credit_lacking(self) -> int:
        """How many more sound feedbacks would close it."""
        return FIRST_CREDIT * 2 ** min(self.openings - 1, MOST_DOUBLINGS) - self.credit if self.open_for else 0

    def after(self, harm: Harm | None) -> "Breaker":
        latest = (*self.latest, harm)[-WINDOW:]
        if self.open_for is None:
            harms = Counter(each for each in latest if each)
            if harms.total() >= OPENS_AT:
                return Breaker(latest, harms.most_common(1)[0][0], 0, self.openings + 1)
            return Breaker(latest, None, self.credit + 1, self.openings if self.credit < FORGIVEN_AFTER else 0)
        if harm:
            return replace(self, latest=latest, open_for=harm, credit=max(self.credit - PENALTY, 0))
        if self.credit_lacking > 1:
            return replace(self, latest=latest, credit=self.credit + 1)
        return Breaker(openings=self.openings)
