"""The demo's RAN: both tasks in step, on drops that no model trained on."""

import time
from collections.abc import Callable
from typing import Any

from remora.client import Client
from remora.simulator.ran import Tally, closed_loop
from remora.simulator.scenario import load_scenario

NETWORKS = {"demo-madrid": "madrid", "demo-hetnet": "hetnet"}


def play(client: Client, steps: int, interval_s: float, progress: Callable[[float], None]) -> list[dict[str, Any]]:
    """Each task's summary against its baseline."""
    scenarios = {network: load_scenario(name) for network, name in NETWORKS.items()}
    tallies = [Tally(scenario) for scenario in scenarios.values()]
    loops = [closed_loop(each, client, network=name, split="test", mode="drops") for name, each in scenarios.items()]
    for done in range(1, steps + 1):
        started_s = time.monotonic()
        for tally, loop in zip(tallies, loops, strict=True):
            tally.add(next(loop))
        progress(done / steps)
        time.sleep(max(0.0, started_s + interval_s - time.monotonic()))
    return [tally.summary() for tally in tallies]
