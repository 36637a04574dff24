"""Every speed comparison, side by side in one run, written into docs/performance.md.

    python benchmarks/speed.py [SECTION ...] [--filled FOLDER]

Run it on a quiet machine, after `make test` has set up. `scale` fills a million decisions, about 8 GB; `--filled`
keeps them for the next run. `rzf` needs `pip install sionna`.
"""

import argparse
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
from fill import fill
from harness import markdown, remora
from load import Bodies, Connection, decider, decisions_a_second, in_turns

from remora.client import Client
from remora.limits import MAX_CELLS, MAX_UES
from remora.rem_store.rem import Rem
from remora.rem_store.schema import tallies
from remora.service.calibrator import LEARNT_AFTER
from remora.simulator.scenario import Scenario, load_scenario

HERE = Path(__file__).parent
sys.path.append(str(HERE.parent / "tests"))

from support.controller import Controller  # noqa: E402
from support.postgres import Postgres, free_port  # noqa: E402

PAGE = HERE.parent / "docs" / "performance.md"
CLIENTS = 32
SIZES = 10_000, 1_000_000


def papers() -> dict[str, Bodies]:
    madrid = load_scenario("madrid")
    return {
        "Association, 3 cells and 5 UEs": Bodies(load_scenario("hetnet"), 300),
        "Muting, 6 cells and 50 UEs": Bodies(madrid.changed(reports={"angles": False}), 300),
        "The same with beam angles": Bodies(madrid, 300),
        "The same with no `link`, which is then fitted": Bodies(
            madrid.changed(radio={"link": None}), 300, network="unstated"
        ),
    }


def sqlite(folder: Path, name: str) -> str:
    return f"sqlite:///{folder.absolute() / name}.db"


@contextmanager
def usual_stack(db: str) -> Iterator[int]:
    port = free_port()
    command = f"-m uvicorn --factory usual_stack:create_app --port {port} --log-level warning --timeout-keep-alive 75"
    environment = os.environ | {"USUAL_DB": db, "OMP_NUM_THREADS": "1"}
    with subprocess.Popen([sys.executable, *command.split()], cwd=HERE, env=environment) as process:
        try:
            with Client(f"http://127.0.0.1:{port}") as client:
                client.wait_until_ready()
            yield port
        finally:
            process.terminate()


def latency(folder: Path) -> str:
    rows = []
    with Controller(sqlite(folder, "ours"), patient=False) as ours, usual_stack(sqlite(folder, "usual")) as usual:
        for name, bodies in papers().items():
            calls = [decider(usual, bodies), decider(ours.port, bodies), decider(ours.port, bodies, feedback=True)]
            in_turns(calls[2:], rounds=0, each=2 * LEARNT_AFTER)
            theirs_ms, ours_ms, fed_ms = in_turns(calls, rounds=60, each=40)
            times_ms = median(theirs_ms), median(ours_ms), np.percentile(fed_ms, 99)
            cold_ms = [median(each) for each in in_turns(calls[:2], rounds=500, each=1)]
            ratios = times_ms[0] / times_ms[1], cold_ms[0] / cold_ms[1]
            rows.append([name, *(f"{ms:.2f} ms" for ms in times_ms), *(f"{ratio:.2f}x" for ratio in ratios)])
    times = "Usual stack, median", "Remora, median", "Remora, p99 with feedback"
    return markdown(["`/decide`", *times, "Faster", "Faster, call by call"], rows)


def throughput(folder: Path) -> str:
    rows, cases = [], papers()
    with Postgres() as postgres:
        postgres.stop("fast")
        postgres.start(durable=True)
        for engine, new in {"SQLite": partial(sqlite, folder), "PostgreSQL": lambda _: postgres.new_database()}.items():
            with Controller(new("ours-busy")) as ours, usual_stack(new("usual-busy")) as usual:
                for name, bodies in cases.items():
                    calls = [partial(decisions_a_second, port, bodies, CLIENTS, 15) for port in (usual, ours.port)]
                    theirs, mine = map(median, in_turns(calls, rounds=3, each=1))
                    rows.append([name, engine, f"{theirs:.0f}", f"{mine:.0f}", f"{mine / theirs:.1f}x"])
    return markdown([f"Decisions a second, {CLIENTS} clients", "Database", "Usual stack", "Remora", "More"], rows)


def resized(name: str, cells: int, ues: int, **changes: object) -> Scenario:
    """The scenario with its last kind of cell repeated up to this many cells."""
    scenario = load_scenario(name)
    *others, last = (cell.model_dump(exclude_unset=True) for cell in scenario.cells)
    return scenario.changed(cells=[*others, last | {"count": cells - len(others)}], ues={"count": ues}, **changes)


