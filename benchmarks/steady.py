"""Handovers and on/off switches with walking and driving UEs, against deciding afresh at each step, through HTTP.

    python benchmarks/steady.py [SCENARIO ...] [--runs 10] [--steps 60]

Both arms see the same UEs make the same moves, on held-out positions. The steady arm reports its present state, and
its muted cells are not measured. The afresh arm reports no state and measures every cell, muted or not, so it never
has to wake a cell to look. Each run starts with an empty map.
"""

import argparse
import tempfile

import numpy as np

from remora.client import Client
from remora.jobs.evaluate.summary import Bootstrap
from remora.jobs.local_controller import local_controller
from remora.simulator.ran import run
from remora.simulator.scenario import load_scenario

SCENARIOS = ["hetnet", "hetnet-large", "madrid", "urban"]


def compare(client: Client, name: str, runs: int, steps: int) -> str:
    scenario, bootstrap = load_scenario(name), Bootstrap(runs)
    steady, afresh = (
        [
            run(scenario, client, steps, network=f"{name}-{mode}-{seed}", seed=seed, split="test", mode=mode)
            for seed in range(runs)
        ]
        for mode in ("moving", "stateless")
    )
    entries = [name]
    for figure in ("handovers", "switches", "reward", "floors_met"):
        if figure not in steady[0]:
            entries.append("")
            continue
        now, before = (np.array([summary[figure] for summary in arm]) for arm in (steady, afresh))
        change = bootstrap.ratio(now - before, before)
        counts = f"{before.sum()} → {now.sum()}, " if before.dtype.kind == "i" else ""
        bounds = " ({low:+.1%} to {high:+.1%})".format_map(change) if change and change["low"] is not None else ""
        entries.append(f"{counts}{change['mean']:+.1%}{bounds}" if change else counts)
    return f"| {' | '.join(entries)} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", default=SCENARIOS)
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--steps", type=int, default=60)
    arguments = parser.parse_args()
    print("| Scenario | Handovers | On/off switches | Reward | Floors met |\n|---|---|---|---|---|")
    with (
        tempfile.TemporaryDirectory() as folder,
        local_controller(f"sqlite:///{folder}/rem.db") as url,
        Client(url, timeout_s=60) as client,
    ):
        for name in arguments.scenarios:
            print(compare(client, name, arguments.runs, arguments.steps), flush=True)
