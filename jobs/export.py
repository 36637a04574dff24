"""The REM as flat tables, streamed into CSV or Parquet."""

import csv
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from sqlalchemy import select

from remora.action import Measurement, Outcome
from remora.errors import RemoraError
from remora.rem_store.rem import Rem
from remora.rem_store.schema import map_layers, tallies
from remora.rem_store.stored import SWEEP, Stored
from remora.report import NONE

Rows = Iterator[tuple[Any, ...]]
Columns = dict[str, type]
Progress = Callable[[float], None]

DECISIONS_A_STEP = 1_000
ROWS_A_GROUP = 20_000
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "'")  # With the last, the added quote can be taken off again.

KEYS: Columns = {"decision_id": str, "network": str, "task": str, "time": datetime}
SCALARS: Columns = {
    **dict.fromkeys(("request_id", "source", "model_name", "model_version"), str),
    **dict.fromkeys(("cells", "ues", "unmet_ues"), int),
    **dict.fromkeys(("propensity", "latency_ms", "predicted_reward", "reward", "baseline_reward"), float),
    **dict.fromkeys(("power_w", "mean_throughput_bps"), float),
}
PLACE: Columns = {"x_m": float, "y_m": float}
ANGLES: Columns = {"azimuth_deg": float, "elevation_deg": float}
COLUMNS: dict[str, Columns] = {
    "decisions": KEYS | SCALARS | {"muted_cells": str, "applied_muted_cells": str, "kmeans_state": str},
    "ues": KEYS
    | {"pattern": int, "ue": str, **PLACE, "cell": str, "path_loss_db": float, "subchannel": int, "power_w": float}
    | {"throughput_bps": float, "connected": bool},
    "links": KEYS | {"ue": str, **PLACE, "cell": str, "path_loss_db": float, "doubt_db": float, **ANGLES},
    "map": {"network": str, "cell": str, "cell_x_m": float, "cell_y_m": float, "carrier": str, **PLACE}
    | {"path_loss_db": float, "deviation_db": float, **ANGLES},
}


def export(
    rem: Rem,
    table: str,
    path: Path,
    network: str | None,
    task: str | None,
    overwrite: bool = False,
    progress: Progress = lambda share_done: None,
) -> int:
    """Returns how many rows it wrote. The file appears only once it is whole."""
    writers: dict[str, Callable[[Path, Columns, Rows], int]] = {".csv": _write_csv, ".parquet": _write_parquet}
    if path.suffix.lower() not in writers:
        raise RemoraError(f"cannot tell the format of {path}: end its name in .csv or .parquet")
    if path.exists() and not overwrite:
        raise RemoraError(f"{path} is there already: give another name, or --overwrite")
    if not path.parent.is_dir():
        raise RemoraError(f"there is no folder {path.parent}")
    if table == "map":
        rows = _map_rows(rem, network)
    else:
        rows_of = {"decisions": _decision_rows, "ues": _ue_rows, "links": _link_rows}[table]
        rows = (row for stored in _stored(rem, network, task, progress) for row in rows_of(stored))
    partial = path.with_name(f".{path.name}.partial")
    try:
        written = writers[path.suffix.lower()](partial, COLUMNS[table], rows)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    return written


def _stored(rem: Rem, network: str | None, task: str | None, progress: Progress) -> Iterator[Stored]:
    with rem.database.reading() as connection:
        parts = connection.execute(select(tallies).order_by(*tallies.primary_key)).all()
    wanted = [part for part in parts if network in (None, part.network) and task in (None, part.task)]
    if not wanted and (network or task):
        raise RemoraError("the REM has no decisions of that network and task: see `remora rem stats`")
    total = sum(part.decisions + part.sweeps for part in wanted)
    for done, stored in enumerate(stored for part in wanted for stored in rem.log.stream(part.network, part.task)):
        if done and done % DECISIONS_A_STEP == 0:
            progress(min(1.0, done / total))
        yield stored


def _keys(stored: Stored) -> tuple[Any, ...]:
    return stored.id, stored.network, stored.task, datetime.fromtimestamp(stored.created_at_s, UTC)


def _json(value: Any) -> str | None:
    return None if value is None else orjson.dumps(value).decode()


def _known(values: Any) -> list[Any]:
    known = values.astype(object)
    known[~np.isfinite(values)] = None
    return known.tolist()


