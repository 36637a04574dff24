"""`remora link`"""

from typing import Annotated, Any

import typer

from remora.cli.options import DEFAULT_DB, AsJson, Db, Network, TaskName
from remora.cli.output import print_json, print_table

app = typer.Typer(name="link", help="The link that each network's feedback has shown.", no_args_is_help=True)

OnlyTask = Annotated[TaskName | None, typer.Option(help="Only this task.")]
HEADINGS = {"efficiency": "Efficiency", "sinr_gap_db": "Gap (dB)", "max_bits_per_hz": "Ceiling (bit/s/Hz)"}
HEADINGS |= {"idle_power_share": "Idle power"}


@app.command()
def show(
    network: Annotated[str | None, typer.Option(help="Only this network.")] = None,
    task: OnlyTask = None,
    db: Db = DEFAULT_DB,
    as_json: AsJson = False,
) -> None:
    """Each fitted link, and why the safe baseline answers where it does."""
    from remora.rem_store.rem import Rem

    with Rem.open(db, create=False) as rem:
        shown = [each.shown() for each in rem.calibrations.all(network, task.value if task else None)]
    if as_json:
        return print_json(shown)
    if not shown:
        return print("No feedback has come yet, so no link is fitted.")
    print_table(["Network", "Task", "Feedbacks", *HEADINGS.values(), "Error", "Safe baseline"], map(_row, shown))


def _row(shown: dict[str, Any]) -> list[Any]:
    numbers = [*((shown["link"] or {}).get(name) for name in HEADINGS), shown["error"]]
    figures = ("-" if number is None else f"{number:.2f}" for number in numbers)
    return [shown["network"], shown["task"], shown["feedbacks"], *figures, shown["safe_baseline"] or "no"]


@app.command()
def reset(network: Network = "default", task: OnlyTask = None, db: Db = DEFAULT_DB) -> None:
    """Forget a network's fitted link and the harm seen in it. Running controllers follow within seconds."""
    from remora.errors import RemoraError
    from remora.rem_store.rem import Rem

    with Rem.open(db, create=False) as rem:
        if not rem.calibrations.reset(network, task.value if task else None):
            raise RemoraError(f"network {network!r} has no fitted link to reset: `remora link show` lists them")
    print(f"The link of network {network!r} is unknown again, until feedback shows it.")
