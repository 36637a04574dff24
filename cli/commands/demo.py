import os
import signal
import sys
from typing import Annotated, Any

import typer

from remora.cli.options import DEFAULT_DB, AsJson, Db
from remora.cli.output import print_json, print_table, progress

WATCHED_INTERVAL_S = 0.2  # Slow enough to follow on the dashboard.

app = typer.Typer()


@app.command()
def demo(
    steps: Annotated[int, typer.Option(min=1, help="Drops for each task.")] = 150,
    browser: Annotated[bool, typer.Option(help="Open the dashboard, where there is a screen.")] = True,
    db: Db = DEFAULT_DB,
    as_json: AsJson = False,
) -> None:
    """Run a controller and a simulated RAN over HTTP, and print the gains over the baselines."""
    from remora.client import Client
    from remora.jobs.demo import play
    from remora.jobs.local_controller import local_controller
    from remora.rem_store.rem import Rem

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # So that the controller is stopped too.
    with Rem.open(db) as rem:
        where = rem.database.name
    typer.echo(
        "Starting the controller. That takes seconds, or a minute or two if its kernels are not compiled yet.", err=True
    )
    with local_controller(db, "--commit-wait-ms", "5000") as url, Client(url) as client:
        dashboard = f"{url}/#network=demo-madrid&task=muting"
        typer.echo(f"Dashboard: {dashboard}", err=True)
        watched = browser and _open_on_screen(dashboard)
        with progress("Playing both RANs") as advance:
            runs = play(client, steps, WATCHED_INTERVAL_S if watched else 0.0, advance)
    if as_json:
        print_json({"runs": runs, "rem": where})
        return
    columns = ["Task", "Reward", "Remora", "Baseline", "Gain", "Mean throughput"]
    print_table(columns, map(_row, runs), f"{steps} held-out drops a task, each also played with its baseline")
    decisions = sum(count for run in runs for source, count in run["sources"].items() if source != "held")
    print(f"{decisions} decisions and {sum(run['feedback_sent'] for run in runs)} rewards are in the REM, {where}.")
    print("`remora serve` shows them on the dashboard.")


def _open_on_screen(url: str) -> bool:
    import webbrowser

    # With no screen, Linux would start a text browser over the demo's own terminal.
    reachable = sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
    return reachable and webbrowser.open(url)


def _row(run: dict[str, Any]) -> list[str]:
    ours, baseline = (f"{run[name] / 1e6:.3g} M{run['unit']}" for name in ("reward", "baseline_reward"))
    changes = ("none" if run[name] is None else f"{run[name]:+.1%}" for name in ("gain", "mean_throughput_change"))
    reward = "edge throughput" if run["task"] == "muting" else "energy efficiency"
    return [f"{run['task']} ({run['scenario']})", reward, ours, f"{baseline} ({run['baseline']})", *changes]
