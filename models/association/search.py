"""The shortlist: the best few associations that a fixed budget of work can find. The clock plays no part."""

import math
from collections.abc import Iterator
from itertools import chain, islice, zip_longest
from typing import NamedTuple

import numpy as np

from remora.arrays import Bools, Floats
from remora.compiled import maker
from remora.models.association.cell_sets import associate, guess
from remora.models.association.exhaustive import WITHIN, try_all
from remora.models.association.floors import restore, serve_rest
from remora.models.association.moves import make_bench, sweep
from remora.models.association.power import SERVED, settle
from remora.models.association.problem import UE, Array, Problem
from remora.models.sorting import sort_rows
from remora.report import NONE

# All ours. Work is counted in operations, weighted so that a unit takes about a nanosecond.
CALL_WORK = 25_000  # What a step costs in Python.
SETS_SHARE = 0.55  # Of the work, for choosing the cells.
NEIGHBOURS_GUESSED = 100  # Swaps of one cell for another, around each set.
NEIGHBOURS_TRIED = 10
CLOSE = 0.06  # A rough association this near the best one's score gets a sweep at once,
SMALL_SWEEP = 1_000_000  # if a sweep costs less than this.
HEAT = 0.03
FULL_NATS = 3.0  # A backhaul that carries less than this on each subchannel makes its cell less appealing,
BACKHAUL_PULL = 3.0  # by this power of the shortfall.


class Plan(NamedTuple):
    score: float
    ues: Array
    efficiency: float


def usual_work(problem: Problem) -> int:
    """It grows with the root of the links. Crowded subchannels get less: they make the steps after it dear."""
    ues, cells = problem.gain.shape
    pairs = ues * min(ues / len(problem.size), cells)
    return int(max(min(520_000 * math.sqrt(ues * cells), 160e6 - 500 * pairs), 12e6))


