"""`remora simulate`: the bundled RAN, against any controller."""

from enum import StrEnum
from typing import Annotated, Any

import typer

from remora.cli.options import AsJson, Seed, Token, TokenFile, read_token
from remora.cli.output import print_json, print_table, progress
from remora.cli.scenario_options import OwnNetwork, ScenarioName

app = typer.Typer()


class Mode(StrEnum):
    moving = "moving"
    stateless = "stateless"
    drops = "drops"


@app.command()
def simulate(
    scenario: ScenarioName,
    url: Annotated[str, typer.Option(envvar="REMORA_URL", help="The controller.")] = "http://127.0.0.1:8080",
    steps: Annotated[int, typer.Option(min=0, help="0 runs until it is stopped.")] = 100,
    network: OwnNetwork = None,
    model: Annotated[str | None, typer.Option(help="Ask for this model in place of the active one.")] = None,
    token: Token = None,
    token_file: TokenFile = None,
    interval_s: Annotated[float, typer.Option(min=0, max=86_400, help="Start steps at least this far apart.")] = 0.0,
    mode: Annotated[
        Mode, typer.Option(help="UEs move; they move but the RAN tells no state; or each step is a new drop.")
    ] = Mode.moving,
    held_out: Annotated[bool, typer.Option("--held-out", help="Use the positions that `evaluate` uses.")] = False,
    wait_s: Annotated[float, typer.Option(min=0, help="How long to wait for the controller at the start.")] = 20.0,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Run a simulated RAN under a controller, and print its gain over the RAN's own rule on the same steps."""
    import signal
    import threading

    from remora.client import Client
    from remora.simulator.ran import run
    from remora.simulator.scenario import load_scenario

    loaded, stop = load_scenario(scenario), threading.Event()
    loop: dict[str, Any] = {"network": network, "model": model, "seed": seed, "mode": mode.value}
    loop["split"] = "test" if held_out else "train"
    with Client(url, read_token(token, token_file), patience_s=1.0) as client:
        client.wait_until_ready(wait_s)
        for ending in (signal.SIGINT, signal.SIGTERM):
            signal.signal(ending, lambda *_: stop.set())
        with progress(f"Simulating {loaded.name}") as advance:
            summary = run(loaded, client, steps or None, interval_s=interval_s, progress=advance, stop=stop, **loop)
    if as_json:
        print_json(summary)
    else:
        _print_summary(summary)


def _print_summary(summary: dict[str, Any]) -> None:
    def share(name: str, form: str = "+.1%") -> str:
        return "none" if summary[name] is None else format(summary[name], form)

    what = "Edge throughput" if summary["task"] == "muting" else "Energy efficiency"
    rewards = (f"{summary[name] / 1e6:.4g} M{summary['unit']}" for name in ("reward", "baseline_reward"))
    rows = [(what, *rewards, share("gain")), ("Mean throughput", "", "", share("mean_throughput_change"))]
    if summary["task"] == "association":
        rows.append(("Floors met", share("floors_met", ".1%"), share("baseline_floors_met", ".1%"), ""))
    title = f"{summary['scenario']}, {summary['steps']} steps"
    print_table(["", "Controller", summary["baseline"].capitalize(), "Change"], rows, title)
    sources = ", ".join(f"{count} {source}" for source, count in summary["sources"].items())
    print(f"Actions: {sources}. Feedback sent: {summary['feedback_sent']}.", end=" ")
    print(f"Handovers: {summary['handovers']}. On/off switches: {summary['switches']}.")
