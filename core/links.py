"""A request's links as [ue, cell] arrays: losses, with what is no measurement taken out, and angles."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from math import inf, nan
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np

from remora.arrays import Bools, Floats
from remora.contract import DecideRequest
from remora.errors import BadInput
from remora.limits import MAX_ID_LENGTH

SENTINELS = (0.0, -200.0, 2147483647.0)  # What modems and drive-test tools write for "not measured".
PATH_LOSS_RANGE_DB = (0.01, 400.0)  # Ours: below it lie gains, in dB or linear.
RSRP_RANGE_DBM = (-200.0, 0.0)
LINKS_AT_ONCE = 2**13  # No other thread can run during one call.
REMEDIES = {
    "path_loss_db": "give positive losses in dB, such as 96.5; these look like gains or received powers",
    "rsrp_dbm": "give RSRP in dBm, such as -96.5, below the cell's `reference_power_dbm`; not losses or RSRP indices",
}


def unknown_cell(place: tuple[str | int, ...], cell: str) -> BadInput:
    return BadInput(place, f"unknown cell {cell[:MAX_ID_LENGTH]!r}: list it in `cells`, or leave it out here")


def _filled(ues: int, cells: int, value: float) -> Floats:
    values = np.empty((ues, cells))
    values.fill(value)
    return values


def _gathered(flat: Iterator[float | None], count: int) -> Floats:
    if count <= LINKS_AT_ONCE:
        return np.fromiter(flat, np.float64, count)
    sizes = (min(LINKS_AT_ONCE, count - start) for start in range(0, count, LINKS_AT_ONCE))
    return np.concatenate([_gathered(flat, size) for size in sizes])


def _by_cell(rows: list[Any], field: str, column: dict[str, int]) -> Floats:
    """From one field of each UE. NaN where a link is absent or null."""
    if len(column) > 1 and all(rows) and sum(map(len, rows)) == len(rows) * len(column):
        with suppress(KeyError):  # Then some UE names an unknown cell.
            flat = chain.from_iterable(map(itemgetter(*column), rows))
            return _gathered(flat, len(rows) * len(column)).reshape(len(rows), -1)
    links: list[int] = []
    told: list[float | None] = []
    values = _filled(len(rows), len(column), nan)
    for ue, row in enumerate(rows):
        try:
            links += [ue * len(column) + column[cell] for cell in row or ()]
        except KeyError as error:
            raise unknown_cell(("ues", ue, field), error.args[0]) from None
        told += row.values() if row else ()
    values.put(np.array(links, np.int64), np.array(told, np.float64))
    return values


def read_angles(request: DecideRequest, field: str, column: dict[str, int], most_deg: float) -> Floats:
    rows = list(map(attrgetter(field), request.ues))
    if not any(rows):
        return _filled(len(rows), len(column), nan)
    angle_deg = _by_cell(rows, field, column)
    np.putmask(angle_deg, abs(angle_deg) > most_deg, nan)
    return angle_deg


def _within(values: Floats, bounds: tuple[float, float]) -> Bools:
    return (values > bounds[0]) & (values < bounds[1])


def _rsrp_as_loss(request: DecideRequest, rsrp_dbm: Floats) -> Floats:
    for i, cell in enumerate(request.cells):
        if cell.reference_power_dbm is None and any((ue.rsrp_dbm or {}).get(cell.id) is not None for ue in request.ues):
            remedy = "a UE gives `rsrp_dbm` for this cell, so give its power per resource element"
            raise BadInput(("cells", i, "reference_power_dbm"), remedy)
    reference_dbm = np.array([cell.reference_power_dbm for cell in request.cells], np.float64)
    return np.where(_within(rsrp_dbm, RSRP_RANGE_DBM), reference_dbm - rsrp_dbm, nan)


def read_links(request: DecideRequest, column: dict[str, int]) -> tuple[Floats, tuple[str, ...]]:
    """The losses, infinite where a link is not heard, and warnings."""
    path_loss_db, warnings = None, []
    for field in REMEDIES:
        rows = list(map(attrgetter(field), request.ues))
        if not any(rows):
            continue
        values = _by_cell(rows, field, column)
        loss_db = _rsrp_as_loss(request, values) if field == "rsrp_dbm" else values
        good = _within(loss_db, PATH_LOSS_RANGE_DB)
        heard = np.count_nonzero(good)
        if path_loss_db is not None and (twice := good & (path_loss_db < inf)).any():
            raise BadInput(("ues", int(twice.any(axis=1).argmax()), field), "a link is given twice: keep one form")
        if heard < good.size and heard < sum(map(len, filter(None, rows))):
            warnings += _unmeasured(request, field, values, good)
        if heard < good.size:
            loss_db = np.where(good, loss_db, inf if path_loss_db is None else path_loss_db)
        path_loss_db = loss_db
    return _filled(len(request.ues), len(column), inf) if path_loss_db is None else path_loss_db, tuple(warnings)


def _unmeasured(request: DecideRequest, field: str, values: Floats, good: Bools) -> list[str]:
    """A warning of the links that are neither good nor null, if any. Raises `BadInput` if they are the most."""
    rows = [getattr(ue, field) or {} for ue in request.ues]
    bad = np.array([[row.get(cell.id) is not None for cell in request.cells] for row in rows]) & ~good
    if not bad.any():
        return []
    out_of_range = bad & np.isfinite(values) & ~np.isin(values, SENTINELS)
    if out_of_range.sum() > good.sum():
        place = ("ues", int(out_of_range.any(axis=1).argmax()), field)
        raise BadInput(place, f"most links are out of range: {REMEDIES[field]}")
    ue, cell = np.argwhere(bad)[0]
    return [
        f"{bad.sum()} of the links in {field} are NaN, infinite, a sentinel or out of range, and count as absent; "
        f"the first is {values[ue, cell]:g}, from UE {request.ues[ue].id!r} to cell {request.cells[cell].id!r}"
    ]
