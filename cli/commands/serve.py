"""`remora serve`"""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from remora.cli.options import DEFAULT_DB, Db
from remora.errors import RemoraError
from remora.service.settings import Settings

app = typer.Typer()


def _option(name: str, help_: str, **more: Any) -> Any:
    return typer.Option(f"--{name}", envvar=f"REMORA_{name.upper().replace('-', '_')}", help=help_, **more)


@app.command()
def serve(
    host: Annotated[str, _option("host", "Any address but loopback needs a token.")] = Settings.host,
    port: Annotated[int, _option("port", "0 takes a free one.", min=0, max=65535)] = Settings.port,
    db: Db = DEFAULT_DB,
    explore: Annotated[float, _option("explore", "The chance of trying another safe, near-best action.")] = 0.0,
    seed: Annotated[int | None, _option("seed", "Makes exploration repeat.", min=0)] = None,
    token: Annotated[str | None, _option("token", "Asked of every route but health.")] = None,
    token_file: Annotated[Path | None, _option("token-file", "Holds the token.", exists=True, dir_okay=False)] = None,
    commit_wait_ms: Annotated[
        int, _option("commit-wait-ms", "How long a decision waits for a silent database.", min=1)
    ] = Settings.commit_wait_ms,
    max_pending: Annotated[
        int, _option("max-pending", "Requests in flight past which the answer is 503.", min=1)
    ] = Settings.max_pending,
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], _option("log-level", "At debug, each decision gets a line.")
    ] = "info",
) -> None:
    """Run the controller."""
    if token_file is not None:
        if token is not None:
            raise RemoraError("the token is given twice: keep --token-file, or --token and REMORA_TOKEN")
        token = token_file.read_text(encoding="utf-8-sig", errors="replace").strip()
    settings = Settings(db, host, port, token, explore, seed, commit_wait_ms, max_pending, log_level)

    from remora.service import server

    server.serve(settings)
