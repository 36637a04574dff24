"""From the shortlist to answers: a second start for the power solver, then the guard's last step."""

import math
from dataclasses import dataclass, replace

import numpy as np

from remora.action import Action, Candidate, Ranking
from remora.arrays import Bools, Floats
from remora.compiled import NO, ZERO, inner, kernel, maker
from remora.models.association.caution import solve_with_caution
from remora.models.association.curve import RateCurve
from remora.models.association.finish import finish
from remora.models.association.floors import restore
from remora.models.association.inferred import unmeasured_cells, worth_measuring
from remora.models.association.posing import subchannel_labels, to_actions
from remora.models.association.power import SERVED, settle, spend_slack
from remora.models.association.problem import Array, Problem
from remora.models.association.search import shortlist, usual_work
from remora.radio import from_db
from remora.report import NONE, Report

FEATURES = 12
ROUNDS = 30  # Ours: of the power solver; fewer where that would visit more than `MOST_PAIRS` pairs of UEs.
MOST_PAIRS = 400_000
SECOND_STARTS = 3  # Ours: how many plans are solved again from the actor's powers.
SHORT_OF_MARGIN = "may miss their floors: there is no room for the margin that a link which is not stated needs"


@inner
def _resume(problem: Problem, plan: Array) -> None:
    """Serve the plan, with the cells' prices that go with its powers."""
    restore(problem, plan)
    settle(problem, ZERO + 1, NO)


@kernel
def describe(problem: Problem, plans: Array, features: Array, levels_w: Array) -> None:
    """Fill `features` [plan, ue, feature], none with a unit, and `levels_w` [plan, ue], each UE's water level."""
    ues, cells = problem.ues, problem.cells
    for p in range(len(plans)):
        _resume(problem, plans[p])
        for u in range(len(ues)):
            plans[p, u].cell = ues[u].cell
            if ues[u].cell != NONE:
                cell = cells[ues[u].cell]
                levels_w[p, u] = max(min(cell.weight * cell.width / cell.cost, cell.budget_w), ues[u].least_w)
        for u in range(len(ues)):
            ue, level_w = ues[u], levels_w[p, u]
            if ue.cell == NONE:
                continue
            cell, taken, caused, knock_on, rival = cells[ue.cell], 1.0, 1.0, 0.0, 1.0
            for j in range(problem.size[ue.subchannel]):
                v = problem.members[ue.subchannel, j]
                taken += problem.cross[u, j] * levels_w[p, v]
                caused += problem.cross[v, ue.seat] * level_w
                knock_on += problem.inverse[v, ue.seat] * cells[ues[v].cell].cost / cell.cost
                rival = max(rival, ues[v].gain * levels_w[p, v] * (problem.cross[u, j] > 0))
            ratios = (
                *(ue.gain * level_w, ue.target, ue.least_w / level_w, taken, caused, rival),
                *(problem.inverse[u, ue.seat], knock_on, level_w * cell.load / cell.budget_w, cell.weight),
                *(float(cell.load), float(problem.size[ue.subchannel])),
            )
            for i in range(FEATURES):
                features[p, u, i] = math.log(min(max(ratios[i], 1e-9), 1e9)) / 4


@kernel
def solve_from(problem: Problem, plan: Array, slack_w: Array, rounds: int) -> float:
    """Solve the plan's powers from these slacks, and return the score. The result is left in the problem."""
    restore(problem, plan)
    for u in range(len(plan)):
        problem.ues[u].slack_w = slack_w[u]
    if problem.total[0].served:
        spend_slack(problem)
    return settle(problem, rounds, NO)


@inner
def _keep(problem: Problem, plan: Array) -> None:
    for u in range(len(plan)):
        plan[u] = problem.ues[u]


@kernel
def refine(problem: Problem, plans: Array, scores: Array, slack_w: Array, again: Array, rounds: int) -> None:
    """Finish each plan with the best powers found: the search's, carried on, or if `again`, those from `slack_w`."""
    for p in range(len(plans)):
        if again[p]:
            restore(problem, plans[p])
            found = settle(problem, rounds, NO)
            if found > scores[p]:
                scores[p] = found
                _keep(problem, plans[p])
            if solve_from(problem, plans[p], slack_w[p], rounds) > scores[p]:
                _keep(problem, plans[p])
        scores[p] = finish(problem, plans[p])


def _search(problem: Problem) -> tuple[Array, Floats]:
    keep = 8 if problem.gain.size <= 400 else 4 if problem.gain.size <= 40_000 else 1
    return shortlist(problem, keep, usual_work(problem))


def _idle_cover(report: Report, plans: Array, labels: Array) -> Bools:
    """[cell]: those that are on only to cover a UE, in the plan that spends least on that."""
    actions = to_actions(report, plans, labels)
    cell = np.arange(len(report.cells))
    idle = np.array([~(action.muted | report.kept_on | np.isin(cell, action.serving)) for action in actions])
    return idle[(idle @ report.cells.operating_power_w).argmin()]


