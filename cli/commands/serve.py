"""`remora serve`"""

from typing import Annotated, Any, Literal

import typer

from remora.cli.options import DEFAULT_DB, Db, Token, TokenFile, read_token
from remora.service.settings import Settings

app = typer.Typer()


def _option(name: str, help_: str, **more: Any) -> Any:
    return typer.Option(f"--{name}", envvar=f"REMORA_{name.upper().replace('-', '_')}", help=help_, **more)


def _port(given: str | int) -> int:
    """Kubernetes sets REMORA_PORT=tcp://ADDRESS in every pod beside a Service named `remora`. That is no setting."""
    text = str(given).strip()
    if text.startswith("tcp://"):
        return Settings.port
    if not (text.isdecimal() and int(text) <= 65535):
        raise typer.BadParameter("give a number from 0 to 65535")
    return int(text)


@app.command()
def serve(
    host: Annotated[str, _option("host", "Any address but loopback needs a token.")] = Settings.host,
    port: Annotated[int, _option("port", "0 takes a free one.", parser=_port, metavar="INTEGER")] = Settings.port,
    db: Db = DEFAULT_DB,
    explore: Annotated[float, _option("explore", "The chance of trying another safe, near-best action.")] = 0.0,
    seed: Annotated[int | None, _option("seed", "Makes exploration repeat.", min=0)] = None,
    token: Token = None,
    token_file: TokenFile = None,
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
    token = read_token(token, token_file)
    settings = Settings(db, host, port, token, explore, seed, commit_wait_ms, max_pending, log_level)

    from remora.service import server

    server.serve(settings)
