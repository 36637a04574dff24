"""What retraining earns on RANs that the shipped models never saw, all through HTTP and the `remora` command.

python benchmarks/retraining.py [muting] [crrm] [association] [nothing] [--keep FOLDER]

`--keep` stores the logs and brute force's results, and takes them from there the next time.
"""

import argparse
import itertools
import shutil
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import joblib
import numpy as np
from comparison import Choice, compare, drop_maker, table
from drops import Fading, Series
from harness import Run, markdown, remora

from remora.action import Action
from remora.arrays import Floats
from remora.client import Client
from remora.jobs import versions
from remora.jobs.doubly_robust import comparison
from remora.jobs.local_controller import local_controller
from remora.models.association import reference as association_reference
from remora.models.catalog import DEFAULT_MODEL, shipped
from remora.models.decide import decide
from remora.reading import read_report
from remora.rem_store.rem import Rem
from remora.reward import edge_throughput_bps
from remora.simulator.ofdma import bits_per_hz
from remora.simulator.own_rules import baseline
from remora.simulator.scenario import load_scenario
from remora.wire import read_action, write_measurement

DECISIONS, EXPLORE, TEST_DROPS, DRAWS, NOISY_DECISIONS = 4_000, "0.8", 300, 12, 500
SCENARIOS = {"muting": "oldtown-other-ran", "association": "hetnet-mcs"}
NETWORK = "own"

Measure = Callable[[Action], Floats]  # Each UE's throughput on one drop.


def serving(db: Path, explore: str = "0") -> AbstractContextManager[str]:
    return local_controller(f"sqlite:///{db}", "--explore", explore, "--commit-wait-ms", "30000")


def train(db: Path, task: str, network: str = NETWORK) -> Run:
    return remora("train", "--db", f"sqlite:///{db}", "--network", network, "--task", task)


def retrained(folder: Path, case: str, task: str, *ran: str) -> tuple[Path, Run]:
    """Log the decisions of the command `ran`, and train on a copy of that log."""
    log, db = folder / f"{case}-log.db", folder / f"{case}.db"
    for stale in folder.glob(f"{db.name}*"):
        stale.unlink()
    if log.exists():
        shutil.copy(log, db)
    else:
        with serving(db, EXPLORE) as url:
            remora(*ran, "--url", url, "--network", NETWORK, "--steps", DECISIONS)
        with closing(sqlite3.connect(db)) as source, closing(sqlite3.connect(log)) as copy:
            source.backup(copy)
    run = train(db, task)
    gate = run.result
    print(
        f"{case}: {gate['verdict']} ({gate['reason']}), in {run.cpu_s / 60:.1f} CPU-minutes and {run.peak_mb:.0f} MB."
    )
    errors = ", ".join(f"{name} {error:.3f}" for name, error in gate["error"].items())
    print(f"Error of ln throughput: {errors}. Left out: {gate['left_out']}.\n", flush=True)
    return db, run


def served(db: Path, run: Run, requests: Sequence[Mapping[str, Any]]) -> dict[str, list[Choice]]:
    """The answers of the shipped model, with the link that the log has shown, and of the run's candidate."""
    with serving(db) as url, Client(url) as client:

        def ask(request: Mapping[str, Any], model: str) -> Choice:
            answer = client.decide({**request, "network": NETWORK, "model": model, "update_map": False})
            assert answer.source == "model", answer.warnings
            predicted_bps = answer.predicted.get("edge_throughput_bps", np.nan)
            return Choice(read_action(read_report(request), answer), predicted_bps)

        models = {
            "Shipped model, with the fitted link": DEFAULT_MODEL[requests[0]["task"]],
            "Retrained": run.result["model"]["version"],
        }
        return {label: [ask(request, model) for request in requests] for label, model in models.items()}


def city_log() -> Iterator[Measure]:
    """The drops that `remora simulate` logs."""
    scenario = load_scenario(SCENARIOS["muting"])
    for drop in (scenario.drop(seed, "train") for seed in itertools.count()):
        yield lambda action, drop=drop: drop.measure(action, DRAWS, Fading.SCORE).throughput_bps


def crrm_log() -> Iterator[Measure]:
    from remora.simulator.adapters.crrm import CrrmRan, snapshots

    def measure(ran: CrrmRan, action: Action) -> Floats:
        ran.mute(action.muted)
        return ran.throughput_bps()

    return (partial(measure, ran) for ran in snapshots(seed=0))


def muting(folder: Path, ran: str, logged: Iterator[Measure], *command: str) -> None:
    db, run = retrained(folder, ran, "muting", *command)
    make = drop_maker(ran, folder)
    drops = [make(Series.PUBLISHED, number) for number in range(TEST_DROPS)]
    scores = compare(drops, served(db, run, [drop.request for drop in drops]))
    print(table(scores), flush=True)
    if estimate := run.result["reward_change"]:
        told, rows_used = "{mean:+.1%} ({low:+.1%} to {high:+.1%})".format(**estimate), run.result["reward_rows"]
        truth = true_change(db, run.result["model"]["version"], logged)
        print(f"Change in reward on {rows_used} comparable rows: estimated {told}, true {truth:+.1%}.\n", flush=True)


