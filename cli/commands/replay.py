"""`remora replay`"""

import json
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

from remora.cli import file_options as files
from remora.cli.options import AsJson, Network, TaskName
from remora.cli.output import print_table

app = typer.Typer()

ROWS_A_TABLE = 500


@app.command()
def replay(
    file: Annotated[Path, typer.Argument(help="A measurement log: CSV or JSON Lines.")],
    task: Annotated[TaskName, typer.Option(help="What to decide.")] = TaskName.muting,
    window: Annotated[float, typer.Option(min=0, max=1e9, help="Seconds to merge into one request; 0 for none.")] = 1.0,
    model: Annotated[str | None, typer.Option(help="A model's name or version, in place of the active one.")] = None,
    network: Network = "default",
    db: Annotated[str | None, typer.Option(envvar="REMORA_DB", help="A REM whose map and active model to use.")] = None,
    requests: Annotated[bool, typer.Option("--requests", help="Print the /decide bodies instead, one a line.")] = False,
    as_json: AsJson = False,
    cells: files.Cells = None,
    settings: files.Settings = None,
    columns: files.Columns = None,
    cell_columns: files.CellColumns = None,
    origin: files.Origin = None,
    time_format: Annotated[str | None, typer.Option(help="'%d/%m/%Y %H:%M:%S', or s, ms or days.")] = None,
    decimal: files.Decimal = None,
    encoding: files.Encoding = "utf-8-sig",
) -> None:
    """Print the decisions for a recorded trace. Stores nothing."""
    from remora.jobs.files.measurements import Counts, Source
    from remora.jobs.files.tables import Spelling
    from remora.jobs.replay import Replay
    from remora.rem_store.rem import Rem

    if window != window:
        raise typer.BadParameter("give a number of seconds", param_hint="--window")
    spelling = Spelling(encoding, decimal and decimal.value, time_format)
    source, counts = Source(cells, settings or (), columns or (), cell_columns or (), origin, spelling), Counts()
    with Rem.open(db, create=False) if db else nullcontext() as rem:
        job = Replay(file, source, task.value, network, window, model, rem)
        if requests:
            for each in job.windows(counts):
                print(json.dumps(each.request | ({"model": model} if model else {})))
        elif as_json:
            for i, decision in enumerate(job.decisions(counts)):
                print(",\n" if i else '{"decisions": [\n', json.dumps(decision), sep="", end="")
            print(f"\n], {json.dumps(counts.describe()).removeprefix('{')}")
        else:
            _print_decisions(job.decisions(counts), task)
            files.print_counts(str(file), counts.describe())


def _print_decisions(decisions: Iterator[dict[str, Any]], task: TaskName) -> None:
    predicted = "Edge Mbit/s" if task is TaskName.muting else "Mbit/J"
    rows = (
        (
            each["time"],
            each["source"],
            len(each["assignments"]),
            len(each["unmet"]),
            sum(change["action"] == "hand_over" for change in each["changes"]),
            "".join(f"{value / 1e6:.4g}" for value in each["predicted"].values()),
            ", ".join(each["muted_cells"]),
            "; ".join(each["warnings"]),
        )
        for each in decisions
    )
    while table := list(islice(rows, ROWS_A_TABLE)):
        print_table(["Time", "Source", "Served", "Unmet", "Handovers", predicted, "Muted cells", "Warnings"], table)
