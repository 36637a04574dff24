"""The muting model's share of a search's gain, through HTTP, on held-out drops and with poorer and poorer reports.

    python benchmarks/muting.py [CASE ...] [--drops N] [--jobs N]

Every row of a case is scored on the same drops and fading draws. Each kind of report has a network of its own, so the
map that one fills cannot help another. Figures in brackets are 95% intervals.
"""

import argparse
import tempfile
from typing import Any

import numpy as np
from harness import markdown, remora

from remora.client import Client
from remora.contract import Answer, Assignment
from remora.coverage import attach
from remora.jobs.evaluate.presentation import table
from remora.jobs.evaluate.run import Evaluation, evaluate
from remora.jobs.local_controller import local_controller
from remora.reading import read_report
from remora.simulator.scenario import Scenario, load_scenario
from remora.wire import read_action, write_action

SWEPT_DROPS = 300
POSITION_ERROR_M = 3.0  # Root mean square.

ANGLES, POSITIONS = {"azimuth_deg", "elevation_deg", "antenna_rows"}, {"x_m", "y_m"}
LEFT_OUT = {
    "full": set(),
    "no-angles": ANGLES,
    "loss-alone": ANGLES | POSITIONS,
    "after-sweep": set(),
    "positions-alone": {"path_loss_db", "azimuth_deg", "elevation_deg"},
}
DROPS = {"madrid": 300, "oldtown": 150, "midtown": 40, "dense": 20, "single-antenna": 100}


def scenario_of(case: str) -> Scenario:
    """A bundled one, or `urban` as the simplest emulators have it: single antennas and round robin."""
    if case == "single-antenna":
        urban = load_scenario("urban")
        cells = [cell.model_dump() | {"antennas": 1, "antenna_rows": 1, "max_layers": 1} for cell in urban.cells]
        return urban.changed(cells=cells, radio={"bandwidth_hz": 20e6}, scheduler={"kind": "round-robin"})
    return load_scenario(case)


class Reporting(Client):
    """Reads the `model` of a request as the kind of report to send, and as the network to send it to."""

    rng = np.random.default_rng(0)

    def decide(self, request: Any) -> Answer:
        kind = request["model"]
        sent = request | {"model": None, "network": f"{request['network']}-{kind}"}
        for name in ("ues",) if kind == "positions-alone" else ("ues", "cells"):
            sent[name] = [{key: entry[key] for key in entry.keys() - LEFT_OUT[kind]} for entry in request[name]]
        if kind != "positions-alone":
            return super().decide(sent)
        for ue in sent["ues"]:
            ue.update({axis: ue[axis] + self.rng.normal(0, POSITION_ERROR_M / 2**0.5) for axis in ("x_m", "y_m")})
        # As in the scenario madrid-positions, a RAN that reports no links attaches its UEs itself.
        answer, report = super().decide(sent), read_report(request)
        attached = write_action(report, attach(report, read_action(report, answer).muted))["assignments"]
        return answer.model_copy(update={"assignments": [Assignment(**each) for each in attached]})


def learn_madrid(db: str, jobs: int) -> str:
    sweep = "sweep", "madrid", "--drops", SWEPT_DROPS, "--db", db, "--jobs", jobs
    remora(*sweep, "--network", "madrid-positions-alone", "--patterns", 1, "--draws", 1)
    remora(*sweep, "--network", "madrid-after-sweep")
    run = remora("train", "--network", "madrid-after-sweep", "--task", "muting", "--db", db)
    return f"Training on the sweep: {run.result['verdict']}, {run.cpu_s / 60:.1f} CPU-minutes, {run.peak_mb:.0f} MB.\n"


def measure(case: str, drops: int, jobs: int) -> str:
    kinds = list(LEFT_OUT)[: None if case == "madrid" else 3]
    with tempfile.TemporaryDirectory() as folder:
        db = f"sqlite:///{folder}/rem.db"
        note = learn_madrid(db, jobs) if case == "madrid" else ""
        with local_controller(db, "--commit-wait-ms", "30000") as url, Reporting(url, timeout_s=60) as client:
            settings = Evaluation(drops=drops, models=kinds)
            result = evaluate(scenario_of(case), settings, client=client, network=case, jobs=jobs)
    assert not any(policy["fallbacks"] for policy in result["policies"])
    header, rows = table(result)
    return f"### {case}, {drops} drops\n\n{markdown(header[:-1], [row[:-1] for row in rows])}\n{note}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(DROPS))
    parser.add_argument("--drops", type=int)
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    for name in arguments.cases:
        print(measure(name, arguments.drops or DROPS.get(name, 100), arguments.jobs), flush=True)
