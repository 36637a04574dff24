"""Which patterns to try: all of them where they are few, else a climb by single cells under a fixed budget."""

from operator import attrgetter

import numpy as np

from remora.action import Candidate, Ranking
from remora.arrays import Bools
from remora.models.muting.forecast import Forecaster
from remora.models.muting.guard import fallback
from remora.models.muting.patterns import Patterns
from remora.models.muting.protections import Protections
from remora.models.muting.trials import Trial, Trials, merits
from remora.report import Report

# All are ours. Budgets count forecasts, never time, so a report always gets the same answer.
ENUMERATED_CELLS = range(5, 9)  # Up to the first always; up to the last while patterns × UEs are within the next.
ENUMERATED_ROWS = 32_768
SHORTLIST_ROWS, SHORTLIST_SHARE = 450, 0.28  # Patterns × UEs, or this share of the patterns if that is more.
CLIMB_ROWS, LEAST_CLIMBED, MOST_CLIMBED = 24_000, 48, 200  # Patterns × UEs beyond the first round; and in patterns.
CANDIDATES = 10

STARVES = "the pattern with the best edge would have pushed a UE below its protected throughput"
COSTS_TOO_MUCH = "the pattern with the best edge would have cost more of the mean throughput than the limit allows"

standing = attrgetter("permitted", "targets_met", "merit")  # Of a trial: higher is better.


def search(report: Report, forecaster: Forecaster, sketch: Forecaster | None = None) -> Ranking:
    """The best patterns by the forecast, of those that keep every promise. A cheaper `sketch` may shortlist them."""
    patterns = Patterns(report)
    if not patterns.anyone_served:
        unchanged = fallback(report)
        return Ranking([Candidate(unchanged, 0.0)], unchanged)
    trials, free = Trials(report, patterns, forecaster), int(np.count_nonzero(patterns.free))
    if free <= ENUMERATED_CELLS[0] or (free in ENUMERATED_CELLS and 2**free * len(report.ues) <= ENUMERATED_ROWS):
        trials.run(_shortlist(report, patterns, sketch) if sketch else patterns.every())
    else:
        _climb(trials)
    return _ranking(list(trials.tried.values()))


def _shortlist(report: Report, patterns: Patterns, sketch: Forecaster) -> Bools:
    """The sketch may be wrong about a protection, so breaking one only sets a pattern back."""
    muted = patterns.every()
    count = max(SHORTLIST_ROWS // len(report.ues), round(SHORTLIST_SHARE * len(muted)), 4)
    if len(muted) <= count + 1 or report.ues.min_rate_bps.any():
        return muted
    rough = sketch(muted, patterns.serving(muted))
    protections = Protections.against(report, rough.rate_bps[0])
    overspent = np.maximum(protections.least_total_bps / rough.rate_bps.sum(axis=1) - 1, 0)
    setback = 3 * overspent + 0.1 * protections.starved(rough.rate_bps).any(axis=1)
    hopes = merits(report, muted, rough.edge_bps) - setback
    if report.mute_state_given:
        hopes[(muted == patterns.present).all(axis=1)] = np.inf
    return muted[np.sort(np.argsort(-hopes, kind="stable")[:count])]


def _climb(trials: Trials) -> None:
    """Try each cell's switch alone, then take them in order of what they promise, each tried on top of the last."""
    report, patterns = trials.report, trials.patterns
    switches = np.eye(len(report.cells), dtype=bool)[patterns.free]
    budget = len(switches) + min(max(CLIMB_ROWS // len(report.ues), LEAST_CLIMBED), MOST_CLIMBED)
    held = trials.run(np.array([patterns.all_on, patterns.present]))[-1]
    while len(trials.tried) < budget:
        before = held
        moves = trials.run(held.muted ^ switches[: budget - len(trials.tried)])
        moves = [move for move in moves if _progress(move) > _progress(before)]
        for move in sorted(moves, key=lambda move: _promise(before, move), reverse=True):
            if len(trials.tried) < budget:
                held = max([held, *trials.run((held.muted ^ move.muted ^ before.muted)[None])], key=_progress)
        if held is before:
            return


def _progress(trial: Trial) -> tuple[bool, int, float]:
    """From a present state that the protections refuse, the way up is to give the mean throughput back."""
    return standing(trial) if trial.permitted else (False, -trial.starves, trial.mean_share)


def _promise(before: Trial, move: Trial) -> tuple[bool, int, float]:
    """The mean throughput is a budget, so a gain counts by what it spends of it."""
    spent = max(before.mean_share - move.mean_share, 0.0)
    return move.permitted, move.targets_met, (move.merit - before.merit) / (0.01 + spent)


def _ranking(trials: list[Trial]) -> Ranking:
    answer = max(trials, key=standing)
    peers = [
        each for each in trials if each.permitted and each.targets_met == answer.targets_met and each is not answer
    ]
    peers.sort(key=attrgetter("edge_bps"), reverse=True)
    candidates = [Candidate(trial.action, trial.edge_bps) for trial in [answer, *peers][:CANDIDATES]]
    wanted = max(trials, key=attrgetter("targets_met", "merit"))
    return Ranking(candidates, wanted.action, (STARVES,) * wanted.starves + (COSTS_TOO_MUCH,) * wanted.too_costly)
