"""`remora models`"""

from datetime import UTC, datetime
from typing import Annotated

import typer

from remora.cli.options import DEFAULT_DB, AsJson, Db, Network, TaskName
from remora.cli.output import print_json, print_table

app = typer.Typer(
    name="models", help="The registry: list models, and change which one is active.", no_args_is_help=True
)


@app.command("list")
def list_(
    network: Annotated[str | None, typer.Option(help="Only this network.")] = None,
    task: Annotated[TaskName | None, typer.Option(help="Only this task.")] = None,
    db: Db = DEFAULT_DB,
    as_json: AsJson = False,
) -> None:
    """The shipped models, and the retrained ones with their gate results."""
    from remora.jobs import versions
    from remora.rem_store.rem import Rem

    with Rem.open(db) as rem:
        listed = versions.listing(rem.registry, network, task.value if task else None)
    if as_json:
        return print_json(listed)
    rows = [
        [
            *(each.get(column) or "" for column in ("network", "task", "name", "version", "parent", "rows_used")),
            each["verdict"] or "",
            f"{datetime.fromtimestamp(each['created_at_s'], UTC):%Y-%m-%d %H:%M}" if "created_at_s" in each else "",
            ", ".join(each["active_in"]),
        ]
        for each in listed
    ]
    print_table(["Network", "Task", "Name", "Version", "Parent", "Rows", "Gate", "Trained (UTC)", "Active in"], rows)


@app.command()
def promote(
    model: Annotated[str, typer.Argument(help="A name or version from `remora models list`.")],
    network: Network = "default",
    task: Annotated[TaskName | None, typer.Option(help="Refuse a model for the other task.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Even if the gate turned it down.")] = False,
    db: Db = DEFAULT_DB,
    as_json: AsJson = False,
) -> None:
    """Make a model the active one. Running controllers follow within seconds."""
    from remora.jobs import versions
    from remora.rem_store.rem import Rem

    with Rem.open(db, create=False) as rem:
        promoted = versions.promote(rem.registry, network, model, task.value if task else None, force)
        _show_active(network, promoted.task, rem.registry.active()[network, promoted.task], as_json)


@app.command()
def rollback(
    task: Annotated[TaskName, typer.Option(help="Which of the network's two models.")],
    network: Network = "default",
    db: Db = DEFAULT_DB,
    as_json: AsJson = False,
) -> None:
    """Undo the latest promotion. Repeat it to go further back, down to the shipped model."""
    from remora.rem_store.rem import Rem

    with Rem.open(db, create=False) as rem:
        _show_active(network, task.value, rem.registry.rollback(network, task.value), as_json)


def _show_active(network: str, task: str, model: str | None, as_json: bool) -> None:
    if as_json:
        return print_json({"network": network, "task": task, "active": model})
    print(f"The active {task} model of network {network!r} is now {model or 'the shipped default'}.")
