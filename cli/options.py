"""Options that several commands share."""

from enum import StrEnum
from typing import Annotated

import typer

DEFAULT_DB = "sqlite:///remora.db"


class TaskName(StrEnum):
    association = "association"
    muting = "muting"


Db = Annotated[str, typer.Option("--db", envvar="REMORA_DB", help="The REM, as a SQLAlchemy URL.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Network = Annotated[str, typer.Option("--network", help="The REM's partition.")]
Seed = Annotated[int, typer.Option("--seed", min=0, help="The same seed gives the same result.")]
Device = Annotated[str, typer.Option("--device", help="Where torch trains, such as cpu or cuda.")]
