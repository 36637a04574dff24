"""What a policy does to a network, and what came of it. Arrays follow the order of their `Report`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from remora.arrays import Bools, Floats, Ints
from remora.report import NONE, Report, new_places


@dataclass(frozen=True)
class Action:
    muted: Bools  # [cell]
    serving: Ints  # [ue], NONE for a UE with no assignment.
    subchannel: Ints | None = None  # [ue], association only.
    power_w: Floats | None = None  # [ue], association only; 0 for a UE with no assignment.

    @property
    def assigned(self) -> Bools:
        """[ue]"""
        return self.serving != NONE

    def reordered(self, ue_order: Ints, cell_order: Ints) -> "Action":
        """The same action for `report.reordered(ue_order, cell_order)`."""
        return reordered([self], ue_order, cell_order)[0]


def reordered(actions: Iterable[Action], ue_order: Ints, cell_order: Ints) -> list[Action]:
    places = new_places(cell_order)
    return [
        Action(
            action.muted.take(cell_order),
            places.take(action.serving.take(ue_order)),
            None if action.subchannel is None else action.subchannel.take(ue_order),
            None if action.power_w is None else action.power_w.take(ue_order),
        )
        for action in actions
    ]


class Policy(Protocol):
    """All that an algorithm needs in order to be compared by `remora evaluate --policy module:Class`."""

    def propose(self, report: Report) -> Action: ...


@dataclass(frozen=True)
class Candidate:
    action: Action
    value: float  # The predicted reward: edge throughput in bit/s, or bits per joule.


@dataclass(frozen=True)
class Ranking:
    candidates: Sequence[Candidate]  # Each has passed the guard. The first is the answer, the rest go by value.
    proposed: Action  # What the policy wanted before the guard.
    guard_notes: tuple[str, ...] = ()  # What the guard changed, in words and without ids.


@dataclass(frozen=True)
class Measurement:
    throughput_bps: Floats  # [ue], NaN where idle or unknown.
    connected: Bools  # [ue]
    power_w: float | None = None  # The measured total.


@dataclass(frozen=True)
class Outcome:
    """An action that the RAN applied, and what it then measured."""

    action: Action
    measurement: Measurement
    reward: float | None
    propensity: float | None = None  # The chance of this action; None in a sweep, or where the RAN went its own way.
    options: tuple[Action, ...] = ()  # The set that exploration drew from.


@dataclass(frozen=True)
class Experience:
    """One report with its outcomes: one for a logged decision, one for each pattern of a sweep."""

    report: Report
    outcomes: Sequence[Outcome]
