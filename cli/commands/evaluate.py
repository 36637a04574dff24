"""`remora evaluate`: models, baselines and the optimum on the same held-out drops."""

from pathlib import Path
from typing import Annotated

import typer

from remora.cli.options import DEFAULT_DB, AsJson, Db, Seed, Token, TokenFile, read_token
from remora.cli.output import print_json, print_table, progress
from remora.cli.scenario_options import Jobs, OnRay, OwnNetwork, ScenarioName

app = typer.Typer()


@app.command()
def evaluate(
    scenario: ScenarioName,
    drops: Annotated[int | None, typer.Option(min=1, max=10_000, help="Default: 100, or 12 above 100 UEs.")] = None,
    model: Annotated[
        list[str] | None, typer.Option(help="A shipped or registered name, a version or a file. Repeat for more.")
    ] = None,
    policy: Annotated[list[str] | None, typer.Option(help="Your own, as module:Class. Repeat for more.")] = None,
    url: Annotated[str | None, typer.Option(help="Score this running controller's models, through HTTP.")] = None,
    token: Token = None,
    token_file: TokenFile = None,
    network: OwnNetwork = None,
    db: Db = DEFAULT_DB,
    draws: Annotated[
        int, typer.Option(min=1, max=100, help="Muting: fading draws to search on, and to score on.")
    ] = 12,
    baselines: Annotated[bool, typer.Option(help="Include the other baselines.")] = True,
    optimum: Annotated[bool, typer.Option(help="Include the optimum, which takes most of the time.")] = True,
    out: Annotated[Path | None, typer.Option(file_okay=False, help="Write the JSON and the plots into it.")] = None,
    seed: Seed = 0,
    jobs: Jobs = 0,
    ray: OnRay = False,
    as_json: AsJson = False,
) -> None:
    """Compare models, your policies, the baselines and the optimum on paired held-out drops."""
    import sys
    from contextlib import nullcontext

    from remora.client import Client
    from remora.jobs.evaluate import presentation, run
    from remora.rem_store.rem import Rem
    from remora.simulator.scenario import load_scenario

    loaded = load_scenario(scenario)
    drops = drops or (100 if loaded.ues.count <= 100 else 12)
    settings = run.Evaluation(drops, draws, seed, model or (), policy or (), baselines, optimum)
    if policy:
        sys.path.append(str(Path.cwd()))
    if out:
        out.mkdir(parents=True, exist_ok=True)
    may_have_map = not loaded.reports.links and Path(DEFAULT_DB.removeprefix("sqlite:///")).exists()
    needs_rem = db != DEFAULT_DB or (not url and (network is not None or may_have_map))
    with (
        Client(url, read_token(token, token_file)) if url else nullcontext() as client,
        Rem.open(db, create=False) if needs_rem else nullcontext() as rem,
        progress(f"Evaluating {loaded.name}") as advance,
    ):
        result = run.evaluate(
            loaded, settings, client=client, rem=rem, network=network, jobs=jobs, ray=ray, progress=advance
        )
    if as_json:
        print_json(result)
    else:
        title = f"{loaded.name}: {drops} held-out drops, against {result['baseline']}, with 95% intervals"
        print_table(*presentation.table(result), title)
    for row in result["policies"]:
        if row["fallbacks"]:
            print(f"{row['name']} fell back in {row['fallbacks']} drops: {row['fallback_reason']}", file=sys.stderr)
    if out:
        print("Wrote", ", ".join(map(str, presentation.write_files(result, out))), file=sys.stderr)
