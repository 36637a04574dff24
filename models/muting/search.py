"""Which patterns to try: all of them where they are few, else a climb by single cells under a fixed budget."""

import math

import numpy as np

from remora.action import Candidate, Ranking
from remora.arrays import Bools
from remora.models.muting.forecast import Forecaster
from remora.models.muting.guard import COSTS_TOO_MUCH, STARVES, fallback
from remora.models.muting.trials import Patterns, Trial, Trials
from remora.report import Report

# Ours. Budgets count forecasts, never time, so a report always gets the same answer.
ALWAYS_ENUMERATED = 6  # Free cells.
ENUMERATED_ROWS = 16_384  # Patterns × UEs, for up to MOST_ENUMERATED cells.
MOST_ENUMERATED = 8
CLIMB_ROWS = 36_000  # Patterns × UEs beyond the first round, but between LEAST and MOST patterns.
LEAST_CLIMBED, MOST_CLIMBED = 64, 200
CANDIDATES = 8


def every_pattern(patterns: Patterns) -> Bools:
    """[pattern, cell], in Gray code: neighbours differ in one cell, so few beams move between them."""
    count = int(patterns.free.sum())
    number = np.arange(2**count)
    muted = np.tile(patterns.all_on, (2**count, 1))
    muted[:, patterns.free] = (number ^ number >> 1)[:, None] >> np.arange(count) & 1
    return muted


def best(trials: list[Trial]) -> Trial:
    return max(trials, key=lambda trial: trial.standing)


def _climb(trials: Trials) -> None:
    """Try each cell's switch alone, then take them in order of what they promise, each tried on top of the last."""
    report, patterns = trials.report, trials.patterns
    switches = np.eye(len(report.cells), dtype=bool)[patterns.free]
    start = trials.run(np.array([patterns.all_on, patterns.all_on | report.cells.muted & patterns.free]))[-1]
    budget = len(switches) + int(np.clip(CLIMB_ROWS // len(report.ues), LEAST_CLIMBED, MOST_CLIMBED))
    held = start
    while len(trials.tried) < budget:
        before = held
        moves = trials.run(held.action.muted ^ switches[: budget - len(trials.tried)])
        moves = [move for move in moves if _progress(move) > _progress(before)]
        for move in sorted(moves, key=lambda move: _promise(before, move), reverse=True):
            if len(trials.tried) < budget:
                pattern = held.action.muted ^ move.action.muted ^ before.action.muted
                held = max([held, *trials.run(pattern[None])], key=_progress)
        if held is before:
            return


def _progress(trial: Trial) -> tuple[bool, int, float]:
    """From a present state that the protections refuse, the way up is to give the mean throughput back."""
    return trial.standing if trial.permitted else (False, -trial.starves, trial.mean_share)


def _promise(before: Trial, move: Trial) -> tuple[bool, int, float]:
    """The mean throughput is a budget, so a gain counts by what it spends of it."""
    spent = max(before.mean_share - move.mean_share, 0.0)
    return move.permitted, move.targets_met, (move.merit - before.merit) / (0.01 + spent)


def search(report: Report, forecaster: Forecaster) -> Ranking:
    """The best patterns by the forecast, of those that keep every promise."""
    patterns = Patterns(report)
    if not patterns.anyone_served:
        unchanged = fallback(report)
        return Ranking([Candidate(unchanged, 0.0)], unchanged)
    trials, count = Trials(report, patterns, forecaster), int(patterns.free.sum())
    if count <= max(ALWAYS_ENUMERATED, min(MOST_ENUMERATED, math.log2(ENUMERATED_ROWS / len(report.ues)))):
        trials.run(every_pattern(patterns))
    else:
        _climb(trials)
    return _ranking(list(trials.tried.values()))


def _ranking(trials: list[Trial]) -> Ranking:
    answer = best(trials)
    peers = [trial for trial in trials if trial.standing[:2] == answer.standing[:2] and trial is not answer]
    peers.sort(key=lambda trial: -trial.edge_bps)
    candidates = [Candidate(trial.action, trial.edge_bps) for trial in [answer, *peers][:CANDIDATES]]
    wanted = max(trials, key=lambda trial: (trial.targets_met, trial.merit))
    notes = (STARVES,) * wanted.starves + (COSTS_TOO_MUCH,) * wanted.too_costly
    return Ranking(candidates, wanted.action, notes)
