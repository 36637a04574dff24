"""Time `rem import`, `rem export` and `replay` at a usual size and at ten times that, as whole commands.

    python benchmarks/files.py

Start-up is in the times. Memory is the command's peak.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
from fill import fill
from harness import markdown, remora

IMPORT_ROWS = 50_000
EXPORT_DECISIONS = 4_000
REPLAY_WINDOWS = 200
UES, CELLS, NEIGHBOURS = 20, 39, 5
SETTINGS = "reference_power_dbm=12 max_power_dbm=43 bandwidth_hz=20e6 subchannels=100 operating_power_w=130"


def write_trace(folder: Path, rows: int) -> list[str]:
    """Wandering UEs that each report six cells once a second. Returns the arguments that read it."""
    rng = np.random.default_rng(0)
    cells_m, ues_m = rng.uniform(0, 3000, (CELLS, 2)).round(), rng.uniform(0, 3000, (UES, 2))
    listed = (f"c{i},{x_m},{y_m}\n" for i, (x_m, y_m) in enumerate(cells_m))
    (folder / "cells.csv").write_text("".join(["cell,x,y\n", *listed]))
    with (folder / "trace.csv").open("w") as file:
        neighbours = (f"neighbour_{n},neighbour_rsrp_dbm_{n}" for n in range(NEIGHBOURS))
        print("time,ue,x,y,cell,rsrp", *neighbours, sep=",", file=file)
        for second in range(rows // UES):
            ues_m = (ues_m + rng.normal(0, 10, ues_m.shape)) % 3000
            distance_m = np.linalg.norm(ues_m[:, None] - cells_m, axis=2) + 10
            rsrp_dbm = -10 - 33 * np.log10(distance_m) + rng.normal(0, 4, distance_m.shape)
            at = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(1.7e9 + second))
            for ue, (x_m, y_m) in enumerate(ues_m):
                links = (f"c{cell},{rsrp_dbm[ue, cell]:.2f}" for cell in np.argsort(-rsrp_dbm[ue])[: 1 + NEIGHBOURS])
                print(at, f"ue-{ue}", f"{x_m:.1f}", f"{y_m:.1f}", *links, sep=",", file=file)
    return ["trace.csv", "--cells", "cells.csv", *(f"--set={setting}" for setting in SETTINGS.split())]


def run(folder: Path, *arguments: str) -> str:
    done = remora(*arguments, cwd=folder)
    return f"{done.wall_s:.1f} s, {done.peak_mb:.0f} MB"


def measure(scale: float) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as name:
        folder, found = Path(name), {}
        trace = write_trace(folder, int(IMPORT_ROWS * scale))
        found[f"`rem import`, {IMPORT_ROWS:,} rows of six links"] = run(folder, "rem", "import", *trace)
        fill(f"sqlite:///{folder}/remora.db", int(EXPORT_DECISIONS * scale))
        for table, file in (("decisions", "d.csv"), ("decisions", "d.parquet"), ("ues", "u.csv"), ("ues", "u.parquet")):
            label = f"`rem export --table {table}` to {Path(file).suffix}, {EXPORT_DECISIONS:,} decisions of 50 UEs"
            found[label] = run(folder, "rem", "export", file, "--table", table)
        trace = write_trace(folder, int(REPLAY_WINDOWS * UES * scale))
        for task in ("muting", "association"):
            label = f"`replay --task {task}`, {REPLAY_WINDOWS} windows of {UES} UEs and {CELLS} cells"
            found[label] = run(folder, "replay", *trace, "--task", task)
        return found


if __name__ == "__main__":
    measure(0.01)  # Compiles the kernels.
    usual, tenfold = measure(1), measure(10)
    print(markdown(["Work", "Usual size", "Ten times that"], ([work, usual[work], tenfold[work]] for work in usual)))
