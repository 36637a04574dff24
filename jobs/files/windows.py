"""A recorded trace as requests: its readings in order of time, merged by window."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain, groupby
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from remora.contract import Task
from remora.errors import RemoraError
from remora.jobs.files.cell_list import PARTS
from remora.jobs.files.measurements import Counts, LogReader, Reading
from remora.limits import MAX_CELLS, MAX_UES

MICROSECONDS = 1_000_000
NEEDED: dict[Task, tuple[str, ...]] = {
    "muting": ("bandwidth_hz=20e6", "max_power_dbm=43"),
    "association": ("bandwidth_hz=20e6", "subchannels=100", "max_power_dbm=43", "operating_power_w=100"),
}


class Window(NamedTuple):
    start_s: float
    request: dict[str, Any]


def windows(
    path: Path, reader: LogReader, counts: Counts, task: Task, network: str, width_s: float
) -> Iterator[Window]:
    """Windows count from the first time in the file. With a width of 0, each distinct time is one."""
    width_us = max(1, round(width_s * MICROSECONDS))
    # SQLite sorts on disk, so memory does not grow with the trace. Its nameless file goes when it is closed.
    with closing(sqlite3.connect("")) as spool:
        spool.execute("CREATE TABLE readings (time_us, ue)")
        rows = ((round(each.time_s * MICROSECONDS), _as_ue(each)) for each in reader.read(path, counts))
        spool.executemany("INSERT INTO readings VALUES (?, ?)", rows)
        reader.cells.check_patterns()
        common = {"task": task, "network": network, **_radio_and_limits(reader, task)}
        ordered = spool.execute("SELECT time_us, ue FROM readings ORDER BY time_us, rowid")
        first = ordered.fetchone()
        for index, group in groupby(chain([first], ordered), lambda row: (row[0] - first[0]) // width_us):
            ues = _latest(group)
            yield Window(
                (first[0] + index * width_us) / MICROSECONDS, common | {"cells": _cells(reader, ues), "ues": ues}
            )


def _as_ue(reading: Reading) -> bytes:
    ue: dict[str, Any] = {"id": reading.ue, "path_loss_db": reading.loss_db}
    if reading.position_m:
        ue["x_m"], ue["y_m"] = reading.position_m
    if reading.cell:
        ue["serving_cell"] = reading.cell
        for name, angle_deg in zip(("azimuth_deg", "elevation_deg"), reading.angles_deg, strict=True):
            if angle_deg == angle_deg:
                ue[name] = {reading.cell: angle_deg}
    return orjson.dumps(ue)


def _latest(rows: Iterable[tuple[int, bytes]]) -> list[dict[str, Any]]:
    """Each UE's last reading. Rows of one time add up, as in a log with a row for each link."""
    latest: dict[str, tuple[int, dict[str, Any]]] = {}
    for time_us, packed in rows:
        ue = orjson.loads(packed)
        before_us, before = latest.get(ue["id"], (None, ue))
        if before_us == time_us:
            by_cell = {name: before[name] | ue.get(name, {}) for name in before if type(before[name]) is dict}
            agreed = before.get("serving_cell") == ue.get("serving_cell")
            ue = before | ue | by_cell | ({} if agreed else {"serving_cell": None})
        latest[ue["id"]] = time_us, ue
        if len(latest) > MAX_UES:
            raise RemoraError(f"a window holds more than the {MAX_UES} UEs that a request may: give a shorter --window")
    return [latest[id_][1] for id_ in sorted(latest)]


def _cells(reader: LogReader, ues: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """All of them where a request can hold that many, else those that are heard."""
    cells = reader.cells.by_id
    if len(cells) <= MAX_CELLS:
        return list(cells.values())
    heard = sorted({cell for ue in ues for cell in ue["path_loss_db"]})
    if not 0 < len(heard) <= MAX_CELLS:
        raise RemoraError(f"a window's UEs hear {len(heard)} cells, and a request takes 1 to {MAX_CELLS}: see --window")
    return [cells[id_] for id_ in heard]


def _radio_and_limits(reader: LogReader, task: Task) -> dict[str, Any]:
    """Also checks that the user has stated all that a trace does not."""
    parts = {part: {s.name: s.value for s in reader.settings if s.part == part} for part in PARTS}
    if link := parts.pop("link"):
        parts["radio"]["link"] = link
    cells = reader.cells.by_id.values()
    if not cells:
        raise RemoraError("the trace holds positions alone: list the cells with --cells, and give the map with --db")
    if all("bandwidth_hz" in cell for cell in cells):
        parts["radio"].setdefault("bandwidth_hz", min(cell["bandwidth_hz"] for cell in cells))
    unstated = [
        f"--set {example}"
        for example in NEEDED[task]
        if (name := example.partition("=")[0]) not in parts["radio"] and not all(name in cell for cell in cells)
    ]
    if unstated:
        raise RemoraError(f"{task} needs what the files do not state for every cell: give, say, {' '.join(unstated)}")
    return parts
