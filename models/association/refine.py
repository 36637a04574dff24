"""From the shortlist to answers: a second start for the power solver, then the guard's last step."""

import math
from dataclasses import dataclass

import numpy as np

from remora.action import Action, Candidate, Ranking
from remora.arrays import Floats
from remora.models.association.curve import RateCurve
from remora.models.association.finish import finish
from remora.models.association.floors import restore
from remora.models.association.kernel import NO, ZERO, inner, kernel
from remora.models.association.power import SERVED, settle, spend_slack
from remora.models.association.problem import Array, Problem, pose, subchannel_labels, to_actions
from remora.models.association.search import shortlist, usual_work
from remora.report import NONE, Report

FEATURES = 12
ROUNDS = 30  # Ours: of the power solver; fewer where that would visit more than `MOST_PAIRS` pairs of UEs.
MOST_PAIRS = 400_000
SECOND_STARTS = 3  # Ours: how many plans are solved again from the actor's powers.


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


@dataclass(frozen=True)
class Shortlist:
    """The search's plans for one report, as the networks see them."""

    report: Report
    labels: Array
    problem: Problem
    plans: Array  # [plan, ue]
    scores: Floats  # [plan]
    features: Array  # [plan, ue, feature]
    levels_w: Floats  # [plan, ue], 0 for a UE that is not served.

    @classmethod
    def of(cls, report: Report, curve: RateCurve) -> "Shortlist":
        labels = subchannel_labels(report)
        problem = pose(report, curve, labels)
        keep = 8 if problem.gain.size <= 400 else 4 if problem.gain.size <= 40_000 else 1
        plans, scores = shortlist(problem, keep, usual_work(problem))
        features, levels_w = np.zeros((*plans.shape, FEATURES), np.float32), np.zeros(plans.shape)
        describe(problem, plans, features, levels_w)
        return cls(report, labels, problem, plans, scores, features, levels_w)

    def ranking(self, slack_share: Floats, values: Floats) -> Ranking:
        """Given each UE's slack as a share of its water level, and each plan's value, the guarded answers."""
        report, plans, scores = self.report, self.plans, self.scores
        slack_w, chosen = slack_share * self.levels_w, np.argsort(-values, kind="stable")[:SECOND_STARTS]
        again = np.zeros(len(plans), dtype=bool)
        again[chosen] = True
        pairs = plans.shape[1] * 10 + int(self.problem.size @ self.problem.size)
        refine(self.problem, plans, scores, slack_w, again, min(max(MOST_PAIRS // max(pairs, 1), 1), ROUNDS))
        actions = to_actions(report, plans, self.labels)
        served = plans["cell"] != NONE
        power_w = (plans["power_w"] * served).sum(axis=1)
        power_w += ~np.array([action.muted for action in actions]) @ report.cells.operating_power_w
        worth = ((plans["floor_bps"] * served).sum(axis=1) / np.maximum(power_w, 1e-300)).tolist()
        best = int(scores.argmax())
        others = [p for p, score in enumerate(scores.tolist()) if p != best and score > scores[best] - SERVED / 2]
        candidates = [Candidate(actions[p], worth[p]) for p in (best, *sorted(others, key=lambda p: -worth[p]))]

        first = actions[chosen[0]]
        wanted_w = plans["wanted_w"][chosen[0]] * served[chosen[0]]
        notes = []
        if best != chosen[0]:
            notes.append("with exact powers, another association was better than the first choice")
        elif moved := np.count_nonzero(abs(wanted_w - first.power_w) > 0.01 * wanted_w):
            notes.append(f"changed the power of {moved} UEs, to fit a backhaul or the measured rate curve")
        return Ranking(candidates, Action(first.muted, first.serving, first.subchannel, wanted_w), tuple(notes))
