"""Options of the commands that run a scenario."""

from typing import Annotated

import typer

ScenarioName = Annotated[str, typer.Argument(help="A name from `remora scenarios list`, or a TOML file.")]
OwnNetwork = Annotated[str | None, typer.Option("--network", help="The REM's partition. Default: the scenario's name.")]
Jobs = Annotated[int, typer.Option("--jobs", min=0, help="Processes to use; 0 is one for each core.")]
OnRay = Annotated[bool, typer.Option("--ray", help="Run on the Ray cluster of RAY_ADDRESS, or the one started here.")]
