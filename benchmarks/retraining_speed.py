"""Times `remora sweep` and `remora train` at the REM paper's 150 drops and at ten times that.

python benchmarks/retraining_speed.py [SCENARIO]
"""

import sys
from tempfile import TemporaryDirectory

from harness import markdown, remora


def main(scenario: str = "madrid") -> None:
    rows = []
    for drops in (150, 1_500):
        with TemporaryDirectory() as folder:
            where = "--db", f"sqlite:///{folder}/rem.db", "--network", "timed"
            for command in (("sweep", scenario, "--drops", drops), ("train", "--task", "muting")):
                run = remora(*command, *where)
                rows.append([command[0], f"{drops:,}", *(f"{x:,.0f}" for x in (run.wall_s, run.cpu_s, run.peak_mb))])
    print(markdown(["Command", "Drops", "Seconds", "CPU-seconds", "Peak MB of one process"], rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
