"""Makes any policy's action keep the floors and the limits."""

from dataclasses import replace

import numpy as np

from remora.action import Action, muted_mask
from remora.models.association.curve import SHANNON, RateCurve
from remora.models.association.finish import finish
from remora.models.association.floors import restore, serve_rest
from remora.models.association.posing import pose, subchannel_labels, to_actions
from remora.models.association.power import SERVED
from remora.models.association.search import LocalSearch, shortlist, usual_work
from remora.report import NONE, Report


def guard(report: Report, action: Action, curve: RateCurve = SHANNON) -> Action:
    """A sound action comes back as it is, to rounding.

    Otherwise its powers move as little as the floors and limits need. A UE that it leaves out, or puts where it
    cannot be served, takes the strongest cell with room. If a search can meet more floors still, that answer wins.
    """
    asked = report.ues.subchannel
    if action.subchannel is not None:
        in_band = (action.subchannel >= 0) & (action.subchannel < report.subchannels)
        asked = np.where((asked == NONE) & in_band, action.subchannel, asked)
    labels = subchannel_labels(report)
    labels = np.append(labels, np.setdiff1d(asked[asked != NONE], labels))
    problem = pose(report, curve, labels)

    plan = problem.ues.copy()
    known = (action.serving >= 0) & (action.serving < len(report.cells))
    cell = np.where(known, action.serving, 0)
    power_w = np.nan_to_num(0.0 if action.power_w is None else action.power_w)
    plan["power_w"] = power_w = np.clip(power_w, 0.0, report.cells.max_power_w[cell])
    plan["cell"] = np.where(known & (asked != NONE), cell, NONE)
    sorter = np.argsort(labels)
    plan["subchannel"] = sorter[np.searchsorted(labels, asked, sorter=sorter)]
    restore(problem, plan)

    # Those without a subchannel try their own cell first.
    work = usual_work(problem)
    own = np.full_like(problem.ranked, NONE)
    own[:, 0] = np.where(known, cell, NONE)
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
    finish(problem, plan)
    safe = to_actions(report, plan[None], labels)[0]
    return replace(safe, muted=safe.muted & (muted_mask(report, action.muted) | report.kept_muted))
