"""`remora scenarios`: the bundled scenarios, to read and to copy."""

from pathlib import Path
from typing import Annotated

import typer

from remora.cli.options import AsJson
from remora.cli.output import print_json, print_table
from remora.cli.scenario_options import ScenarioName
from remora.errors import RemoraError

app = typer.Typer(name="scenarios", help="List, copy and check the simulator's scenarios.", no_args_is_help=True)


@app.command("list")
def list_scenarios(as_json: AsJson = False) -> None:
    """The bundled scenarios."""
    from remora.simulator.scenario import load_scenario, scenario_names

    columns = ["name", "task", "cells", "ues", "description"]
    rows = [
        (each.name, each.task, len(each.listed_cells()), each.ues.count, each.description)
        for each in map(load_scenario, scenario_names())
    ]
    if as_json:
        print_json([dict(zip(columns, row, strict=True)) for row in rows])
    else:
        print_table(["Name", "Task", "Cells", "UEs", "Description"], rows)


@app.command()
def copy(scenario: ScenarioName, to: Annotated[Path, typer.Argument(help="The new file, such as lab.toml.")]) -> None:
    """Copy a scenario to a file of your own, to change."""
    from remora.simulator.scenario import scenario_file

    source = scenario_file(scenario)
    target = to / source.name if to.is_dir() else to
    if target.exists():
        raise RemoraError(f"{target} is already there: give another name, or remove it first")
    target.write_bytes(source.read_bytes())
    print(f"Wrote {target}")


@app.command()
def show(scenario: ScenarioName) -> None:
    """Check a scenario, and print all its settings as JSON, defaults included."""
    from remora.simulator.scenario import load_scenario

    print_json(load_scenario(scenario).model_dump(exclude_none=True))
