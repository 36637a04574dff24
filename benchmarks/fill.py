"""Fill a REM with decisions and their feedback, for measuring at scale.

    python benchmarks/fill.py sqlite:///million.db 1000000 [--scenario madrid]

A few hundred drops get real decisions and measured feedback. Their rows are then repeated under new ids, one a
second up to now, so the rows have their true size. The answer inside a copy keeps its original's `decision_id`.
"""

import argparse
import time
from itertools import cycle, islice

import orjson

from remora.contract import Feedback
from remora.kmeans import kmeans_state
from remora.models import catalog
from remora.models.decide import decide, write_decision
from remora.reading import read_report
from remora.rem_store.packing import Record
from remora.rem_store.rem import Rem
from remora.rem_store.rows import Row, decision_row, feedback_row, new_decision_id
from remora.simulator.scenario import load_scenario
from remora.wire import write_measurement

DROPS = 200
ROWS_A_TRANSACTION = 2_000


def _real_row(rem: Rem, scenario_name: str, network: str, seed: int, at_s: float) -> Row:
    """Logs one decision with its feedback, and returns its row."""
    drop = load_scenario(scenario_name).drop(seed, split="train")
    request = drop.request() | {"network": network, "request_id": f"fill-{new_decision_id()}"}
    reported = read_report(request)
    report, decision_id = rem.completed(network, reported, update_map=True), new_decision_id()
    decision = decide(report, catalog.shipped(catalog.DEFAULT_MODEL[report.task]))
    answer = {"decision_id": decision_id, **write_decision(report, decision), "logged": True}
    kept = "action", "source", "model_name", "model_version", "propensity", "proposed", "candidates", "guard_notes"
    row = decision_row(
        Record(
            decision_id=decision_id,
            network=network,
            request_id=request["request_id"],
            request=orjson.dumps(request),
            reported=reported,
            report=report,
            answer=orjson.dumps(answer),
            created_at_s=at_s,
            latency_ms=2.0,
            predicted_reward=decision.value,
            kmeans_state=kmeans_state(report),
            **{name: getattr(decision, name) for name in kept},
        )
    )
    rem.log.write([row])
    told = {"decision_id": decision_id, **write_measurement(report, drop.measure(decision.action))}
    feedback = feedback_row(rem.log.get(decision_id), Feedback.model_validate(told))
    rem.log.write_feedback([feedback])
    return row | feedback | {"size": row["size"] + feedback["size"]}


def fill(url: str, decisions: int, scenario: str = "madrid", network: str | None = None) -> None:
    """The network is named after the scenario unless given."""
    start_s = time.time() - decisions
    with Rem.open(url) as rem:
        real = [_real_row(rem, scenario, network or scenario, i, start_s + i) for i in range(min(DROPS, decisions))]
        rem.sync()
        copies = (
            row | {"id": (id_ := new_decision_id()), "request_id": f"fill-{id_}", "created_at_s": start_s + i}
            for i, row in zip(range(len(real), decisions), cycle(real))
        )
        while batch := list(islice(copies, ROWS_A_TRANSACTION)):
            rem.log.write(batch)
        rem.sync()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("url")
    parser.add_argument("decisions", type=int)
    parser.add_argument("--scenario", default="madrid")
    parser.add_argument("--network")
    fill(**vars(parser.parse_args()))
