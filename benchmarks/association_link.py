"""Association on RANs whose link is not stated, as each RAN measures it: at first, and after 50 feedbacks.

    python benchmarks/association_link.py [RAN ...] [--drops 300] [--cache FOLDER]

Every RAN is `hetnet-mcs` with another modulation table. Answers and feedback go through HTTP. The feedback is from
training drops and the scores from held-out ones. Brute force and the strongest cell both know the table.
"""

import argparse
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from itertools import islice

import joblib
import numpy as np
from harness import markdown

from remora.action import Action
from remora.arrays import Floats
from remora.client import Client
from remora.jobs.local_controller import local_controller
from remora.link_model import Link
from remora.models.association.reference import brute_force, table_of
from remora.radio import to_db
from remora.simulator.drop import Drop
from remora.simulator.ofdma import bits_per_hz
from remora.simulator.own_rules import baseline, floors_met
from remora.simulator.ran import closed_loop
from remora.simulator.scenario import Scenario, load_scenario
from remora.wire import read_action

FEEDBACKS = 50
FITTING_S = 2.0  # The controller fits in the background.

# Rates in bit/s/Hz. The first three are the CQI tables of 3GPP TS 38.214: 5.2.2.1-2, -3 and -4.
CQI = load_scenario("hetnet-mcs").modulation.bits_per_hz
UP_TO_256_QAM = (*CQI[0:6:2], *CQI[6:], 6.2266, 6.9141, 7.4063)
LOW_RATE = (0.0586, 0.0977, *CQI[:13])
WIFI = (0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 4.5, 5.0)  # The coded bits a symbol of 802.11n's eight steps.


def with_table(steps: Sequence[float], link: Link) -> Scenario:
    """Each step starts at the SINR where this link reaches its rate."""
    sinr_db = to_db(link.sinr_for(np.array(steps))).round(1).tolist()
    return load_scenario("hetnet-mcs").changed(modulation={"bits_per_hz": list(steps), "sinr_db": sinr_db})


RANS = {
    "hetnet-mcs": partial(load_scenario, "hetnet-mcs"),
    "256-qam": partial(with_table, UP_TO_256_QAM, Link(sinr_gap_db=2.0)),
    "low-rate": partial(with_table, LOW_RATE, Link(efficiency=0.7, sinr_gap_db=1.5)),
    "eight-steps": partial(with_table, WIFI, Link(efficiency=0.85, sinr_gap_db=2.5)),
    "poor": partial(with_table, UP_TO_256_QAM[:10], Link(efficiency=0.65, sinr_gap_db=2.0)),
    "shannon": lambda: load_scenario("hetnet-mcs").changed(modulation=None),
}


def figures(drop: Drop, action: Action) -> tuple[float, float]:
    """The share of floors met, and the bits per joule."""
    measurement = drop.measure(action)
    return floors_met(drop, measurement.throughput_bps) / len(drop.ue_ids), drop.reward(measurement)


def references(settings: str, count: int) -> Floats:
    """[(brute force, the strongest cell), figure]"""
    scenario = Scenario.model_validate_json(settings)
    curve = scenario.modulation and table_of(partial(bits_per_hz, modulation=scenario.modulation))
    drops = [scenario.drop(seed, "test") for seed in range(count)]
    return np.mean([[figures(d, brute_force(d.truth, curve)), figures(d, baseline(d))] for d in drops], axis=0)


def answered(client: Client, scenario: Scenario, network: str, count: int) -> Floats:
    """The two figures, and the predicted bits per joule."""
    rows = []
    for seed in range(count):
        drop = scenario.drop(seed, "test")
        answer = client.decide(drop.request(network=network, update_map=False))
        assert answer.source == "model", answer.warnings
        predicted = answer.predicted["energy_efficiency_bits_per_joule"]
        rows.append((*figures(drop, read_action(drop.report, answer)), predicted))
    return np.mean(rows, axis=0)


def measure(client: Client, name: str, count: int, memory: joblib.Memory) -> tuple[list[str], list[str]]:
    scenario = RANS[name]()
    best, strongest = memory.cache(references)(scenario.model_dump_json(), count)
    first = answered(client, scenario, name, count)
    steps = islice(closed_loop(scenario, client, network=name, mode="drops"), FEEDBACKS)
    assert sum(step.feedback_sent for step in steps) == FEEDBACKS
    time.sleep(FITTING_S)
    later = answered(client, scenario, name, count)
    floors = [f"{each[0]:.1%}" for each in (strongest, first, later, best)] + [f"{later[0] / best[0]:.1%}"]
    efficiency = [f"{each[1] / best[1]:.0%}" for each in (strongest, first, later)]
    errors = [f"{each[2] / each[1] - 1:+.0%}" for each in (first, later)]
    return [f"`{name}`", *floors], [f"`{name}`", *efficiency, *errors]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rans", nargs="*", default=list(RANS), help=", ".join(RANS))
    parser.add_argument("--drops", type=int, default=300)
    parser.add_argument("--cache")
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        local_controller(f"sqlite:///{folder}/rem.db", "--commit-wait-ms", "30000") as url,
        Client(url, timeout_s=60) as client,
    ):
        memory = joblib.Memory(arguments.cache, verbose=0)
        floors, efficiency = zip(
            *(measure(client, name, arguments.drops, memory) for name in arguments.rans), strict=True
        )
    ours = ["No feedback", f"After {FEEDBACKS}"]
    print(markdown(["Floors met", "Strongest cell", *ours, "Brute force", "Share of brute force's"], floors))
    print(markdown(["Efficiency", "Strongest cell", *ours, "Prediction's error at first", ours[1]], efficiency))