def _decision_rows(stored: Stored) -> Rows:
    muted = applied = stored.answer and stored.answer["muted_cells"]
    if (action := stored.applied) is None:
        applied = None
    elif (action.muted != stored.action.muted).any():
        applied = [stored.report.cells.ids[cell] for cell in np.flatnonzero(action.muted)]
    scalars = (getattr(stored, name) for name in SCALARS)
    yield *_keys(stored), *scalars, _json(muted), _json(applied), _json(stored.kmeans_state)


def _ue_rows(stored: Stored) -> Rows:
    """What was applied and measured; the answer itself until feedback."""
    report, keys, ues = stored.report, _keys(stored), stored.ues
    nothing, outcomes = [None] * ues, stored.experience.outcomes
    unmeasured = Measurement(np.full(ues, np.nan), np.array(nothing))
    for pattern, outcome in enumerate(outcomes or [Outcome(stored.action, unmeasured, None)]):
        action, measured = outcome.action, outcome.measurement
        columns = (
            [pattern if stored.source == SWEEP else None] * ues,
            report.ues.ids,
            *_known(report.ues.position_m.T),
            [None if cell == NONE else report.cells.ids[cell] for cell in action.serving.tolist()],
            _known(np.where(action.assigned, report.path_loss_db[np.arange(ues), action.serving], np.nan)),
            nothing if action.subchannel is None else np.where(action.assigned, action.subchannel, None).tolist(),  # type: ignore[call-overload]
            nothing if action.power_w is None else action.power_w.tolist(),
            _known(measured.throughput_bps),
            measured.connected.tolist(),
        )
        yield from (keys + row for row in zip(*columns, strict=True))


def _link_rows(stored: Stored) -> Rows:
    report, keys = stored.report, _keys(stored)
    ues, cells = np.nonzero(report.heard)
    arrays = report.path_loss_db, report.doubt_db, report.azimuth_deg, report.elevation_deg
    columns = (
        [report.ues.ids[ue] for ue in ues.tolist()],
        *_known(report.ues.position_m[ues].T),
        [report.cells.ids[cell] for cell in cells.tolist()],
        *(_known(array[ues, cells]) for array in arrays),
    )
    yield from (keys + row for row in zip(*columns, strict=True))


def _map_rows(rem: Rem, network: str | None) -> Rows:
    from remora.rem_store import layers, spots  # Only this table needs Numba.

    query = select(*(map_layers.c[name] for name in layers.LayerId._fields)).order_by("network", "cell", "key")
    with rem.database.reading() as connection:
        found = connection.execute(query if network is None else query.filter_by(network=network)).all()
    if not found and network:
        raise RemoraError(f"the REM has no map of network {network!r}: see `remora rem stats`")
    for layer in (layers.LayerId(*row) for row in found):
        rows = layers.read_layers(rem.database, [layer])[0].rows()
        rows = rows[rows[:, spots.HEARD] > 0]
        rows[:, spots.VARIANCE_DB2] **= 0.5
        wanted = spots.X_M, spots.Y_M, spots.LOSS_DB, spots.VARIANCE_DB2, spots.AZIMUTH_DEG, spots.ELEVATION_DEG
        yield from ((*layer, *row) for row in _known(rows[:, wanted]))


def _write_csv(path: Path, columns: Columns, rows: Iterable[tuple[Any, ...]]) -> int:
    """Text that a spreadsheet would run as a formula gets a quote in front."""
    texts, written = [place for place, kind in enumerate(columns.values()) if kind is str], 0
    with path.open("w", encoding="utf-8", newline="") as file:
        # Where semicolons separate, a spreadsheet would start a new entry inside text that is not in quotes.
        plain, quoted = csv.writer(file), csv.writer(file, quoting=csv.QUOTE_ALL)
        plain.writerow(columns)
        for row in map(list, rows):
            writer = plain
            for place in texts:
                if text := row[place]:
                    writer = quoted if ";" in text or "\t" in text else writer
                    row[place] = f"'{text}" if text.lstrip(" ").startswith(FORMULA_STARTS) else text
            writer.writerow(row)
            written += 1
    return written


def _write_parquet(path: Path, columns: Columns, rows: Rows) -> int:
    import pyarrow as pa
    from pyarrow import parquet

    types = {
        str: pa.string(),
        int: pa.int64(),
        float: pa.float64(),
        bool: pa.bool_(),
        datetime: pa.timestamp("us", "UTC"),
    }
    schema, written = pa.schema([(name, types[kind]) for name, kind in columns.items()]), 0
    with parquet.ParquetWriter(path, schema, compression="zstd") as writer:
        while group := list(islice(rows, ROWS_A_GROUP)):
            writer.write_batch(pa.record_batch([list(column) for column in zip(*group, strict=True)], schema=schema))
            written += len(group)
    return written
