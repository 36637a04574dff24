"""From a report to a decision: ask the model, fall back if it fails, and explore if asked to."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from remora.action import Action, Candidate, Ranking, reordered
from remora.arrays import Ints
from remora.contract import LinkSource, Source, UnmetReason
from remora.coverage import in_reach
from remora.efficiency import bits_per_joule, rates_bps, total_power_w
from remora.models.association.baselines import fallback as association_fallback
from remora.models.cover_sets import rank_with_cover, with_cells_held
from remora.models.model import Model, Unsuited
from remora.models.muting.baselines import fallback as muting_fallback
from remora.models.ordering import canonical
from remora.report import NONE, Report, new_places
from remora.wire import write_action, write_changes

NEAR_BEST = 0.85  # Ours: exploration tries nothing predicted more than 15% below the best.
CANDIDATES_KEPT = 5  # For the log and the dashboard.
PREDICTED = {"association": "energy_efficiency_bits_per_joule", "muting": "edge_throughput_bps"}


@dataclass(frozen=True)
class Decision:
    action: Action
    value: float | None  # The predicted reward. None where a fallback has no prediction.
    source: Source
    model_name: str
    model_version: str
    proposed: Action  # Before the guard.
    candidates: Sequence[Candidate]  # The best few.
    options: tuple[Action, ...]  # What exploration drew from, the model's own choice first. Empty if nothing was drawn.
    propensity: float  # The chance that this report got this action.
    guard_notes: tuple[str, ...]
    warnings: tuple[str, ...]
    link: LinkSource
    model_error: Exception | None = None  # A fault in the model, for the controller's log.


def decide(
    report: Report, model: Model | None, explore: float = 0.0, rng: np.random.Generator | None = None
) -> Decision:
    """With chance `explore`, the action is drawn evenly from the model's other near-best candidates."""
    if model is None:
        return fallback(report, "no model is loaded")
    ordered, orders_back = _ordered(report)
    try:
        ranking = rank_with_cover(lambda posed: _checked(model.rank(posed)), ordered)
    except Exception as error:  # Whatever goes wrong in a model, the RAN needs a safe answer.
        safe = fallback(report, str(error) or type(error).__name__)
        return safe if isinstance(error, Unsuited) else replace(safe, model_error=error)

    best, *others = ranking.candidates
    options = [best, *_near_best(best, others)] if explore else [best]
    chosen, propensity = best, 1.0
    if len(options) > 1:
        rng = rng or np.random.default_rng()
        propensity = 1 - explore
        if rng.random() < explore:
            chosen, propensity = options[rng.integers(1, len(options))], explore / (len(options) - 1)
    kept, explored = ranking.candidates[:CANDIDATES_KEPT], options if len(options) > 1 else []
    distinct = {id(action): action for action in (ranking.proposed, *(each.action for each in (*kept, *explored)))}
    back = dict(zip(distinct, reordered(distinct.values(), *orders_back), strict=True))
    return Decision(
        action=back[id(chosen.action)],
        value=float(chosen.value),
        source="model" if chosen is best else "exploration",
        model_name=model.name,
        model_version=model.version,
        proposed=back[id(ranking.proposed)],
        candidates=[Candidate(back[id(each.action)], float(each.value)) for each in kept],
        options=tuple(back[id(each.action)] for each in explored),
        propensity=propensity,
        guard_notes=ranking.guard_notes,
        warnings=report.warnings + ranking.warnings,
        link="retrained" if model.retrained else _link_source(report),
    )


def _ordered(report: Report) -> tuple[Report, tuple[Ints, Ints]]:
    """The report in its canonical order, and the orders of UEs and cells that lead back."""
    ordered, ue_order, cell_order = canonical(report)
    return ordered, (new_places(ue_order)[:-1], new_places(cell_order)[:-1])


def _link_source(report: Report) -> LinkSource:
    return "stated" if report.link else "fitted" if report.link_fit else "unknown"


def _checked(ranking: Ranking) -> Ranking:
    if not ranking.candidates:
        raise ValueError("the model gave no action")
    for candidate in ranking.candidates:
        power_w = candidate.action.power_w
        if not math.isfinite(candidate.value + (0.0 if power_w is None else sum(power_w.tolist()))):
            raise ValueError("the model gave NaN")
    return ranking


def _near_best(best: Candidate, others: Sequence[Candidate]) -> list[Candidate]:
    served = np.count_nonzero(best.action.assigned)
    as_many_served = [other for other in others if np.count_nonzero(other.action.assigned) >= served]
    least = NEAR_BEST * max(candidate.value for candidate in (best, *as_many_served))
    return [other for other in as_many_served if other.value >= least]


def fallback(report: Report, cause: str) -> Decision:
    """The safe baseline's decision."""
    ordered, orders_back = _ordered(report)
    ordered = with_cells_held(ordered, ordered.cells.muted)
    action = (muting_fallback if report.task == "muting" else association_fallback)(ordered).reordered(*orders_back)
    value = None
    if report.task == "association":
        value = bits_per_joule(rates_bps(report, action), total_power_w(report, action))
    return Decision(
        action=action,
        value=value,
        source="fallback",
        model_name="fallback",
        model_version="1",
        proposed=action,
        candidates=[],
        options=(),
        propensity=1.0,
        guard_notes=(),
        warnings=(*report.warnings, f"a safe baseline answered: {cause}"),
        link=_link_source(report),
    )


def unmet(report: Report, action: Action) -> dict[str, UnmetReason]:
    """Why each UE with no assignment has none."""
    if NONE not in action.serving.tolist():
        return {}
    heard = np.asarray(report.heard.any(axis=1))
    reached = in_reach(report)
    return {
        report.ues.ids[ue]: "no_capacity" if reached[ue] else "out_of_coverage" if heard[ue] else "no_links"
        for ue in np.flatnonzero(~action.assigned)
    }


def write_decision(report: Report, decision: Decision) -> dict[str, Any]:
    """The answer of `/decide`, but for `decision_id` and `logged`."""
    return {
        "task": report.task,
        "source": decision.source,
        "model": {"name": decision.model_name, "version": decision.model_version},
        **write_action(report, decision.action),
        "changes": write_changes(report, decision.action),
        "link": decision.link,
        "predicted": {} if decision.value is None else {PREDICTED[report.task]: decision.value},
        "unmet": [{"ue": ue, "reason": reason} for ue, reason in unmet(report, decision.action).items()],
        "warnings": list(decision.warnings),
    }
