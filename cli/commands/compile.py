"""`remora compile`"""

from typing import Any, get_args

import typer

app = typer.Typer()


@app.command("compile")
def compile_kernels() -> None:
    """Compile the Numba kernels now, on two cores. Otherwise the first start after an install does it, on one."""
    from joblib import Parallel, delayed

    from remora.contract import Task

    typer.echo("Compiling the kernels. The first time takes about a minute.", err=True)
    Parallel(n_jobs=2)(delayed(_play)(task) for task in get_args(Task))


def _play(task: Any) -> None:
    from remora.service.controller import Controller
    from remora.service.rehearsal import rehearse
    from remora.service.settings import Settings
    from remora.simulator.scenario import load_scenario

    controller = Controller(Settings("sqlite:///never-opened.db"))
    controller.roster.load_defaults()
    rehearse(controller, task)
    if task == "muting":  # The simulator has kernels only for this task.
        drop = load_scenario("madrid").drop(0, "train")
        drop.measure(drop.all_on())
