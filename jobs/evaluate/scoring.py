"""One held-out drop: every contender's action, the optimum, and what the simulator measures for each."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from remora.action import Action, Measurement
from remora.arrays import Floats
from remora.coverage import attach
from remora.jobs.evaluate.contenders import Choice, Contender
from remora.models.association import promises as association_promises
from remora.models.association import reference as association_reference
from remora.models.muting import promises as muting_promises
from remora.models.muting import reference as muting_reference
from remora.models.muting.protections import starved
from remora.report import Report
from remora.simulator.drop import Drop
from remora.simulator.ofdma import air_rates_bps, bits_per_hz
from remora.simulator.own_rules import baseline, floors_met
from remora.simulator.scenario import Scenario

# The best of many noisy runs is partly luck, so the search picks on one set of fading draws and is scored on another.
PICKING_SEED, SCORING_SEED = 1, 2
BASELINE = {"association": "ran-rule", "muting": "all-on"}
OPTIMUM, BEST_FIXED = "optimum", "best-fixed"

Pattern = tuple[bool, ...]


@dataclass(frozen=True)
class Case:
    seed: int
    completed: Report | None = None  # The report with the map's links, where there is a map.
    answers: Mapping[str, Choice] = field(default_factory=dict)  # From a running controller.


@dataclass(frozen=True)
class Score:
    figures: dict[str, float]  # NaN where one cannot be known.
    fallback: str
    version: str
    searched: Mapping[Pattern, float]  # By the muting optimum; else empty.


def score_drop(
    scenario: Scenario, contenders: Sequence[Contender], draws: int, with_optimum: bool, case: Case
) -> dict[str, Score]:
    drop = scenario.drop(case.seed, "test")
    seen = case.completed or (drop.report if scenario.reports.links else None)
    choices = {**case.answers, **{each.name: each.choose(seen or drop.report) for each in contenders}}
    judged_on = dict.fromkeys(choices, seen)
    choices[BASELINE[scenario.task]] = Choice(baseline(drop))
    searched: dict[Pattern, float] = {}
    if with_optimum:
        started_s = time.perf_counter()
        choices[OPTIMUM] = Choice(_optimum(drop, draws, searched), time.perf_counter() - started_s)

    measured: dict[bytes, Measurement] = {}

    def measure(action: Action) -> Measurement:
        key = b"".join(part.tobytes() for part in vars(action).values() if part is not None)
        if key not in measured:
            measured[key] = drop.measure(action, draws, SCORING_SEED)
        return measured[key]

    against, scores = measure(choices[BASELINE[scenario.task]].action), {}
    for name, choice in choices.items():
        action, report = choice.action, judged_on.get(name, _best_known(drop))
        figures = _figures(drop, measure(_hardware_bound(drop, action)), against)
        figures["breach"] = np.nan if report is None else float(bool(_breaches(drop, report, action)))
        figures |= {"muted_cells": float(action.muted.sum()), "time_ms": 1e3 * choice.time_s}
        scores[name] = Score(figures, choice.fallback, choice.version, searched if name == OPTIMUM else {})
    return scores


def _breaches(drop: Drop, report: Report, action: Action) -> list[str]:
    """Against what the policy was told; but under a modulation table, floors and backhaul go by the table's rates."""
    if report.task == "muting":
        return muting_promises.breaches(report, action)
    modulation = drop.scenario.modulation
    return association_promises.breaches(
        report, action, air_rates_bps(drop.truth, action, modulation) if modulation else None
    )


def _hardware_bound(drop: Drop, action: Action) -> Action:
    """A policy that mutes a cell which cannot be muted has a breach counted, and gains nothing by it."""
    return replace(action, muted=action.muted & drop.report.cells.can_mute)


def _best_known(drop: Drop) -> Report:
    """What the optimum reads. In muting it is the report, so that its gain is from patterns and not better links."""
    return drop.report if drop.scenario.task == "muting" and drop.scenario.reports.links else drop.truth


def _optimum(drop: Drop, draws: int, searched: dict[Pattern, float]) -> Action:
    """Fills `searched` with the reward of each muting pattern that it tries."""

    def measure(action: Action) -> Floats:
        measurement = drop.measure(action, draws, PICKING_SEED)
        searched[tuple(action.muted.tolist())] = drop.reward(measurement)
        return measurement.throughput_bps

    report, modulation = _best_known(drop), drop.scenario.modulation
    if drop.scenario.task == "muting":
        return muting_reference.optimum(report, measure)
    return association_reference.optimum(report, partial(bits_per_hz, modulation=modulation) if modulation else None)


def best_fixed_pattern(scenario: Scenario, scored: Sequence[Mapping[str, Score]]) -> Pattern | None:
    """The one pattern that earns most over all the drops, on the search's draws. None unless it tried every pattern."""
    totals = Counter[Pattern]()
    for scores in scored:
        totals.update(scores[OPTIMUM].searched if OPTIMUM in scores else {})
    mutable = sum(group.count for group in scenario.cells if group.can_mute and group.tier == "small")
    if not totals or not scenario.has_fixed_layout or mutable > muting_reference.MOST_EXHAUSTIVE:
        return None
    return totals.most_common(1)[0][0]


def score_pattern(scenario: Scenario, pattern: Pattern, draws: int, seed: int) -> Score:
    choice = Choice(attach(_best_known(scenario.drop(seed, "test")), np.array(pattern)))
    return score_drop(scenario, [], draws, False, Case(seed, answers={BEST_FIXED: choice}))[BEST_FIXED]


def _figures(drop: Drop, measurement: Measurement, against: Measurement) -> dict[str, float]:
    throughput_bps = measurement.throughput_bps
    figures = {"reward": drop.reward(measurement), "mean_throughput_bps": float(throughput_bps.mean())}
    if drop.scenario.task == "association":
        return figures | {"floors_met": floors_met(drop, throughput_bps) / len(throughput_bps)}
    figures["cut_off"] = float((against.connected & ~measurement.connected).any())
    return figures | {"starved": float(starved(drop.truth, against.throughput_bps, throughput_bps).any())}
