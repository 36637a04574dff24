"""Handovers and on/off switches with walking and driving UEs, against deciding afresh at each step, through HTTP.

    python benchmarks/steady.py [SCENARIO ...] [--runs 6] [--steps 100]

Every arm sees the same UEs make the same moves, on held-out positions. Deciding afresh reports no state and measures
every cell, muted or not. The other arms report their state, and differ in what they know of a muted cell's links.
"""

import argparse
import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np
from harness import markdown

from remora.client import Client
from remora.jobs.evaluate.summary import Bootstrap
from remora.jobs.local_controller import local_controller
from remora.simulator.ran import run
from remora.simulator.scenario import Scenario, load_scenario

SCENARIOS = ["madrid", "hetnet", "hetnet-large"]
ARMS = ["measured", "from a surveyed map", "from an empty map"]
SURVEYED_POINTS = 2_000


def run_arm(client: Client, scenario: Scenario, arm: str, seed: int, steps: int) -> dict[str, Any]:
    network = f"{scenario.name}, {arm}, {seed}"
    if arm == "from a surveyed map":  # The same cells, with other positions.
        survey = scenario.changed(ues={"count": SURVEYED_POINTS})
        client.decide(survey.drop(seed, "train" if scenario.has_fixed_layout else "test").request(network=network))
    scenario = scenario.changed(reports={"hears_muted": arm == "measured"})
    mode = "stateless" if arm == "afresh" else "moving"
    return run(scenario, client, steps, network=network, seed=seed, split="test", mode=mode)


def change(steady: list[dict[str, Any]], afresh: list[dict[str, Any]], figure: str) -> str:
    if figure not in steady[0]:
        return ""
    now, before = (np.array([summary[figure] for summary in arm]) for arm in (steady, afresh))
    interval = Bootstrap(len(now)).ratio(now - before, before)
    if interval is None or interval["low"] is None:
        return f"{before.mean():.4g} to {now.mean():.4g}"
    form = "+.0%" if before.dtype.kind == "i" else "+.1%"
    return "{} ({} to {})".format(*(format(interval[part], form) for part in ("mean", "low", "high")))


def rows(client: Client, scenario: Scenario, runs: int, steps: int) -> Iterator[list[str]]:
    afresh = [run_arm(client, scenario, "afresh", seed, steps) for seed in range(runs)]
    for arm in ARMS:
        steady = [run_arm(client, scenario, arm, seed, steps) for seed in range(runs)]
        figures = (change(steady, afresh, figure) for figure in ("handovers", "switches", "reward", "floors_met"))
        yield [f"`{scenario.name}`", arm, *figures]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", default=SCENARIOS)
    parser.add_argument("--runs", type=int, default=6)
    parser.add_argument("--steps", type=int, default=100)
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        local_controller(f"sqlite:///{folder}/rem.db", "--commit-wait-ms", "30000") as url,
        Client(url, timeout_s=60) as client,
    ):
        scenarios = [load_scenario(name) for name in arguments.scenarios]
        table = [row for scenario in scenarios for row in rows(client, scenario, arguments.runs, arguments.steps)]
    print(markdown(["Scenario", "Muted cells' links", "Handovers", "On/off switches", "Reward", "Floors met"], table))
