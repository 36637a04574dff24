"""The REM paper's learning phase: try every pattern on each drop, and store what was measured."""

import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import orjson

from remora.action import Action, Outcome
from remora.coverage import attach
from remora.jobs.parallel import parallel_map
from remora.kmeans import kmeans_state
from remora.rem_store.rem import Rem
from remora.rem_store.rows import Row, sweep_row
from remora.report import Report
from remora.simulator.drop import Drop
from remora.simulator.own_rules import strongest_cell
from remora.simulator.scenario import Scenario

STORE_EVERY_S = 1.0  # The most work that an interruption loses.


@dataclass(frozen=True)
class Sweep:
    drops: int = 150  # Hoffmann and Kryszkiewicz's.
    draws: int = 4  # Of fading, for each pattern.
    patterns: int = 64  # With more patterns than this, a drop tries all cells on and a random sample.
    seed: int = 0  # The first drop's.


def actions_to_try(drop: Drop, most: int) -> list[Action]:
    """Muting: the patterns, all on first. Association has too many actions, so it walks the RAN's own rule's powers."""
    if drop.scenario.task == "association":
        return strongest_cell(drop)
    can_mute = drop.report.cells.can_mute
    free = int(can_mute.sum())
    if 2**free <= most:
        chosen = (np.arange(2**free)[:, None] >> np.arange(free)) & 1
    else:
        rng, sample = np.random.default_rng(drop.key), {(False,) * free: None}
        while len(sample) < most:
            sample[tuple(rng.random(free) < rng.random())] = None
        chosen = np.array(list(sample))
    muted = np.zeros((len(chosen), len(can_mute)), dtype=bool)
    muted[:, can_mute] = chosen
    return [drop.apply(attach(drop.report, pattern)) for pattern in muted]


def _sweep_drop(scenario: Scenario, network: str, settings: Sweep, keyed: tuple[str, int]) -> tuple[Row, Report, int]:
    key, seed = keyed
    drop, outcomes = scenario.drop(seed, "train"), []
    for action in actions_to_try(drop, settings.patterns):
        measurement = drop.measure(action, settings.draws)
        outcomes.append(Outcome(action, measurement, drop.reward(measurement)))
    row = sweep_row(network, key, drop.request(network=network), drop.report, outcomes, kmeans_state(drop.report))
    return row, drop.report, len(outcomes)


def _fingerprint(scenario: Scenario, settings: Sweep) -> str:
    """Changes with anything that changes a drop's measurements, a site that was traced again included."""
    physics = scenario.model_dump(exclude={"name": True, "description": True, "motion": True, "channel": {"site"}})
    told = [physics, scenario.drop(0, "train").request(), settings.draws, settings.patterns]
    return hashlib.sha256(orjson.dumps(told)).hexdigest()[:16]


def sweep(
    scenario: Scenario,
    rem: Rem,
    network: str,
    settings: Sweep,
    *,
    jobs: int = 0,
    ray: bool = False,
    progress: Callable[[float], None] = lambda share_done: None,
) -> dict[str, object]:
    """Sweep the training drops that the REM does not have yet. A sweep always measures links, for the map."""
    scenario = scenario.changed(reports={"links": True})
    stored, fingerprint = rem.log.sweep_keys(network, scenario.task), _fingerprint(scenario, settings)
    wanted = ((f"sweep-{fingerprint}-{seed}", seed) for seed in range(settings.seed, settings.seed + settings.drops))
    missing = [keyed for keyed in wanted if keyed[0] not in stored]
    rows: list[Row] = []
    outcomes, stored_at_s = 0, time.monotonic()
    results = parallel_map(partial(_sweep_drop, scenario, network, settings), missing, jobs, ray)
    for done, (row, report, tried) in enumerate(results, 1):
        rem.map.visit(network, report).complete()
        rows.append(row)
        outcomes += tried
        if done == len(missing) or time.monotonic() > stored_at_s + STORE_EVERY_S:
            rem.sync()  # The map goes first: a drop that the log has is never swept again.
            rem.log.write(rows)
            rows, stored_at_s = [], time.monotonic()
        progress(done / len(missing))
    counts = {"drops_added": len(missing), "drops_already_there": settings.drops - len(missing), "outcomes": outcomes}
    return {"scenario": scenario.name, "network": network, "task": scenario.task, **counts}
