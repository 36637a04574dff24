"""The policies in force: the database's, held in memory so that no decision waits for them."""

import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from remora.arrays import Floats
from remora.efficiency import rates_bps
from remora.errors import BadInput
from remora.limits import MAX_UES
from remora.models.decide import Decision
from remora.models.model import Model
from remora.rem_store.errors import NotFound
from remora.rem_store.policies import Policies, StoredPolicy
from remora.report import Report
from remora.service.a1.rules import Binding, Rule, breach, restrict, stranded
from remora.service.a1.shapes import SHAPES, Reason, SteeringPolicy, TargetPolicy

MAX_POLICIES = 2 * MAX_UES  # One of each type for every UE of the largest request.

Key = tuple[str, str]  # The type's id and the policy's.


def _status(reason: Reason | None) -> dict[str, str]:
    return {"enforceStatus": "NOT_ENFORCED", "enforceReason": reason} if reason else {"enforceStatus": "ENFORCED"}


class PolicyBook:
    """`decide` uses only memory. Every other method waits for the database."""

    def __init__(self, stored: Policies) -> None:
        self._stored = stored
        self._lock = threading.Lock()
        self._rules: dict[Key, tuple[dict[str, Any], Rule]] = {}  # With the body that each came from.
        self._by_ue: dict[str | None, list[Rule]] = {}  # Replaced whole, never changed.
        self._outcomes: dict[Rule, Reason | None] = {}  # Of the latest decisions; not stored yet.
        self.loaded = False

    def decide(
        self, report: Report, choose: Callable[[Report], Decision], model: Model | None
    ) -> tuple[Report, Decision, list[str]]:
        """The report as the policies restrict it, the decision on it, and a warning for each policy not kept."""
        by_ue = self._by_ue
        names = report.ues.ran_ids if by_ue else []
        bindings: list[Binding] = [(ue, rule) for ue, name in enumerate(names) for rule in by_ue.get(name.lower(), ())]
        if not bindings:
            return report, choose(report), []
        seen = restrict(report, bindings)
        decision = choose(seen)
        if left_out := stranded(decision.action, bindings):
            seen = restrict(report, bindings, forbid_only=left_out)
            decision = choose(seen)

        @cache
        def predicted_bps() -> Floats:
            if model is not None and decision.source != "fallback":
                return model.predict(seen, decision.action)
            return rates_bps(seen, decision.action) if seen.task == "association" else np.full(len(seen.ues), np.nan)

        warnings = []
        for ue, rule in bindings:
            reason, cause = breach(seen, decision.action, (ue, rule), predicted_bps) or (None, "")
            self._outcomes[rule] = reason
            if reason:
                warnings.append(f"policy {rule.policy_id!r} is not enforced for UE {report.ues.ids[ue]!r}: {cause}")
        return seen, decision, warnings

    def refresh(self) -> None:
        """Pick up what other replicas put or deleted, and store the statuses that changed here."""
        with self._lock:
            policies = [policy for policy in self._stored.all() if policy.type_id in SHAPES]
            self._index({(policy.type_id, policy.id): (policy.body, self._rule(policy)) for policy in policies})
            self.loaded = True
            for policy in policies:
                self._settle(policy)
            for gone in set(self._outcomes) - {rule for _, rule in self._rules.values()}:
                del self._outcomes[gone]

    def put(self, type_id: str, policy_id: str, policy: SteeringPolicy | TargetPolicy) -> bool:
        """Whether the policy is new."""
        body, rule = policy.model_dump(exclude_unset=True), Rule.of(type_id, policy_id, policy)
        with self._lock:
            if len(self._rules) >= MAX_POLICIES and (type_id, policy_id) not in self._rules:
                raise BadInput((), f"the controller holds at most {MAX_POLICIES:,} policies: delete some")
            created = self._stored.put(type_id, policy_id, body)
            self._index(self._rules | {(type_id, policy_id): (body, rule)})
        return created

    def get(self, type_id: str, policy_id: str) -> StoredPolicy:
        if (policy := self._stored.get(type_id, policy_id)) is None:
            raise NotFound(f"there is no policy {policy_id!r} of type {type_id}")
        return policy

    def ids(self, type_id: str) -> list[str]:
        return [policy.id for policy in self._stored.all() if policy.type_id == type_id]

    def delete(self, type_id: str, policy_id: str) -> None:
        with self._lock:
            self.get(type_id, policy_id)
            self._stored.delete(type_id, policy_id)
            self._index({key: held for key, held in self._rules.items() if key != (type_id, policy_id)})

    def status(self, type_id: str, policy_id: str) -> dict[str, str]:
        with self._lock:
            return self._settle(self.get(type_id, policy_id))

    def _rule(self, policy: StoredPolicy) -> Rule:
        held = self._rules.get((policy.type_id, policy.id))
        if held and held[0] == policy.body:
            return held[1]
        return Rule.of(policy.type_id, policy.id, SHAPES[policy.type_id].model_validate(policy.body))

    def _index(self, rules: dict[Key, tuple[dict[str, Any], Rule]]) -> None:
        by_ue: dict[str | None, list[Rule]] = {}
        for _, rule in rules.values():
            by_ue.setdefault(rule.ue_id, []).append(rule)
        self._rules, self._by_ue = rules, by_ue

    def _settle(self, policy: StoredPolicy) -> dict[str, str]:
        """A policy is enforced until a decision fails to keep it, and again from the next one that does."""
        rule, status = self._rule(policy), policy.status or _status(None)
        if rule in self._outcomes and (latest := _status(self._outcomes.pop(rule))) != status:
            self._stored.set_status(policy.type_id, policy.id, status := latest)
        return _status(rule.lacking) if rule.lacking else status
