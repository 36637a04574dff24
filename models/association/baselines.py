"""Policies without a network: the fallback, and those that the model is compared with."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from remora.action import Action, Policy
from remora.models.association.curve import RateCurve
from remora.models.association.finish import finish
from remora.models.association.floors import restore
from remora.models.association.guard import guard, mended
from remora.models.association.posing import to_actions
from remora.models.association.power import settle
from remora.models.association.refine import ROUNDS, Shortlist
from remora.report import NONE, Report

RULE_SHARE = 0.5  # Ours: of each UE's water level, in place of the actor's slack.


def _strongest(report: Report) -> Action:
    """Each UE on the cell that it receives best, with an even share of its power. Nothing is muted or checked."""
    received_dbm = np.where(report.usable, report.cells.max_power_dbm - report.path_loss_db, -np.inf)
    serving = np.where(report.usable.any(axis=1), received_dbm.argmax(axis=1), NONE)
    load = np.bincount(serving + 1, minlength=len(report.cells) + 1)[1:]
    power_w = (report.cells.max_power_w / np.maximum(load, 1))[serving]
    return Action(report.kept_muted, serving, report.ues.subchannel, power_w)


def _water_filled(report: Report, action: Action) -> Action:
    """The guard's association for this action with the best powers, and its idle cells off."""
    problem, plan, labels = mended(report, action, RateCurve.of(report))
    restore(problem, plan)
    settle(problem, ROUNDS, True)
    plan = problem.ues.copy()
    finish(problem, plan)
    return to_actions(report, plan[None], labels)[0]


def fallback(report: Report) -> Action:
    """Each UE stays on its cell if that can still serve it, else takes the strongest that can; water-filled power."""
    strongest, present = _strongest(report), report.ues.serving
    stays = (present != NONE) & report.usable[np.arange(len(present)), present]
    return _water_filled(report, replace(strongest, serving=np.where(stays, present, strongest.serving)))


class StrongestCell:
    """What a RAN does by itself: the strongest cell with room, power spread evenly, and every cell on."""

    def propose(self, report: Report) -> Action:
        return guard(report, _strongest(report))


class WaterFilling:
    """The strongest cell with room, the best powers for that association, and idle cells off."""

    def propose(self, report: Report) -> Action:
        return _water_filled(report, _strongest(report))


class Rule:
    """The model's search and guard without its networks: a fixed slack, and the search's own scores."""

    def propose(self, report: Report) -> Action:
        shortlist = Shortlist.of(report, RateCurve.of(report))
        return shortlist.ranking(np.full(shortlist.plans.shape, RULE_SHARE), shortlist.scores).candidates[0].action


POLICIES: dict[str, Callable[[], Policy]] = {"strongest": StrongestCell, "water-filling": WaterFilling, "rule": Rule}
