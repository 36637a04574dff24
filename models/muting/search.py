"""Which patterns to try: all of them where they are few, else a climb by single cells under a fixed budget."""

from operator import attrgetter

import numpy as np

from remora.action import Candidate, Ranking
from remora.arrays import Bools, Floats
from remora.compiled import maker
from remora.models.muting.forecast import Forecaster
from remora.models.muting.guard import fallback
from remora.models.muting.patterns import Patterns
from remora.models.muting.protections import protections
from remora.models.muting.trials import Trial, Trials
from remora.models.muting.verdicts import Terms, changes, merit
from remora.models.sorting import sort_rows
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
    trials, free = Trials(report, patterns, forecaster), patterns.free_count
    if free <= ENUMERATED_CELLS[0] or (free in ENUMERATED_CELLS and 2**free * len(report.ues) <= ENUMERATED_ROWS):
        trials.run(_shortlist(trials, sketch) if sketch else patterns.every())
    else:
        _climb(trials)
    return _ranking(list(trials.tried.values()))


def _shortlist(trials: Trials, sketch: Forecaster) -> Bools:
    report, patterns = trials.report, trials.patterns
    muted = patterns.every()
    count = max(SHORTLIST_ROWS // len(report.ues), round(SHORTLIST_SHARE * len(muted)), 4)
    if len(muted) <= count + 1 or np.count_nonzero(report.ues.min_rate_bps):
        return muted
    rough = sketch(muted, patterns.serving(muted))
    return _hopeful(muted, rough.rate_bps, rough.edge_bps, trials.terms, count)


@maker
def _hopeful(muted: Bools, rate_bps: Floats, edge_bps: Floats, terms: Terms, count: int) -> Bools:
    """The best `count`, in their order. The sketch may be wrong about a protection, so a breach only sets one back."""
    floor_bps, least_total_bps = protections(rate_bps[0], terms.min_rate_bps, terms.min_edge_share, terms.max_mean_loss)
    keys, order = np.zeros((len(muted), 1)), np.zeros(len(muted), np.int64)
    for pattern in range(len(muted)):
        total_bps, starves = 0.0, False
        for ue in range(len(floor_bps)):
            total_bps, starves = total_bps + rate_bps[pattern, ue], starves | (rate_bps[pattern, ue] < floor_bps[ue])
        setback = 3 * max(least_total_bps / total_bps - 1, 0.0) + 0.1 * starves
        stays = terms.state_given and changes(muted[pattern], terms.present) == 0
        keys[pattern, 0] = -np.inf if stays else setback - merit(muted[pattern], edge_bps[pattern], terms)
    sort_rows(keys, order)
    chosen, kept, row = np.zeros(len(muted), np.bool_), np.zeros((count, muted.shape[1]), np.bool_), 0
    for pattern in order[:count]:
        chosen[pattern] = True
    for pattern in range(len(muted)):
        for cell in range(muted.shape[1] * chosen[pattern]):
            kept[row, cell] = muted[pattern, cell]
        row += chosen[pattern]
    return kept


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
