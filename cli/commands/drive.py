"""`remora drive`"""

import importlib
from enum import StrEnum
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from remora.cli.options import AsJson, Seed, TaskName, Token, TokenFile, read_token
from remora.cli.output import print_json, print_table, progress
from remora.errors import RemoraError

app = typer.Typer()


class EmulatorName(StrEnum):
    crrm = "crrm"
    aimm = "aimm"
    ns3 = "ns3"


NO_ASSOCIATION = {
    EmulatorName.crrm: "CRRM has no power for each UE",
    EmulatorName.aimm: "AIMM has no power for each UE",
    EmulatorName.ns3: "ns-3's scheduler shares out the band itself, so a UE cannot be pinned to a subchannel",
}


@app.command()
def drive(
    emulator: EmulatorName,
    task: Annotated[TaskName, typer.Option(help="Only muting applies to these emulators.")] = TaskName.muting,
    scenario: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="ns3: your own scenario, as C++ source or a built program."),
    ] = None,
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

    if task == TaskName.association:
        raise RemoraError(f"an association answer cannot be applied: {NO_ASSOCIATION[emulator]}. Use --task muting")
    if scenario and emulator != EmulatorName.ns3:
        raise RemoraError(f"--scenario is for ns3: docs/own-ran.md shows how to control your own {emulator} network")
    try:
        adapter = importlib.import_module(f"remora.simulator.adapters.{emulator}")
    except ModuleNotFoundError as error:
        raise RemoraError(f"{error}: install Remora with its `{emulator}` extra") from error
    run = partial(adapter.run_scenario, scenario) if scenario else adapter.run
    network = network or (f"ns3-{scenario.stem}" if scenario else emulator)
    answered, edge_bps, all_on_bps = 0, 0.0, 0.0
    with Client(url, read_token(token, token_file)) as client, progress(emulator) as advance:
        client.wait_until_ready(patience_s=10)
        for step, (reward, baseline) in enumerate(islice(run(client, network, seed), steps), 1):
            if reward is not None:
                answered, edge_bps, all_on_bps = answered + 1, edge_bps + reward, all_on_bps + baseline
            advance(step / steps)
    if not answered:
        raise RemoraError("the controller gave no reward on any step: see its log")
    if not all_on_bps:
        raise RemoraError("with all cells on, the edge throughput was 0 on every step: give every UE downlink traffic")
    result = {"steps": answered, "edge_throughput_bps": edge_bps / answered, "all_on_bps": all_on_bps / answered}
    if as_json:
        return print_json(result | {"gain": edge_bps / all_on_bps - 1})
    row = answered, f"{edge_bps / answered:,.0f}", f"{all_on_bps / answered:,.0f}", f"{edge_bps / all_on_bps - 1:+.1%}"
    print_table(["Steps", "Edge throughput (bit/s)", "With all cells on", "Gain"], [row])
