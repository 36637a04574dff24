"""The controller's resident memory over many decisions, with ever-new UE ids and networks. Linux only."""

import argparse
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from typing import Any

import orjson
from harness import markdown
from prometheus_client.parser import text_string_to_metric_families

from remora.jobs.local_controller import local_controller
from remora.service.examples import street

CLIENTS = 16
READINGS = 10
DECISIONS_A_NETWORK = 16
FEEDBACK_EVERY = 21
BODIES = [street("association", cells=2, ues=3), street("muting", cells=2, ues=3)]


def call(connection: HTTPConnection, path: str, body: dict[str, Any] | None = None) -> bytes:
    connection.request(
        "POST" if body else "GET", path, body and orjson.dumps(body), {"Content-Type": "application/json"}
    )
    response = connection.getresponse()
    content = response.read()
    if response.status != 200:
        raise SystemExit(f"{path} answered {response.status}: {content.decode()}")
    return content


def decide(address: str, numbers: range) -> None:
    with closing(HTTPConnection(address)) as connection:
        for number in numbers:
            body = BODIES[number % 2]
            ues = [ue | {"id": f"{number}-{ue['id']}"} for ue in body["ues"]]
            body = body | {"network": f"net-{number // DECISIONS_A_NETWORK}", "request_id": str(number), "ues": ues}
            answer = orjson.loads(call(connection, "/decide", body))
            if number % FEEDBACK_EVERY == 0:
                measured = [{"id": ue["id"], "throughput_bps": 1e6} for ue in ues]
                call(connection, "/feedback", {"decision_id": answer["decision_id"], "ues": measured})


def reading(address: str) -> list[str]:
    totals: Counter[str] = Counter()
    with closing(HTTPConnection(address)) as connection:
        for family in text_string_to_metric_families(call(connection, "/ric/v1/metrics").decode()):
            for sample in family.samples:
                totals[sample.name] += int(sample.value)
    resident_mb = totals["process_resident_memory_bytes"] / 2**20
    return [
        f"{totals['remora_decisions_total']:,}",
        f"{resident_mb:.0f}",
        str(totals["remora_unlogged_decisions_total"]),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--decisions", type=int, default=200_000)
    parser.add_argument("--db", help="Default: a temporary SQLite file.")
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        local_controller(arguments.db or f"sqlite:///{folder}/rem.db", "--commit-wait-ms", "30000") as url,
        ThreadPoolExecutor(CLIENTS) as pool,
    ):
        address = url.removeprefix("http://")
        rows = [reading(address)]
        for part in range(READINGS):
            first, end = (arguments.decisions * each // READINGS for each in (part, part + 1))
            list(pool.map(partial(decide, address), [range(first + i, end, CLIENTS) for i in range(CLIENTS)]))
            rows.append(reading(address))
            print(*rows[-1], file=sys.stderr)
    print(markdown(["Decisions", "Resident, MB", "Unlogged"], rows))


if __name__ == "__main__":
    main()
