"""What `rem import` and `replay` share: how to read a user's files, and telling what was skipped."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from remora.cli.output import print_table


class DecimalMark(StrEnum):
    point = "."
    comma = ","


def _option(name: str, help_: str, metavar: str) -> Any:
    return typer.Option(name, help=help_, metavar=metavar)


Cells = Annotated[Path | None, _option("--cells", "A list of the cells, with their positions.", "FILE")]
Settings = Annotated[
    list[str] | None,
    _option("--set", "What the files do not state: reference_power_dbm=15, or '*/B13:tier=macro'.", "NAME=VALUE"),
]
Columns = Annotated[
    list[str] | None, _option("--column", "The log's column for a field: rsrp_dbm=Level.", "FIELD=NAME")
]
CellColumns = Annotated[list[str] | None, _option("--cell-column", "The same for --cells: id=ECI.", "FIELD=NAME")]
Origin = Annotated[str | None, _option("--origin", "Where x and y are 0, for positions in degrees.", "LAT,LON")]
Decimal = Annotated[DecimalMark | None, _option("--decimal", "The decimal mark, if the file leaves it open.", "MARK")]
Encoding = Annotated[str, _option("--encoding", "The files' text encoding.", "NAME")]


def print_counts(title: str, counts: dict[str, Any]) -> None:
    print(f"{title}: {counts['used_rows']:,} of {counts['rows']:,} rows used, with {counts['links']:,} links.")
    for note in counts["notes"]:
        print(note)
    skipped = [
        (f"{each['count']:,} {kind}", each["cause"], each["first"])
        for kind in ("rows", "links")
        for each in counts[f"skipped_{kind}"]
    ]
    if skipped:
        print_table(["Skipped", "Cause", "First"], skipped)
