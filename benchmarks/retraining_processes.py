"""Remora's own commands as child processes, for the retraining benchmarks."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from typing import Any

REMORA = [sys.executable, "-m", "remora.cli"]


@dataclass(frozen=True)
class Run:
    result: dict[str, Any]
    wall_s: float
    cpu_s: float
    peak_mb: float


def remora(*arguments: object) -> Run:
    """Run one command with `--json`, and measure it."""
    started_s = time.perf_counter()
    with subprocess.Popen([*REMORA, *map(str, arguments), "--json"], stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"remora {arguments[0]} failed")
    return Run(
        json.loads(output), time.perf_counter() - started_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    )


def print_markdown(header: list[str], rows: list[list[str]]) -> None:
    print(*("| " + " | ".join(row) + " |" for row in (header, ["---"] * len(header), *rows)), "", sep="\n", flush=True)
