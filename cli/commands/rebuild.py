from pathlib import Path
from typing import Annotated

import typer

from remora.cli.options import AsJson, Device, Seed
from remora.cli.output import print_json, progress

app = typer.Typer()


@app.command()
def rebuild(
    name: Annotated[str, typer.Argument(help="A shipped model, such as pdqn or rem-dqn.")],
    out: Annotated[Path | None, typer.Option(help="Write here, and leave the shipped weights as they are.")] = None,
    seed: Seed = 0,
    device: Device = "cpu",
    as_json: AsJson = False,
) -> None:
    """Train a shipped model from nothing, and write its weights and manifest."""
    from remora.jobs.rebuild import rebuild
    from remora.models.model import Training

    with progress(f"Training {name}") as advance:
        path = rebuild(name, Training(seed, device, advance), out)
    if as_json:
        print_json({"weights": path, "manifest": path.with_suffix(".json")})
    else:
        print(f"Wrote {path} and its manifest.")
