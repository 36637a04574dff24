"""`remora drive`"""

import importlib
from enum import StrEnum
from itertools import islice
from typing import Annotated

import typer

from remora.cli.options import AsJson, Seed, Token, TokenFile, read_token
from remora.cli.output import print_json, print_table, progress
from remora.errors import RemoraError

app = typer.Typer()


class EmulatorName(StrEnum):
    crrm = "crrm"
    aimm = "aimm"


@app.command()
def drive(
    emulator: EmulatorName,
    url: Annotated[str, typer.Option(envvar="REMORA_URL", help="The controller.")] = "http://127.0.0.1:8080",
    token: Token = None,
    token_file: TokenFile = None,
    network: Annotated[str | None, typer.Option(help="The REM's partition. Default: the emulator's name.")] = None,
    steps: Annotated[int, typer.Option(min=1, max=10**9, help="How many decisions.")] = 100,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Run an example network in an outside emulator, with a controller muting its cells."""
    from remora.client import Client

    try:
        adapter = importlib.import_module(f"remora.simulator.adapters.{emulator}")
    except ModuleNotFoundError as error:
        raise RemoraError(f"{error}: install Remora with its `{emulator}` extra") from error
    answered, edge_bps, all_on_bps = 0, 0.0, 0.0
    with Client(url, read_token(token, token_file)) as client, progress(emulator) as advance:
        client.wait_until_ready(patience_s=10)
        for step, (reward, baseline) in enumerate(islice(adapter.run(client, network or emulator, seed), steps), 1):
            if reward is not None:
                answered, edge_bps, all_on_bps = answered + 1, edge_bps + reward, all_on_bps + baseline
            advance(step / steps)
    if not answered:
        raise RemoraError("the controller gave no reward on any step: see its log")
    result = {"steps": answered, "edge_throughput_bps": edge_bps / answered, "all_on_bps": all_on_bps / answered}
    if as_json:
        return print_json(result | {"gain": edge_bps / all_on_bps - 1})
    row = answered, f"{edge_bps / answered:,.0f}", f"{all_on_bps / answered:,.0f}", f"{edge_bps / all_on_bps - 1:+.1%}"
    print_table(["Steps", "Edge throughput (bit/s)", "With all cells on", "Gain"], [row])
