"""Makes any policy's action keep the floors and the limits."""

from dataclasses import replace
from functools import partial

import numpy as np

from remora.action import Action, muted_mask
from remora.arrays import Floats, Ints
from remora.models.association.caution import solve_with_caution
from remora.models.association.curve import RateCurve
from remora.models.association.finish import finish
from remora.models.association.floors import restore, serve_rest
from remora.models.association.posing import subchannel_labels, to_actions
from remora.models.association.power import SERVED
from remora.models.association.problem import Array, Problem
from remora.models.association.search import LocalSearch, shortlist, usual_work
from remora.report import NONE, Report


def guard(report: Report, action: Action, curve: RateCurve | None = None) -> Action:
    """A sound action comes back as it is, to rounding. The default `curve` is that of the report's link.

    Otherwise its powers move as little as the floors and limits need. A UE that it leaves out, or puts where it
    cannot be served, takes the strongest cell with room. If a search can meet more floors still, that answer wins.
    """
    problem, plan, labels = mended(report, action, curve or RateCurve.of(report))
    finish(problem, plan)
    left_on = ~(muted_mask(report, action.muted) | report.kept_muted)
    return to_actions(replace(report, wake=report.wake | left_on), plan[None], labels)[0]


def mended(report: Report, action: Action, curve: RateCurve) -> tuple[Problem, Array, Ints]:
    """The problem, the plan nearest to the action that serves the most UEs, and the subchannels' labels."""
    asked = report.ues.subchannel
    if action.subchannel is not None:
        in_band = (action.subchannel >= 0) & (action.subchannel < report.subchannels)
        asked = np.where((asked == NONE) & in_band, action.subchannel, asked)
    labels = subchannel_labels(report)
    labels = np.append(labels, np.setdiff1d(asked[asked != NONE], labels))
    sorter = np.argsort(labels)
    subchannel = np.where(asked == NONE, NONE, sorter[np.searchsorted(labels, asked, sorter=sorter)])
    cell = np.where((action.serving >= 0) & (action.serving < len(report.cells)), action.serving, NONE)
    power_w = np.nan_to_num(0.0 if action.power_w is None else action.power_w)
    power_w = np.clip(power_w, 0.0, report.cells.max_power_w[cell.clip(0)])
    solved = solve_with_caution(report, curve, labels, partial(_mend, cell, subchannel, power_w))
    return solved.problem, solved.plans[0], labels


def _mend(cell: Ints, subchannel: Ints, power_w: Floats, problem: Problem) -> tuple[Array, Floats]:
    """One plan, scored by the UEs that it serves."""
    plan = problem.ues.copy()
    plan["cell"], plan["subchannel"], plan["power_w"] = np.where(subchannel == NONE, NONE, cell), subchannel, power_w
    restore(problem, plan)

    # Those without a subchannel try their own cell first.
    work = usual_work(problem)
    own = np.full_like(problem.ranked, NONE)
    own[:, 0] = cell
    serve_rest(problem._replace(ranked=own), work)
    problem.ues["power_w"] = power_w
    serve_rest(problem, work // 8)
    plan, search = problem.ues.copy(), LocalSearch(problem)
    if (served := problem.total["served"][0]) < search.reachable:
        # First by moving a few UEs, and only then by starting again.
        squeezed = search.squeeze(search.spent() + work // 4, search.complete())
        if search.served(squeezed) > served:
            plan, served = squeezed.ues, search.served(squeezed)
    if served < search.reachable:
        plans, scores = shortlist(problem, 1, work // 2)
        plan = plans[0] if round(scores[0] / SERVED) > served else plan
    return plan[None], np.array([SERVED * np.count_nonzero(plan["cell"] != NONE)])
