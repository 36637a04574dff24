"""The entry point: gathers the commands, and prints users' errors without a traceback."""

import importlib
import os
import pkgutil
import sys

import typer

from remora.cli import commands
from remora.errors import RemoraError


def build_app() -> typer.Typer:
    # Plain help: importing Rich for it would double the time that it takes.
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"terminal_width": 120},
    )
    app.callback(help="An xApp-style RAN controller: association, muting and a radio environment map.")(lambda: None)
    for module in pkgutil.iter_modules(commands.__path__):
        app.add_typer(importlib.import_module(f"{commands.__name__}.{module.name}").app)
    return app


def main() -> None:
    # The matrices are small: a pool of threads costs more than it gains. Jobs use the cores through processes.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    try:
        build_app()(prog_name="remora")
    except (RemoraError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
