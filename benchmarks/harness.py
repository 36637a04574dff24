"""What the benchmarks share: running a whole command, and writing a Markdown table."""

import os
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import orjson

POLL_S = 0.005


@dataclass(frozen=True)
class Run:
    output: bytes
    wall_s: float
    cpu_s: float
    peak_mb: float  # Of the command's own process.

    @property
    def result(self) -> Any:
        return orjson.loads(self.output)


def remora(*arguments: object, cwd: Path | None = None) -> Run:
    """Run one command with `--json`, and measure it. Linux only."""
    command = [sys.executable, "-m", "remora.cli", *map(str, arguments), "--json"]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("REMORA_")}
    started_s, peak_kb = time.perf_counter(), 0
    with TemporaryFile() as output, subprocess.Popen(command, cwd=cwd, env=environment, stdout=output) as process:
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            # The kernel's own peak for a child starts from its parent's size.
            status = Path(f"/proc/{process.pid}/status").read_text().split()
            peak_kb = int(status[status.index("VmHWM:") + 1]) if "VmHWM:" in status else peak_kb
            time.sleep(POLL_S)
        wall_s, (_, failed, usage) = time.perf_counter() - started_s, ended
        if failed:
            sys.exit(f"remora {arguments[0]} failed")
        output.seek(0)
        return Run(output.read(), wall_s, usage.ru_utime + usage.ru_stime, peak_kb / 1024)


def markdown(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    return "".join(f"| {' | '.join(map(str, row))} |\n" for row in (header, ["---"] * len(header), *rows))