def size(folder: Path) -> str:
    cases = [("hetnet", 3, 5), ("hetnet-large", 20, 200), ("hetnet-large-free", 20, 200)]
    cases += [("urban", 6, 50), ("dense", 20, 500)]
    cases += [(name, MAX_CELLS, MAX_UES) for name in ("hetnet-large", "hetnet-large-free", "dense")]
    rows, small = [], Bodies(load_scenario("hetnet"), 50)
    with Controller(sqlite(folder, "sizes"), patient=False) as ours, ThreadPoolExecutor(1) as pool:
        for name, cells, ues in cases:
            drops = 5 if ues == MAX_UES else 20
            large = decider(ours.port, Bodies(resized(name, cells, ues), drops))
            in_turns([large], rounds=0, each=drops)  # A layout's stored map is read at its second report.
            (times_ms,) = in_turns([large], rounds=1, each=drops)
            beside = ["", ""]
            if ues == MAX_UES:
                calls = decider(ours.port, small), partial(Connection(ours.port).call, "/ric/v1/health/ready")
                running, met_ms = pool.submit(in_turns, [large], 0, drops), []
                while not running.done():
                    met_ms.append([call() for call in calls])
                    time.sleep(0.005)
                beside = [f"{np.median(ms):.1f} ms, {max(ms):.0f} ms" for ms in np.transpose(met_ms)]
            per_link = f"{1e3 * median(times_ms) / cells / ues:.1f} µs"
            rows.append([f"`{name}`", f"{cells} × {ues:,}", f"{median(times_ms):.1f} ms", per_link, *beside])
    meanwhile = [f"{what} meanwhile: median, worst" for what in ("A small request", "A health check")]
    return markdown(["Scenario", "Cells × UEs", "Median", "A link", *meanwhile], rows)


def scale(folder: Path) -> str:
    urls = [sqlite(folder, str(decisions)) for decisions in SIZES]
    for url, decisions in zip(urls, SIZES, strict=True):
        if not (folder / f"{decisions}.db").exists():
            fill(url, decisions)
    os.sync()
    bodies, overview = Bodies(load_scenario("madrid"), 100), "/dashboard/overview?network=madrid&task=muting"
    with Controller(urls[0], patient=False) as few, Controller(urls[1], patient=False) as many:
        ports = few.port, many.port
        works: dict[str, tuple[list[Callable[[], float]], int]] = {
            "`/decide`": ([decider(port, bodies, feedback=True) for port in ports], 100),
            "The dashboard's refresh": ([partial(Connection(port).call, overview) for port in ports], 20),
            "The same over the whole log": ([partial(Connection(p).call, f"{overview}&span=all") for p in ports], 5),
            "`rem stats`": ([lambda url=url: 1e3 * remora("rem", "stats", "--db", url).wall_s for url in urls], 1),
        }
        medians = {name: [*map(median, in_turns(calls, 5, each))] for name, (calls, each) in works.items()}
    rows = [[name, f"{a:.1f} ms", f"{b:.1f} ms", f"{b / a:.2f}x"] for name, (a, b) in medians.items()]
    rows.append(["File size for each `madrid` decision and its feedback", *map(_bytes_a_decision, urls), ""])
    return markdown(["Median", *(f"{decisions:,} decisions stored" for decisions in SIZES), "Ratio"], rows)


def _bytes_a_decision(url: str) -> str:
    with Rem.open(url) as rem, rem.database.reading() as connection:
        assert rem.database.path
        return f"{rem.database.path.stat().st_size / connection.execute(tallies.select()).one().decisions:,.0f} B"


def start(folder: Path) -> str:
    def help_s() -> float:
        started_s = time.perf_counter()
        subprocess.run([Path(sys.executable).with_name("remora"), "--help"], stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - started_s

    ready_s, resident_mb, cases = [], [], papers()
    for _ in range(5):
        started_s = time.perf_counter()
        with Controller(sqlite(folder, "start")) as ours:
            ready_s.append(time.perf_counter() - started_s)
            in_turns([decider(ours.port, bodies, feedback=True) for bodies in cases.values()], 0, 100)
            resident_mb.append(ours.metric("process_resident_memory_bytes") / 1e6)
    rows = [["`remora --help`", f"{median(help_s() for _ in range(9)):.2f} s"]]
    rows += [["`remora serve`, start to ready", f"{median(ready_s):.1f} s"]]
    rows += [["Resident memory, serving both tasks", f"{median(resident_mb):.0f} MB"]]
    return markdown(["", "Median"], rows)


def script(name: str, _folder: Path) -> str:
    return subprocess.run([sys.executable, HERE / name], stdout=subprocess.PIPE, text=True, check=True).stdout


SECTIONS: dict[str, Callable[[Path], str]] = {work.__name__: work for work in (latency, throughput, size, scale, start)}
SECTIONS |= {name: partial(script, f"{name}.py") for name in ("rzf", "files", "retraining_speed")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", help=", ".join(SECTIONS))
    parser.add_argument("--filled", type=Path)
    arguments = parser.parse_args()
    for name in arguments.sections or SECTIONS:
        with TemporaryDirectory() as scratch:
            table = SECTIONS[name]((name == "scale" and arguments.filled) or Path(scratch)).strip()
        print(f"{table}\n", flush=True)
        before, _, after = re.split(f"(?s)(?<=<!-- {name} -->\n)(.*?)(?=<!-- end -->)", PAGE.read_text(), maxsplit=1)
        PAGE.write_text(f"{before}{table}\n{after}")


if __name__ == "__main__":
    main()
