"""From a request to a `Report`: the checks that span fields, and the cleaning of links."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from remora.arrays import Bools, Floats, Ints
from remora.contract import DecideRequest
from remora.errors import BadInput
from remora.limits import MAX_ID_LENGTH, MAX_UES
from remora.report import NONE, Cells, Report, Ues

SENTINELS = (0.0, -200.0, 2147483647.0)  # What modems and drive-test tools write for "not measured".
PATH_LOSS_RANGE_DB = (0.01, 400.0)  # Ours: below it lie gains, in dB or linear.
RSRP_RANGE_DBM = (-200.0, 0.0)


def read_report(request: DecideRequest | Mapping[str, Any]) -> Report:
    """Check a request and turn it into arrays. Raises `BadInput`, or pydantic's error for a malformed mapping."""
    if not isinstance(request, DecideRequest):
        request = DecideRequest.model_validate(request)
    radio = request.radio
    if request.task == "association" and radio.subchannels is None:
        raise BadInput(("radio", "subchannels"), "association needs it: say into how many parts the band is split")
    subchannels = radio.subchannels or 1 if request.task == "association" else 1
    cells = _read_cells(request)
    column = places(cells.ids, "cells")
    ues = _read_ues(request, column, subchannels)
    path_loss_db, warnings = _read_links(request, column)
    return Report(
        task=request.task,
        cells=cells,
        ues=ues,
        path_loss_db=path_loss_db,
        doubt_db=np.zeros(path_loss_db.shape),
        azimuth_deg=_read_angles(request, "azimuth_deg", column, 360),
        elevation_deg=_read_angles(request, "elevation_deg", column, 90),
        allowed=np.ones(path_loss_db.shape, dtype=bool),
        wake=np.zeros(len(cells), dtype=bool),
        mute_state_given=any(cell.muted is not None for cell in request.cells),
        noise_figure_db=radio.noise_figure_db,
        subchannels=subchannels,
        min_rx_dbm=radio.min_rx_dbm,
        rate_margin_db=radio.rate_margin_db,
        max_mean_loss=request.limits.max_mean_loss,
        min_edge_share=request.limits.min_edge_share,
        warnings=warnings,
    )


def places(ids: Sequence[str], name: str) -> dict[str, int]:
    """Each id's place in its list. A repeated id is refused."""
    found = dict(zip(ids, range(len(ids)), strict=True))
    if len(found) < len(ids):
        repeat = next(found[id_] for i, id_ in enumerate(ids) if found[id_] != i)
        raise BadInput((name, repeat, "id"), f"the id {ids[repeat]!r} is repeated: give each entry its own")
    return found


def _unknown_cell(place: tuple[str | int, ...], cell: str) -> BadInput:
    return BadInput(place, f"unknown cell {cell[:MAX_ID_LENGTH]!r}: list it in `cells`, or leave it out here")


def _floats(values: list[Any]) -> Floats:
    return np.array(values, dtype=np.float64)  # None becomes NaN.


def _numbers(values: list[int | None], default: int = NONE) -> Any:
    return np.array([default if value is None else value for value in values], dtype=np.int64)


def _positions(entries: Sequence[Any], name: str) -> Floats:
    position_m = _floats([(entry.x_m, entry.y_m) for entry in entries]).reshape(-1, 2)
    halves = np.isnan(position_m[:, 0]) != np.isnan(position_m[:, 1])
    if np.count_nonzero(halves):
        raise BadInput((name, int(halves.argmax())), "half a position: give both `x_m` and `y_m`, or neither")
    return position_m


def _read_cells(request: DecideRequest) -> Cells:
    cells = request.cells
    labels = [cell.carrier or "" for cell in cells]
    widths_hz: dict[str, float] = {}
    for i, (cell, label) in enumerate(zip(cells, labels, strict=True)):
        if cell.bandwidth_hz and widths_hz.setdefault(label, cell.bandwidth_hz) != cell.bandwidth_hz:
            remedy = "cells on one carrier share its width: give the same `bandwidth_hz`, or another `carrier`"
            raise BadInput(("cells", i, "bandwidth_hz"), remedy)
        if request.task == "association" and cell.operating_power_w is None:
            raise BadInput(("cells", i, "operating_power_w"), "association needs it: give the watts drawn while on")
        if cell.antenna_rows and cell.antennas % cell.antenna_rows:
            raise BadInput(("cells", i, "antenna_rows"), f"give a number that divides the {cell.antennas} antennas")
    carriers = list(dict.fromkeys(labels))
    return Cells(
        ids=[cell.id for cell in cells],
        is_macro=np.array([cell.tier == "macro" for cell in cells]),
        can_mute=np.array([cell.can_mute and cell.tier == "small" for cell in cells]),
        muted=np.array([bool(cell.muted) for cell in cells]),
        position_m=_positions(cells, "cells"),
        max_power_dbm=_floats([cell.max_power_dbm for cell in cells]),
        carrier=_numbers([carriers.index(label) for label in labels]),
        carrier_labels=labels,
        bandwidth_hz=_floats([widths_hz.get(label, request.radio.bandwidth_hz) for label in labels]),
        antennas=_numbers([cell.antennas for cell in cells]),
        max_layers=_numbers([min(cell.max_layers, cell.antennas) for cell in cells]),
        antenna_rows=_numbers([cell.antenna_rows for cell in cells]),
        azimuth_deg=_floats([cell.azimuth_deg for cell in cells]),
        operating_power_w=_floats([cell.operating_power_w for cell in cells]),
        backhaul_bps=_floats([np.inf if cell.backhaul_bps is None else cell.backhaul_bps for cell in cells]),
        max_ues=_numbers([cell.max_ues for cell in cells], default=MAX_UES),
        nci=_numbers([cell.nci for cell in cells]),
    )