def true_change(db: Path, version: str, logged: Iterator[Measure]) -> float:
    """What the gate's doubly robust estimate stands for, from the RAN itself on the same held-out drops."""
    with Rem.open(f"sqlite:///{db}") as rem:
        candidate, entry = versions.load(rem.registry, NETWORK, version)
        assert entry
        models, edges_bps = (candidate, shipped(DEFAULT_MODEL["muting"])), []
        rows = itertools.islice(rem.log.stream(NETWORK, "muting"), DECISIONS)
        for row, measure in zip(rows, logged, strict=False):
            if row.seq > entry.trained_through_seq and comparison(row.experience, *models):
                actions = [decide(row.report, model).action for model in models]
                edges_bps.append([edge_throughput_bps(measure(each)[each.assigned]) for each in actions])
    after, before = np.mean(edges_bps, axis=0)
    return after / before - 1


def brute_force(name: str) -> list[Action]:
    scenario = load_scenario(name)
    table = partial(bits_per_hz, modulation=scenario.modulation)
    return [association_reference.optimum(scenario.drop(seed, "test").truth, table) for seed in range(TEST_DROPS)]


def association(folder: Path, best: list[Action]) -> None:
    name = SCENARIOS["association"]
    db, run = retrained(folder, "association", "association", "simulate", name, "--mode", "drops")
    drops = [load_scenario(name).drop(seed, "test") for seed in range(TEST_DROPS)]
    policies = {"Strongest cell": [baseline(drop) for drop in drops]}
    for label, choices in served(db, run, [drop.request() for drop in drops]).items():
        policies[label] = [choice.action for choice in choices]
    policies["Brute force on the table"] = best
    sums = {}
    for label, actions in policies.items():
        measured = [drop.measure(action) for drop, action in zip(drops, actions, strict=True)]
        met = [m.throughput_bps >= d.report.ues.min_rate_bps * (1 - 1e-6) for d, m in zip(drops, measured, strict=True)]
        efficiency = np.mean([drop.reward(m) for drop, m in zip(drops, measured, strict=True)])
        sums[label] = efficiency, np.sum(met), np.sum([action.assigned for action in actions]), np.size(met)
    most, most_met, *_ = sums["Brute force on the table"]
    rows = [
        [label, f"{value / 1e3:.1f}", *(f"{x:.1%}" for x in (value / most, met / assigned, met / most_met, met / ues))]
        for label, (value, met, assigned, ues) in sums.items()
    ]
    floors = ["Floors met, of UEs served", "Of brute force's", "Of all UEs"]
    print(markdown(["Policy", "kbit/J", "Of brute force", *floors], rows), flush=True)


def nothing() -> None:
    rng = np.random.default_rng(0)
    feeds: dict[str, tuple[int, Callable[[Floats], Floats]]] = {
        "True": (50, lambda bps: bps),
        "Random": (NOISY_DECISIONS, lambda bps: bps.mean() * rng.lognormal(0, 0.5, len(bps))),
        "Shuffled among the UEs": (NOISY_DECISIONS, rng.permutation),
    }
    rows = []
    with (
        TemporaryDirectory() as scratch,
        serving(db := Path(scratch) / "rem.db", EXPLORE) as url,
        Client(url) as client,
    ):
        for (task, name), (label, (decisions, garble)) in itertools.product(SCENARIOS.items(), feeds.items()):
            scenario = load_scenario(name)
            for drop in (scenario.drop(seed, "train") for seed in range(decisions)):
                answer = client.decide(drop.request(network=label))
                measured = drop.measure(read_action(drop.report, answer))
                measured = replace(measured, throughput_bps=garble(measured.throughput_bps))
                client.feedback({"decision_id": answer.decision_id} | write_measurement(drop.report, measured))
            gate = train(db, task, label).result
            rows.append([task, str(decisions), label, f"{gate['verdict']}: {gate['reason']}"])
    print(markdown(["Task", "Decisions", "Feedback", "Verdict"], rows), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["muting", "crrm", "association", "nothing"])
    parser.add_argument("--keep", type=Path)
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folder = (arguments.keep or Path(scratch)).absolute()
        kept, name = joblib.Memory(folder, verbose=0).cache, SCENARIOS["muting"]
        cases = {
            "muting": lambda: muting(folder, name, city_log(), "simulate", name, "--mode", "drops"),
            "crrm": lambda: muting(folder, "crrm", crrm_log(), "drive", "crrm"),
            "association": lambda: association(folder, kept(brute_force)(SCENARIOS["association"])),
            "nothing": nothing,
        }
        for case in [cases[each] for each in arguments.cases]:
            case()


if __name__ == "__main__":
    main()