def shortlist(problem: Problem, keep: int, work: int) -> tuple[Array, Floats]:
    """Up to `keep` plans [plan, ue], best first, and their scores. All serve as many UEs as the best."""
    plans, scores = np.zeros((keep, len(problem.ues)), UE), np.zeros(keep)
    if not try_all(problem, plans, scores, work // 2):
        search = LocalSearch(problem)
        if scores.max() > 0:
            restore(problem, plans[scores.argmax()])
            search.note(settle(problem, 8, True))
        found = search.run(work)[:keep]
        plans, scores = np.stack([plan.ues for plan in found]), np.array([plan.score for plan in found])
    return _leading(plans, scores)


@maker
def _leading(plans: Array, scores: Floats) -> tuple[Array, Floats]:
    keys, order, count = np.zeros((len(scores), 1)), np.zeros(len(scores), np.int64), 0
    for p in range(len(scores)):
        keys[p, 0] = -scores[p]
    sort_rows(keys, order)
    kept, kept_scores = np.zeros(plans.shape, UE), np.zeros(len(scores))
    for next_best in order:
        for u in range(plans.shape[1]):
            kept[count, u] = plans[next_best, u]
        kept_scores[count] = scores[next_best]
        count += scores[next_best] >= scores[order[0]] - WITHIN
    return kept[:count], kept_scores[:count]


class LocalSearch:
    """The set of cells that are on matters most. Many sets get a rough association, and the best few are annealed."""

    def __init__(self, problem: Problem, seed: int = 0) -> None:
        self.problem, self.bench, self.rng = problem, make_bench(problem), np.random.default_rng(seed)
        self.total = problem.total[0]
        self.total["random"] = self.rng.integers(1, 2**31 - 1)
        usable = np.isfinite(problem.target)
        self.reachable, self.useful = usable.any(axis=1).sum(), usable.any(axis=0)
        self.free = self.useful & (problem.cells["wake_w"] == 0)  # Cells that cost nothing are always open.
        cells = problem.cells
        carried = np.clip(cells["backhaul_bps"] / (cells["width"] * len(problem.size)), 1e-9, FULL_NATS)
        self.appeal = np.log(np.where(usable, problem.gain * cells["budget_w"] * carried**BACKHAUL_PULL, 1.0))
        self.order = np.argsort((np.log(problem.target) - self.appeal).min(axis=1), kind="stable")  # Easiest first.
        self.best: dict[bytes, Plan] = {}  # For each set of cells in use.
        self.leader = Plan(-math.inf, problem.ues, 0.0)
        self.best_rough = -math.inf  # Before any sweep.
        self.rough: dict[bytes, float] = {}  # The score of each set of open cells that was tried.

    def run(self, work: int) -> list[Plan]:
        start = self.spent()
        everything = self.build(self.useful)
        if self.total["served"] < self.reachable:
            everything = self.squeeze(self.spent() + work // 4, everything)
        finalists = [everything] if self.served(everything) > self.rough[self.useful.tobytes()] / SERVED + 0.5 else []
        if (self.problem.ues["present"] != NONE).any():
            finalists.append(self.stay())
        self.choose_sets(self.spent() + int(SETS_SHARE * (start + work - self.spent())))
        finalists += [plan for plan in self.ranking()[:6] if all(plan is not other for other in finalists)]
        left = start + work - self.spent()
        # Halve the field twice. Where a sweep is cheap, half of the work goes to changing the winner's cells.
        small = left > 100 * self.sweep_work()
        left //= 2 if small else 1
        for count, share in ((6, 0.3), (2, 0.25), (1, 0.45)):
            count = min(count, max(1, int(share * left / self.sweep_work())))
            finalists = sorted(finalists, key=lambda plan: -plan.score)[:count]
            finalists = [self.anneal(plan, int(share * left / len(finalists))) for plan in finalists]
        while small and self.spent() < start + work:
            self.vary(start + work)
        return self.ranking()

    def spent(self) -> int:
        return int(self.total["work"])

    def sweep_work(self) -> int:
        crowd = len(self.problem.ues) / len(self.problem.size)
        return int(2 * CALL_WORK + len(self.problem.ues) * (1200 + 15 * min(crowd, len(self.problem.cells)) ** 2))

    def served(self, plan: Plan) -> int:
        return round(plan.score / SERVED)

    def ranking(self) -> list[Plan]:
        return sorted(self.best.values(), key=lambda plan: -plan.score)

    def used(self, plan: Plan) -> Bools:
        return np.bincount(plan.ues["cell"] + 1, minlength=len(self.free) + 1)[1:].astype(bool) | self.free

    def note(self, score: float) -> Plan:
        """The present state as a plan, remembered if it is the best on its cells."""
        self.total["work"] += CALL_WORK
        plan = Plan(score, self.problem.ues.view(np.int64).copy().view(UE), self.total["efficiency"])
        key = (self.problem.cells["load"] > 0).tobytes()
        if key not in self.best or score > self.best[key].score:
            self.best[key] = plan
            self.leader = plan if score > self.leader.score else self.leader
        return plan

    def complete(self) -> Plan:
        """Serve whoever else can be, and solve the powers."""
        serve_rest(self.problem, min(2 * self.sweep_work(), 20_000_000))
        return self.note(settle(self.problem, 3, True))

    def build(self, cells: Bools) -> Plan:
        """A rough association on these cells. One that could be a winner gets a little more care."""
        self.problem.cells["open"] = cells
        associate(self.problem, self.appeal, np.zeros(self.problem.holder.shape), self.order)
        plan = self.complete()
        missing = self.served(self.leader) - self.served(plan)
        if 0 < missing <= 3 + len(self.order) // 50 and plan.efficiency > 0.95 * self.leader.efficiency:
            plan = self.squeeze(self.spent() + 2 * self.sweep_work(), plan)
        if plan.score > self.best_rough - CLOSE and self.sweep_work() < SMALL_SWEEP:
            self.best_rough = max(self.best_rough, plan.score)
            sweep(self.problem, self.bench, 0.0, 2 * self.sweep_work())
            plan = max(plan, self.note(settle(self.problem, 2, False)), key=lambda plan: plan.score)
        self.rough[cells.tobytes()] = plan.score
        return plan

    def stay(self) -> Plan:
        """Every UE on its present cell, as far as that can be."""
        problem = self.problem
        present = problem.ues["present"][:, None] == np.arange(len(self.free))
        problem.cells["open"] = present.any(axis=0) | self.free
        associate(problem, self.appeal + 10.0 * present, np.zeros(problem.holder.shape), self.order)
        serve_rest(problem, self.sweep_work())
        problem.cells["open"] = self.useful
        return self.complete()

    def guesses(self, sets: Bools) -> Floats:
        scores = np.empty(len(sets))
        guess(self.problem, sets, scores, np.zeros(len(self.free) + 1, np.int64))
        self.total["work"] += CALL_WORK
        return scores

    def neighbours(self, cells: Bools) -> Iterator[Bools]:
        """Sets with one cell swapped, dropped or added, the likeliest of each kind first."""
        single = np.eye(len(cells), dtype=bool)
        drops, adds = single[cells & ~self.free], single[~cells & self.useful]
        pairs = self.rng.permutation(len(drops) * len(adds))[:NEIGHBOURS_GUESSED]
        kinds = []
        for flips in (drops[pairs % max(len(drops), 1)] | adds[pairs // max(len(drops), 1)], drops, adds):
            sets = cells ^ flips
            kinds.append(sets[np.argsort(-self.guesses(sets), kind="stable")])
        swaps = kinds[0]
        turns = chain.from_iterable(zip_longest(swaps[::3], kinds[1], swaps[1::3], kinds[2], swaps[2::3]))
        return (found for found in turns if found is not None and found.any())

    def choose_sets(self, limit: int) -> None:
        """Switch cells off for as long as that pays, then search best first around the sets found."""
        cells, best, misses, skipped = self.useful, self.rough[self.useful.tobytes()], 0, 0
        while misses < 2 and (cells & ~self.free).any() and cells.sum() > 1 and self.spent() < limit:
            drops = np.eye(len(cells), dtype=bool)[cells & ~self.free]
            drops = drops[np.argsort(-self.guesses(cells ^ drops), kind="stable")][: max(1, len(drops) // 5)]
            sets = cells ^ np.logical_or.accumulate(drops)
            covered = np.round(self.guesses(sets) / SERVED)
            cells = sets[np.flatnonzero(covered == covered[0])[-1]]
            # With this much room the best set is still far off, so only one in three is built.
            if self.problem.cells["seats"] @ cells > 2.5 * len(self.order) and cells.sum() > 12 and skipped < 2:
                skipped += 1
                continue
            skipped = 0
            score = self.build(cells).score
            best, misses = max(best, score), 0 if score > best else misses + 1
        done: set[bytes] = set()
        while self.spent() < limit and len(done) < len(self.rough):
            centre = max((key for key in self.rough if key not in done), key=self.rough.__getitem__)
            done.add(centre)
            untried = (c for c in self.neighbours(np.frombuffer(centre, bool)) if c.tobytes() not in self.rough)
            for cells in islice(untried, NEIGHBOURS_TRIED):
                if self.spent() > limit or self.build(cells).score > self.rough[centre]:
                    done.discard(centre)
                    break

    def squeeze(self, limit: int, best: Plan) -> Plan:
        """Make room for more UEs: anneal with everyone on their floor, for the least share of power and backhaul."""
        problem, cells, start = self.problem, self.problem.cells, self.spent()
        while self.spent() < limit and self.total["served"] < self.reachable:
            if self.spent() == start:
                problem.ues["power_w"], problem.ues["price"] = problem.ues["least_w"], 0.0
            self.total["efficiency"] = self.total["rate_bps"] = 0.0
            cells["cost"] = (0.1 + (cells["least_w"] / cells["budget_w"]) ** 2) / cells["budget_w"]
            backhaul_bps = np.maximum(cells["backhaul_bps"], 1e-9)
            cells["weight"] = -((cells["floor_bps"] / backhaul_bps) ** 2) / backhaul_bps
            sweep(problem, self.bench, 0.5 * (limit - self.spent()) / (limit - start), limit - self.spent())
            self.total["work"] += CALL_WORK
        cells["cost"] = 0.0
        return max(best, self.complete(), key=lambda plan: plan.score)

    def resume(self, plan: Plan) -> None:
        restore(self.problem, plan.ues)
        self.problem.cells["open"] = self.used(plan) if self.served(plan) == self.reachable else self.useful
        settle(self.problem, 1, False)

    def anneal(self, best: Plan, work: int) -> Plan:
        if work <= 0:
            return best
        limit = self.spent() + work
        self.resume(best)
        heat = HEAT * min(1.0, work / (30 * self.sweep_work()))
        while self.spent() < limit:
            sweep(self.problem, self.bench, heat * max((limit - self.spent()) / work - 0.15, 0), limit - self.spent())
            score = settle(self.problem, 2, False)
            self.total["work"] += CALL_WORK // 2
            if score > best.score:
                best = self.note(score)
        return best

    def vary(self, limit: int) -> None:
        """Change the best plan's cells, or some of its UEs, and mend it; until that gives a better one."""
        best = self.leader
        before, serving = self.used(best), best.ues["cell"]
        self.total["efficiency"] = best.efficiency
        own = self.appeal[np.arange(len(serving)), serving]
        for cells in chain(islice(self.neighbours(before), 2 * NEIGHBOURS_TRIED), [before] * 3):
            ues = best.ues.copy()
            drawn = (self.appeal[:, cells & ~before] > own[:, None]).any(axis=1)
            ues["cell"][~cells[serving] | drawn | (self.rng.random(len(ues)) < 3 / len(ues))] = NONE
            restore(self.problem, ues)
            self.problem.cells["open"] = cells
            plan = self.complete()
            if self.served(plan) < self.served(best):
                plan = self.squeeze(self.spent() + 2 * self.sweep_work(), plan)
            if self.served(plan) >= self.served(best):
                plan = self.anneal(plan, 4 * self.sweep_work())
            if plan.score > best.score or self.spent() > limit:
                return
