"""The RAN process: report, apply the answer, measure, send feedback. It meets the controller only over HTTP."""

import logging
import threading
import time
import uuid
from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import count, islice
from typing import Any, Literal

import numpy as np

from remora.action import Action, Measurement
from remora.client import Client, Refused, Unreachable
from remora.contract import Answer
from remora.simulator.drop import Drop
from remora.simulator.own_rules import baseline, floors_met, held, with_refusals
from remora.simulator.scenario import Scenario
from remora.simulator.terrain import Split
from remora.simulator.world import World
from remora.wire import read_action, write_action, write_measurement

# UEs move and the RAN reports its state; they move and it does not; or each step is a new drop.
Mode = Literal["moving", "stateless", "drops"]

DRAWS = 4  # Fading draws in one step's measurement.
FEEDBACK_KEPT = 1_000  # Held back while the controller or its database is away.
UNITS = {"association": "bit/J", "muting": "bit/s"}
BASELINES = {"association": "strongest cell", "muting": "all cells on"}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Step:
    drop: Drop
    answer: Answer | None  # None while the controller is away.
    applied: Action
    measurement: Measurement
    baseline: Measurement
    feedback_sent: int  # In this step, with any that was held back.


def closed_loop(
    scenario: Scenario,
    client: Client,
    *,
    network: str | None = None,
    model: str | None = None,
    seed: int = 0,
    split: Split = "train",
    mode: Mode = "moving",
) -> Iterator[Step]:
    """Step after step, without end. While the controller is away, the RAN holds its last action and carries on."""
    world, run_id, waiting = World(scenario, seed, split), uuid.uuid4().hex[:12], deque[Any](maxlen=FEEDBACK_KEPT)
    drop, was_away = world.drop, False
    for step in count():
        if mode == "drops":
            drop = scenario.drop(seed + step, split)
        request = drop.request(network=network or scenario.name, request_id=f"{run_id}-{step}", model=model)
        try:
            answer = client.decide(request)
            wanted = read_action(drop.report, answer)
        except Unreachable as error:
            answer, wanted = None, held(drop)
            if not was_away:
                log.warning("Keeping the last action: %s", error)
        was_away = answer is None
        applied = drop.apply(wanted if was_away else with_refusals(drop, wanted))
        measurement, own = drop.measure(applied, DRAWS), drop.measure(baseline(drop), DRAWS)
        if answer and answer.logged:
            feedback = {"decision_id": answer.decision_id, "baseline_reward": drop.reward(own)}
            if _differ(applied, wanted):
                feedback["applied"] = write_action(drop.report, applied)
            waiting.append(feedback | write_measurement(drop.report, measurement))
        yield Step(drop, answer, applied, measurement, own, _send(client, waiting) if answer and answer.logged else 0)
        if mode != "drops":
            drop = world.advance(applied if mode == "moving" else None)


def _differ(applied: Action, wanted: Action) -> bool:
    return not all(np.array_equal(vars(applied)[part], values) for part, values in vars(wanted).items())


def _send(client: Client, waiting: deque[Any]) -> int:
    sent = 0
    while waiting:
        try:
            client.feedback(waiting[0])
            sent += 1
        except Unreachable:
            break
        except Refused as error:
            if error.status != 404:  # A decision that the REM no longer has is no reason to stop the RAN.
                raise
        waiting.popleft()
    return sent


@dataclass
class Tally:
    """The sums of a run, in constant memory."""

    scenario: Scenario
    sums: Counter[str] = field(default_factory=Counter)
    sources: Counter[str] = field(default_factory=Counter)
    _muted: np.ndarray | None = None
    _serving: dict[str, int] = field(default_factory=dict)

    def add(self, step: Step) -> None:
        drop, applied = step.drop, step.applied
        serving = {ue: cell for ue, cell in zip(drop.ue_ids, applied.serving.tolist(), strict=True) if cell >= 0}
        sums: dict[str, Any] = {"steps": 1, "ues": len(drop.ue_ids), "feedback_sent": step.feedback_sent}
        sums["handovers"] = sum(self._serving.get(ue, cell) != cell for ue, cell in serving.items())
        if self._serving.keys() & serving.keys():
            sums["switches"] = int(np.count_nonzero(self._muted != applied.muted))
        for prefix, measurement in (("", step.measurement), ("baseline_", step.baseline)):
            sums[f"{prefix}reward"] = drop.reward(measurement)
            sums[f"{prefix}throughput_bps"] = float(measurement.throughput_bps.sum())
            sums[f"{prefix}floors_met"] = floors_met(drop, measurement.throughput_bps)
        self.sums.update(sums)
        self.sources[step.answer.source if step.answer else "held"] += 1
        self._muted, self._serving = applied.muted, serving

    def summary(self) -> dict[str, Any]:
        sums, task = self.sums, self.scenario.task

        def ratio(name: str, to: str, less: float = 0.0) -> float | None:
            return sums[name] / sums[to] - less if sums[to] else None

        result = {"scenario": self.scenario.name, "task": task, "steps": sums["steps"], "unit": UNITS[task]}
        result |= {"reward": ratio("reward", "steps"), "baseline": BASELINES[task]}
        result |= {"baseline_reward": ratio("baseline_reward", "steps"), "gain": ratio("reward", "baseline_reward", 1)}
        result["mean_throughput_change"] = ratio("throughput_bps", "baseline_throughput_bps", 1)
        if task == "association":
            result |= {name: ratio(name, "ues") for name in ("floors_met", "baseline_floors_met")}
        counts = {name: sums[name] for name in ("handovers", "switches", "feedback_sent")}
        return result | counts | {"sources": dict(self.sources)}


def run(
    scenario: Scenario,
    client: Client,
    steps: int | None,
    *,
    interval_s: float = 0.0,
    progress: Callable[[float], None] = lambda share_done: None,
    stop: threading.Event | None = None,
    **loop: Any,
) -> dict[str, Any]:
    """Run `closed_loop(**loop)` for so many steps, or until `stop` is set, and sum it up against the baseline."""
    tally, stop, started_s = Tally(scenario), stop or threading.Event(), time.monotonic()
    for done, step in enumerate(islice(closed_loop(scenario, client, **loop), steps), 1):
        tally.add(step)
        if steps:
            progress(done / steps)
        if done == steps or stop.wait(started_s + interval_s - time.monotonic()):
            break
        started_s = time.monotonic()
    return tally.summary()
