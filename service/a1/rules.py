"""Policies as limits on a report, and whether an action kept them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from remora.action import Action
from remora.arrays import Bools, Floats
from remora.coverage import in_reach
from remora.report import NONE, Report
from remora.service.a1.shapes import Reason, SteeringPolicy, TargetPolicy

BITS_PER_KBIT = 1e3
RATE_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Rule:
    """The part of one policy that can be enforced."""

    type_id: str
    policy_id: str
    ue_id: str | None = None  # In lower case. None: the policy binds nobody.
    shall: tuple[int, ...] = ()  # NR cell identities.
    forbid: tuple[int, ...] = ()
    target_bps: float = 0.0
    lacking: Reason | None = None  # Why the policy is never enforced in full, whatever the network.

    @classmethod
    def of(cls, type_id: str, policy_id: str, policy: SteeringPolicy | TargetPolicy) -> Self:
        ue_id = policy.scope.ueId
        if ue_id is None or len(policy.scope.model_dump(exclude_none=True)) > 1:  # Reports know no slices or flows.
            return cls(type_id, policy_id, lacking="SCOPE_NOT_APPLICABLE")
        cells: dict[str, list[int]] = {"SHALL": [], "FORBID": []}
        target_bps, whole = 0.0, True
        if isinstance(policy, TargetPolicy):
            target_bps = (policy.ueLevelObjectives.dlThroughput or 0.0) * BITS_PER_KBIT
            whole = list(policy.ueLevelObjectives.model_dump(exclude_none=True)) == ["dlThroughput"]
        else:
            for resource in policy.tspResources:
                for cell in resource.cellIdList:
                    if resource.preference in cells and resource.primary and cell.cId.ncI is not None:
                        cells[resource.preference].append(cell.cId.ncI)
                    else:
                        whole = False
        lacking: Reason | None = None if whole else "STATEMENT_NOT_APPLICABLE"
        return cls(type_id, policy_id, ue_id.lower(), (*cells["SHALL"],), (*cells["FORBID"],), target_bps, lacking)


Binding = tuple[int, Rule]  # A UE's place in the report, and a rule on it.


def _named(report: Report, ncis: tuple[int, ...]) -> Bools:
    return np.array([nci in ncis for nci in report.cells.nci.tolist()])


def restrict(report: Report, bindings: Iterable[Binding], forbid_only: Iterable[int] = ()) -> Report:
    """FORBID always holds. A SHALL or a target gives way where it would cut its UE off, as for the UEs named."""
    allowed, min_rate_bps = report.allowed.copy(), report.ues.min_rate_bps.copy()
    shall, spared = np.ones_like(allowed), set(forbid_only)
    for ue, rule in bindings:
        allowed[ue] &= ~_named(report, rule.forbid)
        if ue not in spared:
            min_rate_bps[ue] = max(min_rate_bps[ue], rule.target_bps)
            if rule.shall:
                shall[ue] &= _named(report, rule.shall)
    strict = replace(report, allowed=allowed & shall)
    reached = in_reach(strict)
    allowed[reached] &= shall[reached]
    return replace(report, allowed=allowed, ues=replace(report.ues, min_rate_bps=min_rate_bps))


def stranded(action: Action, bindings: Iterable[Binding]) -> list[int]:
    """The UEs with no assignment, for which a SHALL or a target may be the cause."""
    return [ue for ue, rule in bindings if action.serving[ue] == NONE and (rule.shall or rule.target_bps)]


def breach(
    report: Report, action: Action, binding: Binding, rates_bps: Callable[[], Floats]
) -> tuple[Reason, str] | None:
    """Why the action does not keep the rule, if it does not. It reads the action, and trusts no guard."""
    ue, rule = binding
    cell, known = action.serving[ue], set(report.cells.nci.tolist())
    nci = None if cell == NONE else int(report.cells.nci[cell])
    if rule.shall and known.isdisjoint(rule.shall):
        return "STATEMENT_NOT_APPLICABLE", "no cell has an `nci` that its SHALL names"
    if nci == NONE and not known.issuperset(rule.forbid):
        return "STATEMENT_NOT_APPLICABLE", "the serving cell has no `nci`, so it may be a forbidden one"
    if nci in rule.forbid or (rule.shall and nci not in rule.shall):
        return "OTHER_REASON", "no cell that it allows can serve the UE"
    if rule.target_bps and not rates_bps()[ue] >= rule.target_bps * (1 - RATE_TOLERANCE):
        return "OTHER_REASON", "the UE is not predicted to reach its target"
    return None
