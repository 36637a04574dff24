"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from remora.errors import RemoraError

DEFAULT_DB = "sqlite:///remora.db"


class TaskName(StrEnum):
    association = "association"
    muting = "muting"


Db = Annotated[str, typer.Option("--db", envvar="REMORA_DB", help="The REM, as a SQLAlchemy URL.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Network = Annotated[str, typer.Option("--network", help="The REM's partition.")]
Seed = Annotated[int, typer.Option("--seed", min=0, help="The same seed gives the same result.")]
Device = Annotated[str, typer.Option("--device", help="Where torch trains, such as cpu or cuda.")]
Token = Annotated[str | None, typer.Option("--token", envvar="REMORA_TOKEN", help="The controller's access token.")]
TokenFile = Annotated[
    Path | None,
    typer.Option("--token-file", envvar="REMORA_TOKEN_FILE", exists=True, dir_okay=False, help="Holds the token."),
]


def read_token(token: str | None, token_file: Path | None) -> str | None:
    if token_file is None:
        return token
    if token is not None:
        raise RemoraError("the token is given twice: keep --token-file, or --token and REMORA_TOKEN")
    return token_file.read_text(encoding="utf-8-sig", errors="replace").strip()
