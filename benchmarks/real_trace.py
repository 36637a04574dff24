"""Check that a recorded trace gets answers from the models that keep every promise, over HTTP and through replay.

    python benchmarks/real_trace.py FILE [the options of `remora replay`]

A trace records one action only, so this shows that the decisions are valid, never that they are better.
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from functools import partial

from harness import markdown

from remora.client import Client
from remora.contract import Answer, Task
from remora.jobs.local_controller import local_controller
from remora.models import catalog
from remora.models.association import promises as association
from remora.models.muting import promises as muting
from remora.reading import read_report
from remora.wire import read_action


def replay(task: Task, form: str) -> str:
    return subprocess.check_output(
        [sys.executable, "-m", "remora.cli", "replay", *sys.argv[1:], "--task", task, form], text=True
    )


def score(task: Task, requests: list[dict], answers: list[Answer]) -> list[object]:
    model, counts = catalog.shipped(catalog.DEFAULT_MODEL[task]), Counter[str]()
    for request, answer in zip(requests, answers, strict=True):
        report = read_report(request)
        action = read_action(report, answer)
        check = (
            partial(muting.breaches, predict=partial(model.predict, report))
            if task == "muting"
            else association.breaches
        )
        counts.update(model=answer.source == "model", breaches=len(check(report, action)), ues=len(report.ues))
        counts.update(served=len(answer.assignments))
    shares = f"{counts['model']} of {len(answers)}", f"{counts['served']} of {counts['ues']}"
    return [shares[0], counts["breaches"], shares[1]]


def main() -> None:
    rows = []
    tasks: tuple[Task, ...] = ("muting", "association")
    with (
        tempfile.TemporaryDirectory() as folder,
        local_controller(f"sqlite:///{folder}/rem.db") as url,
        Client(url) as client,
    ):
        for task in tasks:
            requests = [json.loads(line) for line in replay(task, "--requests").splitlines()]
            replayed = json.loads(replay(task, "--json"))["decisions"]
            ways = {
                "HTTP": [client.decide(request) for request in requests],
                "`replay`": [Answer(decision_id="", logged=False, **each) for each in replayed],
            }
            rows += [[task, way, *score(task, requests, answers)] for way, answers in ways.items()]
    header = "Task", "Through", "Answers from the model", "Broken promises", "UEs served"
    print(markdown(header, rows))


if __name__ == "__main__":
    main()
