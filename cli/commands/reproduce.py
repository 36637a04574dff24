"""`remora reproduce`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from remora.cli.options import AsJson, Device, Seed
from remora.cli.output import print_json, print_table, progress

app = typer.Typer()


class Paper(StrEnum):
    pdqn = "pdqn"
    rem_dqn = "rem-dqn"


@app.command()
def reproduce(
    paper: Annotated[Paper, typer.Argument(help="pdqn: Hsieh et al. rem-dqn: Hoffmann and Kryszkiewicz.")],
    retrain: Annotated[bool, typer.Option("--retrain", help="Train the learners anew, and save them too.")] = False,
    out: Annotated[Path | None, typer.Option(help="The folder to write.", show_default="reproduced/PAPER")] = None,
    seed: Seed = 0,
    device: Device = "cpu",
    as_json: AsJson = False,
) -> None:
    """Write a paper's tables and figures, with the published, our and the held-out values side by side."""
    from remora.jobs.reproduce import pdqn, rem_dqn
    from remora.jobs.reproduce.results import COLUMNS
    from remora.models.model import Training

    folder = out or Path("reproduced", paper)
    folder.mkdir(parents=True, exist_ok=True)
    with progress("Reproducing") as advance:
        experiment = pdqn.reproduce if paper is Paper.pdqn else rem_dqn.reproduce
        result = experiment(Training(seed, device, advance), folder if retrain else None)
    summary = result.write(folder)
    if as_json:
        print_json(summary)
        return
    for table in result.tables:
        print_table(COLUMNS, table.lines(), table.title)
    print(f"{result.note}\nThe tables and figures are in {folder}.")