@dataclass(frozen=True)
class Shortlist:
    """The search's plans for one report, as the networks see them."""

    report: Report
    curve: RateCurve
    labels: Array
    problem: Problem
    plans: Array  # [plan, ue]
    scores: Floats  # [plan]
    features: Array  # [plan, ue, feature]
    levels_w: Floats  # [plan, ue], 0 for a UE that is not served.
    short_of_margin: int  # As in `Solved`.

    @classmethod
    def of(cls, report: Report, curve: RateCurve) -> "Shortlist":
        labels = subchannel_labels(report)
        problem, plans, scores, short_of_margin = solve_with_caution(report, curve, labels, _search)
        if scores[0] < SERVED * (len(report.ues) - 0.5) and (idle := _idle_cover(report, plans, labels)).any():
            covered = replace(report, wake=report.wake | idle)  # A cell that is on anyway may as well serve.
            again = solve_with_caution(covered, curve, labels, _search)
            if again.scores[0] > scores[0] - SERVED / 2 and again.short_of_margin <= short_of_margin:
                report, (problem, plans, scores, short_of_margin) = covered, again
        if np.count_nonzero(unmeasured := unmeasured_cells(report)):
            on = ~to_actions(report, plans[:1], labels)[0].muted
            if not (on & unmeasured).any():  # One round of measuring at a time.
                report = replace(report, wake=report.wake | worth_measuring(report, curve, on, scores[0]))
        features, levels_w = np.zeros((*plans.shape, FEATURES), np.float32), np.zeros(plans.shape)
        describe(problem, plans, features, levels_w)
        return cls(report, curve, labels, problem, plans, scores, features, levels_w, short_of_margin)

    def ranking(self, slack_share: Floats, values: Floats) -> Ranking:
        """Given each UE's slack as a share of its water level, and each plan's value, the guarded answers."""
        report, plans, scores, hopes = self.report, self.plans, self.scores, values.tolist()
        chosen = sorted(range(len(hopes)), key=hopes.__getitem__, reverse=True)[:SECOND_STARTS]
        again = np.array([p in chosen for p in range(len(hopes))])
        pairs = plans.shape[1] * 10 + sum(size * size for size in self.problem.size.tolist())
        rounds = min(max(MOST_PAIRS // max(pairs, 1), 1), ROUNDS)
        refine(self.problem, plans, scores, slack_share * self.levels_w, again, rounds)
        actions, links = to_actions(report, plans, self.labels), self.curve.links
        if not links.known:
            gain = from_db(links.best.sinr_gap_db - links.expected.sinr_gap_db)
            _expect(plans, self.problem.cells, links.expected.efficiency, gain, links.expected.max_bits_per_hz)
        muted = np.array([action.muted for action in actions])
        worth = _bits_per_joule(plans, muted, report.cells.operating_power_w, report.kept_on, scores).tolist()
        found = scores.tolist()
        best = found.index(max(found))
        others = [p for p, score in enumerate(found) if p != best and score > found[best] - SERVED / 2]
        others.sort(key=worth.__getitem__, reverse=True)

        first, (wanted_w, moved), notes = actions[chosen[0]], _wanted(plans[chosen[0]]), []
        if best != chosen[0]:
            notes.append("with exact powers, another association was better than the first choice")
        elif moved:
            notes.append(f"changed the power of {moved} UEs, to fit a backhaul or the measured rate curve")
        candidates = [Candidate(actions[p], worth[p]) for p in (best, *others)]
        warnings = (f"{self.short_of_margin} of the UEs {SHORT_OF_MARGIN}",) if self.short_of_margin else ()
        return Ranking(
            candidates, Action(first.muted, first.serving, first.subchannel, wanted_w), tuple(notes), warnings
        )


@maker
def _bits_per_joule(plans: Array, muted: Bools, operating_w: Floats, kept_on: Bools, scores: Floats) -> Floats:
    """[plan], once finished: each UE's `floor_bps` is then what it is delivered.

    `scores` are lowered for the cells that are on only to cover a UE, which the search does not count.
    """
    worth, used = np.zeros(len(plans)), np.zeros(muted.shape, np.bool_)
    for p in range(len(plans)):
        rate_bps = power_w = cover_w = 0.0
        for ue in plans[p]:
            if ue.cell != NONE:
                rate_bps, power_w, used[p, ue.cell] = rate_bps + ue.floor_bps, power_w + ue.power_w, True
        for c in range(len(kept_on)):
            power_w += operating_w[c] * (not muted[p, c])
            cover_w += operating_w[c] * (not (muted[p, c] or used[p, c] or kept_on[c]))
        worth[p] = rate_bps / max(power_w, 1e-300)
        if cover_w > 0:
            scores[p] += math.log(max(1 - cover_w / power_w, 1e-100))
    return worth


@kernel
def _expect(plans: Array, cells: Array, efficiency: float, gain: float, most_bits_per_hz: float) -> None:
    """Put the expected link's rates in place of the best link's. `gain` is the search's gap over this link's."""
    for p in range(len(plans)):
        for ue in plans[p]:
            if ue.cell != NONE:
                bits_per_hz = efficiency * math.log1p(ue.sinr * gain) / math.log(2)
                ue.floor_bps = cells[ue.cell].hz * min(bits_per_hz, most_bits_per_hz)


@maker
def _wanted(plan: Array) -> tuple[Floats, int]:
    """A finished plan's powers before the guard, and how many of them it changed."""
    wanted_w, moved = np.zeros(len(plan)), 0
    for u in range(len(plan)):
        if plan[u].cell != NONE:
            wanted_w[u] = plan[u].wanted_w
            moved += abs(wanted_w[u] - plan[u].power_w) > 0.01 * wanted_w[u]
    return wanted_w, moved
