"""`remora train`"""

import sys
import time
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from remora.cli.options import DEFAULT_DB, AsJson, Db, Device, Network, Seed, TaskName
from remora.cli.output import print_json, print_table, progress

if TYPE_CHECKING:
    from remora.jobs.bootstrap import Interval
    from remora.jobs.train import Result

app = typer.Typer()


@app.command()
def train(
    task: Annotated[TaskName, typer.Option(help="Which of the network's two models.")],
    network: Network = "default",
    db: Db = DEFAULT_DB,
    model: Annotated[str | None, typer.Option(help="Start from this name or version, not the active model.")] = None,
    latest: Annotated[
        int, typer.Option(min=250, max=10**9, help="Read at most this many of the latest rows.")
    ] = 50_000,
    every: Annotated[
        float | None,
        typer.Option(min=0.1, max=1e7, metavar="SECONDS", help="Keep running, and train whenever the log has grown."),
    ] = None,
    seed: Seed = 0,
    device: Device = "cpu",
    as_json: AsJson = False,
) -> None:
    """Retrain a network's model from the REM, and promote it if it passes the gate."""
    from remora.jobs import train as retraining
    from remora.rem_store.errors import Conflict, Unavailable
    from remora.rem_store.rem import Rem

    job = retraining.Job(network, task.value, model, latest, seed, device, repeating=every is not None)
    while True:
        try:
            with Rem.open(db, create=every is not None) as rem:
                if every is None or retraining.is_due(rem, job):
                    with progress("Training") as advance:
                        result = retraining.train(rem, job, advance)
                    _show(result, as_json)
        except (Conflict, Unavailable) as error:
            if every is None:
                raise
            print(f"Will try again: {error}", file=sys.stderr)
        if every is None:
            return
        time.sleep(every)


def _share(interval: "Interval") -> str:
    return f"{interval.mean:+.1%} ({interval.low:+.1%} to {interval.high:+.1%})"


def _show(result: "Result", as_json: bool) -> None:
    judgement, entry = result.judgement, result.entry
    if as_json:
        model = entry and {name: getattr(entry, name) for name in ("name", "version", "parent", "rows_used")}
        print_json(asdict(judgement) | {"model": model, "usable_rows": result.usable_rows, "left_out": result.left_out})
    else:
        left_out = ", ".join(f"{rows} {fault.replace('_', ' ')}" for fault, rows in result.left_out.items() if rows)
        print(f"{result.usable_rows} usable rows. Left out: {left_out or 'none'}.")
        if entry and judgement.error and judgement.against_active and judgement.against_blind:
            gains = ("", _share(judgement.against_active), _share(judgement.against_blind))
            print_table(
                ["Predictor", "Error of ln throughput", "Squared error that the candidate removes"],
                [(name, f"{rms:.3f}", gain) for (name, rms), gain in zip(judgement.error.items(), gains, strict=True)],
                f"{entry.name} ({entry.version}): {entry.rows_used} rows used, {judgement.held_out_rows} held out",
            )
        if judgement.reward_change:
            comparable = f"on the {judgement.reward_rows} rows where the two models can be compared"
            print(f"Estimated change in reward, {comparable}: {_share(judgement.reward_change)}.")
        print(f"{judgement.verdict.capitalize()}: {judgement.reason}.")
        if judgement.advice:
            print(f"Next: {judgement.advice}.")
    sys.stdout.flush()
