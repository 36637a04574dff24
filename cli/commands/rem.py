"""`remora rem`"""

import re
import sys
import time
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from remora.cli import file_options as files
from remora.cli.options import DEFAULT_DB, AsJson, Db, Network, TaskName
from remora.cli.output import print_json, print_table, progress
from remora.errors import RemoraError

app = typer.Typer(name="rem", help="The radio environment map: measurements in, data out.", no_args_is_help=True)

SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86400, "w": 604800, "": 86400}
CELLS_SHOWN = 50

OneNetwork = Annotated[str | None, typer.Option("--network", help="Only this network.")]
OneTask = Annotated[TaskName | None, typer.Option("--task", help="Only this task.")]


class TableName(StrEnum):
    decisions = "decisions"
    ues = "ues"
    links = "links"
    map = "map"


@app.command("import")
def import_(
    logs: Annotated[list[Path], typer.Argument(help="Measurement logs: CSV or JSON Lines.")],
    network: Network = "default",
    db: Db = DEFAULT_DB,
    as_json: AsJson = False,
    cells: files.Cells = None,
    settings: files.Settings = None,
    columns: files.Columns = None,
    cell_columns: files.CellColumns = None,
    origin: files.Origin = None,
    decimal: files.Decimal = None,
    encoding: files.Encoding = "utf-8-sig",
) -> None:
    """Add measurement logs to the map. A failed import stores nothing, and a repeated one adds nothing."""
    from remora.jobs.files.measurements import Source
    from remora.jobs.files.tables import Spelling
    from remora.jobs.import_logs import import_logs

    spelling = Spelling(encoding, decimal and decimal.value)
    source = Source(cells, settings or (), columns or (), cell_columns or (), origin, spelling)
    result = import_logs(db, network, logs, source)
    if as_json:
        return print_json(result)
    for each in result["files"]:
        files.print_counts(each["file"] + ("" if each["stored"] else " was imported before, and adds nothing"), each)
    if result["origin"]:
        print("Positions are metres east and north of {latitude},{longitude}.".format(**result["origin"]))
    print(f"Requests in network {network!r} use these links when they give the same id, position and carrier:")
    rows = [["none" if value is None else value for value in cell.values()] for cell in result["cells"]]
    print_table(["Cell", "x_m", "y_m", "Carrier"], rows[:CELLS_SHOWN])
    if len(rows) > CELLS_SHOWN:
        print(f"And {len(rows) - CELLS_SHOWN:,} more cells: --json lists them all.")


@app.command()
def export(
    file: Annotated[Path, typer.Argument(help="Where to write: a name that ends in .csv or .parquet.")],
    table: Annotated[TableName, typer.Option(help="A row for each decision, UE, link or spot.")] = TableName.decisions,
    network: OneNetwork = None,
    task: OneTask = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file if it is there.")] = False,
    db: Db = DEFAULT_DB,
    as_json: AsJson = False,
) -> None:
    """Write the decision log or the map as CSV or Parquet."""
    from remora.jobs import export as job
    from remora.rem_store.rem import Rem

    with Rem.open(db, create=False) as rem, progress("Exporting") as advance:
        rows = job.export(rem, table.value, file, network, task and task.value, overwrite, advance)
    if as_json:
        return print_json({"file": str(file), "table": table.value, "rows": rows})
    print(f"Wrote {rows:,} rows of the {table.value} table to {file}.")


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(help="Where to write the copy. It must not exist yet.")],
    db: Db = DEFAULT_DB,
    as_json: AsJson = False,
) -> None:
    """Copy a SQLite REM as it stands, even while a controller serves."""
    from remora.rem_store.backup import back_up
    from remora.rem_store.database import Database

    back_up(Database(db), file)
    if as_json:
        return print_json({"file": str(file), "bytes": file.stat().st_size})
    print(f"Wrote {file}, {file.stat().st_size:,} bytes.")


@app.command()
def stats(network: OneNetwork = None, db: Db = DEFAULT_DB, as_json: AsJson = False) -> None:
    """Show what the REM holds."""
    from remora.rem_store import upkeep
    from remora.rem_store.rem import Rem

    with Rem.open(db, create=False) as rem:
        found = upkeep.stats(rem.database, network)
    if as_json:
        return print_json(found)
    totals = "{database}: {decisions:,} decisions, {rewards:,} rewards, {imported_files:,} imported files, "
    print((totals + "{models:,} retrained models, {policies:,} policies.").format(**found))
    logs = "network", "task", "decisions", "explorations", "fallbacks", "rewards", "mean_reward", "sweeps"
    _print_rows(found["logs"], (*logs, "bytes_a_row", "last_at"), "Decision log")
    _print_rows(found["maps"], ("network", "layers", "links", "origin_latitude", "origin_longitude"), "Map")


@app.command()
def prune(
    older_than: Annotated[str, typer.Option(help="An age, such as 30d, 12h or 15min, or a date such as 2026-01-31.")],
    network: OneNetwork = None,
    task: OneTask = None,
    sweeps: Annotated[bool, typer.Option("--sweeps", help="Drop old sweeps too.")] = False,
    layers: Annotated[bool, typer.Option("--map", help="Drop the map of cells not reported since, too.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    db: Db = DEFAULT_DB,
    as_json: AsJson = False,
) -> None:
    """Say which old decisions would go, and drop them once you agree."""
    from remora.rem_store.rem import Rem
    from remora.rem_store.upkeep import Pruning

    before_s = _moment_s(older_than)
    with Rem.open(db, create=False) as rem:
        pruning = Pruning(rem.database, before_s, network, task and task.value, sweeps, layers)
        plan = pruning.plan()
        rows = sum(log["rows"] for log in plan["logs"])
        anything = bool(rows or plan["map_layers"])
        if not as_json:
            print(f"From before {plan['before']}, {rows:,} decisions and {plan['map_layers']:,} map layers would go.")
            _print_rows(plan["logs"], ("network", "task", "rows", "rewards", "bytes"))
        agreed = anything and (yes or (not as_json and sys.stdin.isatty() and typer.confirm("Drop them?")))
        if agreed:
            pruning.run()
    if as_json:
        print_json(plan | {"dropped": agreed})
    elif anything:
        print("Dropped." if agreed else "Nothing was dropped. Add --yes to drop them without being asked.")


def _moment_s(text: str) -> float:
    if age := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?(s|min|h|d|w|)", text.strip()):
        return max(0.0, time.time() - float(age[1]) * SECONDS[age[2]])
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise RemoraError(f"--older-than {text!r}: give an age, such as 30d, 12h or 15min, or a date") from None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _print_rows(rows: list[dict[str, Any]], names: tuple[str, ...], title: str = "") -> None:
    def entry(value: Any) -> str:
        return (
            ""
            if value is None
            else f"{value:,}"
            if type(value) is int
            else f"{value:.8g}"
            if type(value) is float
            else value
        )

    if rows:
        headers = [name.replace("_", " ").capitalize() for name in names]
        print_table(headers, ([entry(row[name]) for name in names] for row in rows), title)