def _read_ues(request: DecideRequest, column: dict[str, int], subchannels: int) -> Ues:
    ues = request.ues
    ids = [ue.id for ue in ues]
    places(ids, "ues")
    for i, ue in enumerate(ues):
        if ue.serving_cell is not None and ue.serving_cell not in column:
            raise _unknown_cell(("ues", i, "serving_cell"), ue.serving_cell)
    if request.task == "association":
        subchannel = _numbers([ue.subchannel for ue in ues])
        min_rate_bps = _floats([ue.min_rate_bps or request.radio.bandwidth_hz / subchannels for ue in ues])
        if (subchannel >= subchannels).any():
            remedy = f"subchannels count from 0, so with {subchannels} of them give at most {subchannels - 1}"
            raise BadInput(("ues", int(subchannel.argmax()), "subchannel"), remedy)
    else:
        subchannel, min_rate_bps = np.full(len(ues), NONE), np.zeros(len(ues))
    return Ues(
        ids=ids,
        ran_ids=[ue.ran_ue_id or ue.id for ue in ues],
        position_m=_positions(ues, "ues"),
        serving=_numbers([column[ue.serving_cell] if ue.serving_cell else NONE for ue in ues]),
        min_rate_bps=min_rate_bps,
        subchannel=subchannel,
        throughput_bps=_floats([ue.throughput_bps for ue in ues]),
    )


def _by_cell(request: DecideRequest, field: str, column: dict[str, int]) -> tuple[Floats, Bools] | None:
    """One per-link field as [ue, cell] values, and which of them were given and not null. None if no UE has it."""
    rows = [getattr(ue, field) or {} for ue in request.ues]
    if not any(rows):
        return None
    shape, flat = (len(rows), len(column)), list(chain.from_iterable(map(dict.values, rows)))
    links = _links_of(rows, field, column)
    values = np.full(shape, np.nan)
    values.ravel()[links] = _floats(flat)
    given = ~np.isnan(values)
    if np.count_nonzero(given) < len(flat):
        given.ravel()[links] = [value is not None for value in flat]
    return values, given


def _links_of(rows: list[dict[str, Any]], field: str, column: dict[str, int]) -> Ints | slice:
    """Where the rows' entries stand in a flat [ue, cell]."""
    every_cell = list(column)
    if all(list(row) == every_cell for row in rows):
        return slice(None)
    try:
        cell_of = np.fromiter(map(column.__getitem__, chain.from_iterable(rows)), dtype=np.int64)
    except KeyError as error:
        cell = error.args[0]
        raise _unknown_cell(("ues", next(i for i, row in enumerate(rows) if cell in row), field), cell) from None
    return np.arange(len(rows)).repeat(list(map(len, rows))) * len(column) + cell_of


def _read_angles(request: DecideRequest, field: str, column: dict[str, int], most_deg: float) -> Floats:
    found = _by_cell(request, field, column)
    if found is None:
        return np.full((len(request.ues), len(column)), np.nan)
    return np.where(np.abs(found[0]) <= most_deg, found[0], np.nan)


def _within(values: Floats, bounds: tuple[float, float]) -> Bools:
    return (values > bounds[0]) & (values < bounds[1])


def _rsrp_as_loss(request: DecideRequest, rsrp_dbm: Floats, given: Bools) -> Floats:
    reference_dbm = _floats([cell.reference_power_dbm for cell in request.cells])
    lacking = given.any(axis=0) & np.isnan(reference_dbm)
    if lacking.any():
        remedy = "a UE gives `rsrp_dbm` for this cell, so give its power per resource element"
        raise BadInput(("cells", int(lacking.argmax()), "reference_power_dbm"), remedy)
    return np.where(_within(rsrp_dbm, RSRP_RANGE_DBM), reference_dbm - rsrp_dbm, np.nan)


LINK_REMEDIES = {
    "path_loss_db": "give positive losses in dB, such as 96.5; these look like gains or received powers",
    "rsrp_dbm": "give RSRP in dBm, such as -96.5, below the cell's `reference_power_dbm`; not losses or RSRP indices",
}


def _read_links(request: DecideRequest, column: dict[str, int]) -> tuple[Floats, tuple[str, ...]]:
    path_loss_db = np.full((len(request.ues), len(column)), np.inf)
    warnings = []
    for field, remedy in LINK_REMEDIES.items():
        found = _by_cell(request, field, column)
        if found is None:
            continue
        values, given = found
        loss_db = _rsrp_as_loss(request, values, given) if field == "rsrp_dbm" else values
        good = _within(loss_db, PATH_LOSS_RANGE_DB)
        twice = good & np.isfinite(path_loss_db)
        if np.count_nonzero(twice):
            raise BadInput(("ues", int(twice.any(axis=1).argmax()), field), "a link is given twice: keep one form")
        np.copyto(path_loss_db, loss_db, where=good)
        bad = given & ~good
        if not np.count_nonzero(bad):
            continue
        out_of_range = bad & np.isfinite(values) & ~np.isin(values, SENTINELS)
        if out_of_range.sum() > good.sum():
            place = ("ues", int(out_of_range.any(axis=1).argmax()), field)
            raise BadInput(place, f"most links are out of range: {remedy}")
        ue, cell = np.argwhere(bad)[0]
        warnings.append(
            f"{bad.sum()} of the links in {field} are NaN, infinite, a sentinel or out of range, and count as absent; "
            f"the first is {values[ue, cell]:g}, from UE {request.ues[ue].id!r} to cell {request.cells[cell].id!r}"
        )
    return path_loss_db, tuple(warnings)
