"""`remora sweep`: every pattern on each drop, into the REM."""

from typing import Annotated

import typer

from remora.cli.options import DEFAULT_DB, AsJson, Db, Seed
from remora.cli.output import print_json, progress
from remora.cli.scenario_options import Jobs, OnRay, OwnNetwork, ScenarioName

app = typer.Typer()


@app.command()
def sweep(
    scenario: ScenarioName,
    drops: Annotated[int, typer.Option(min=1, max=1_000_000, help="How many drops the REM should then hold.")] = 150,
    draws: Annotated[int, typer.Option(min=1, max=100, help="Fading draws for each pattern.")] = 4,
    patterns: Annotated[int, typer.Option(min=1, max=4096, help="With more patterns, a drop tries a sample.")] = 64,
    network: OwnNetwork = None,
    db: Db = DEFAULT_DB,
    seed: Seed = 0,
    jobs: Jobs = 0,
    ray: OnRay = False,
    as_json: AsJson = False,
) -> None:
    """Measure every muting pattern on training drops, into the REM's log and map. Run it again to resume."""
    from remora.jobs import sweep as job
    from remora.rem_store.rem import Rem
    from remora.simulator.scenario import load_scenario

    loaded, settings = load_scenario(scenario), job.Sweep(drops, draws, patterns, seed)
    with Rem.open(db) as rem, progress(f"Sweeping {loaded.name}") as advance:
        result = job.sweep(loaded, rem, network or loaded.name, settings, jobs=jobs, ray=ray, progress=advance)
    if as_json:
        print_json(result)
    else:
        print("Network {network}: added {drops_added} drops with {outcomes} outcomes".format_map(result), end="; ")
        print(f"{result['drops_already_there']} were already there.")
