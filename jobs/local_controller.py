"""A controller as a child process, on a free loopback port."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from remora.client import STARTING_S
from remora.errors import RemoraError

POLL_S = 0.05


@contextmanager
def local_controller(db: str, *flags: str) -> Iterator[str]:
    """Yields its URL once it is ready. `REMORA_*` variables meant for another controller do not reach it."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("REMORA_")}
    environment["REMORA_DB"] = db  # A password stays out of the list of processes.
    command = [sys.executable, "-m", "remora.cli", "serve", "--port", "0", *flags]
    with tempfile.TemporaryDirectory() as folder:
        log_path = Path(folder) / "log"
        with log_path.open("wb") as log, subprocess.Popen(command, stderr=log, env=environment) as process:
            try:
                yield _url_when_ready(process, log_path)
            finally:
                process.terminate()


def _url_when_ready(process: subprocess.Popen[bytes], log_path: Path) -> str:
    deadline = time.monotonic() + STARTING_S
    while process.poll() is None and time.monotonic() < deadline:
        whole_lines = log_path.read_text().split("\n")[:-1]
        entries = {
            entry["event"]: entry for entry in (json.loads(line) for line in whole_lines if line.startswith("{"))
        }
        if "ready" in entries:
            return entries["listening"]["url"]
        time.sleep(POLL_S)
    raise RemoraError(f"the controller did not start:\n{log_path.read_text().strip()}")
