"""A decision read back. The blobs are unpacked only as far as they are used."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from pydantic_core import from_json

from remora.action import Action, Candidate, Experience, Outcome
from remora.contract import Task
from remora.rem_store.packing import unpack_action, unpack_outcomes, unpack_record, unpack_report
from remora.report import Report

SWEEP = "sweep"


def same_action(one: Action, other: Action) -> bool:
    """Equal but for the rounding of powers on their way through a RAN."""
    if not (np.array_equal(one.muted, other.muted) and np.array_equal(one.serving, other.serving)):
        return False
    if one.subchannel is None or one.power_w is None or other.subchannel is None or other.power_w is None:
        return True
    same_subchannels = (one.subchannel == other.subchannel)[one.assigned].all()
    return bool(same_subchannels) and np.allclose(one.power_w, other.power_w, rtol=1e-6, atol=0)


@dataclass(frozen=True)
class Stored:
    """A row of `schema.decisions`."""

    seq: int
    id: str
    network: str
    task: Task
    request_id: str | None
    created_at_s: float
    source: str
    model_name: str | None
    model_version: str | None
    propensity: float | None
    latency_ms: float | None
    cells: int
    ues: int
    muted_cells: int | None
    unmet_ues: int | None
    predicted_reward: float | None
    feedback_at_s: float | None
    reward: float | None
    baseline_reward: float | None
    power_w: float | None
    mean_throughput_bps: float | None
    outcomes: bytes | None = field(repr=False)
    record: bytes = field(repr=False)

    @cached_property
    def _parts(self) -> tuple[bytes, bytes, dict[str, Any]]:
        return unpack_record(self.record)

    @property
    def request_json(self) -> bytes:
        return self._parts[0]

    @property
    def answer_json(self) -> bytes:
        return self._parts[1]

    @cached_property
    def request(self) -> dict[str, Any]:
        """As it came, so a link may be NaN or infinite."""
        return from_json(self.request_json)

    @cached_property
    def answer(self) -> dict[str, Any] | None:
        """None for a sweep's drop, which has none of the actions below either."""
        return from_json(self.answer_json)

    @property
    def kmeans_state(self) -> dict[str, Any] | None:
        return self._parts[2]["kmeans_state"]

    @property
    def guard_notes(self) -> list[str]:
        return self._parts[2].get("guard_notes", [])

    @cached_property
    def report(self) -> Report:
        """As the model saw it."""
        return unpack_report(self.request_json, self._parts[2])

    @cached_property
    def action(self) -> Action:
        """The one in the answer."""
        return unpack_action(self._parts[2]["action"])

    @property
    def proposed(self) -> Action:
        return unpack_action(self._parts[2]["proposed"] or self._parts[2]["action"])

    @property
    def candidates(self) -> list[Candidate]:
        return [Candidate(unpack_action(action), value) for action, value in self._parts[2].get("candidates", [])]

    @property
    def options(self) -> tuple[Action, ...]:
        return tuple(map(unpack_action, self._parts[2].get("options", [])))

    @property
    def applied(self) -> Action | None:
        """None until feedback."""
        return None if self.outcomes is None or self.source == SWEEP else unpack_outcomes(self.outcomes)[0].action

    @cached_property
    def outcome(self) -> Outcome | None:
        """The applied action and what was measured. None until feedback."""
        if self.outcomes is None or self.source == SWEEP:
            return None
        (outcome,) = unpack_outcomes(self.outcomes)
        followed = same_action(outcome.action, self.action)
        return replace(outcome, propensity=self.propensity if followed else None, options=self.options)

    @cached_property
    def experience(self) -> Experience:
        """With no outcomes until feedback."""
        if self.outcomes is not None and self.source == SWEEP:
            return Experience(self.report, unpack_outcomes(self.outcomes))
        return Experience(self.report, [self.outcome] if self.outcome else [])
