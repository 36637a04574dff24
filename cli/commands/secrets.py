from pathlib import Path
from typing import Annotated

import typer

from remora.cli.options import AsJson
from remora.cli.output import print_json

app = typer.Typer()


@app.command()
def secrets(
    folder: Annotated[Path, typer.Argument(help="Where to keep them. Those already there stay as they are.")],
    url: Annotated[str, typer.Option(help="Where a browser reaches the controller.")] = "http://127.0.0.1:8080",
    as_json: AsJson = False,
) -> None:
    """Make an access token and a PostgreSQL password, and print the dashboard's link."""
    from remora.jobs.secrets import make_secrets

    link = f"{url}/?token={make_secrets(folder)}"
    if as_json:
        print_json({"dashboard": link})
    else:
        print(f"Dashboard: {link}")
