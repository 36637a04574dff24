"""`remora trace`"""

from pathlib import Path
from typing import Annotated

import typer

from remora.cli.options import AsJson
from remora.cli.output import print_json, print_table, progress
from remora.errors import RemoraError

app = typer.Typer()


@app.command()
def trace(
    site: Annotated[str, typer.Argument(help="A site's TOML file, or a bundled site: madrid, oldtown or midtown.")],
    out: Annotated[Path | None, typer.Option(help="The path table to write.", show_default="SITE.npz")] = None,
    as_json: AsJson = False,
) -> None:
    """Ray-trace a site into a path table for the simulator. Needs the `trace` extra."""
    from remora.simulator.path_table import describe_cells, save_path_table
    from remora.simulator.tracing.site import load_site

    layout = load_site(site)
    out = out or Path(f"{Path(site).stem}.npz")
    if out.suffix != ".npz" or out.is_dir() or not out.parent.is_dir():
        raise RemoraError(f"--out must name an .npz file in a folder that exists, not {out}.")
    try:
        from remora.simulator.tracing import tracer
    except ImportError as error:
        raise RemoraError(f"Tracing needs `pip install 'remora[trace]'`, and LLVM 19 or a GPU: {error}") from error

    with progress("Tracing") as advance:
        table = tracer.trace(layout, advance)
    save_path_table(table, out)
    points, size, cells = len(table.point_position_m), out.stat().st_size, describe_cells(table)
    if as_json:
        print_json({"file": out, "bytes": size, "points": points, "cells": cells})
    else:
        rows = ([cell["id"], f"{cell['reached_share']:.1%}", cell["median_path_loss_db"] or "-"] for cell in cells)
        print_table(["Cell", "Points reached", "Median loss (dB)"], rows)
        print(f"Wrote {points:,} points to {out} ({size / 1e6:.1f} MB).")
