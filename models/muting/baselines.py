"""Policies without a network: the fallback, and what the network is compared with."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from remora.action import Action, Policy
from remora.models.muting import forecast
from remora.models.muting.guard import fallback
from remora.models.muting.search import search
from remora.report import Report

__all__ = ["POLICIES", "fallback"]


class AllOn:
    def propose(self, report: Report) -> Action:
        return fallback(report)


@dataclass(frozen=True)
class Searching:
    """The model's search and guard, with a formula in the network's place."""

    formula: Callable[[Report], forecast.Forecaster]

    def propose(self, report: Report) -> Action:
        return search(report, self.formula(report)).candidates[0].action


POLICIES: dict[str, Callable[[], Policy]] = {
    "all-on": AllOn,
    "rule": partial(Searching, forecast.rule),
    "estimate": partial(Searching, forecast.estimate),
}
