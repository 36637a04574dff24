"""From a request to a `Report`, with the checks that span fields."""

from collections.abc import Mapping, Sequence
from itertools import chain
from math import inf, isnan
from operator import attrgetter
from typing import Any

import numpy as np

from remora.arrays import Floats
from remora.contract import DecideRequest, StatedLink
from remora.errors import BadInput
from remora.limits import MAX_UES
from remora.link_model import Link
from remora.links import read_angles, read_links, unknown_cell
from remora.report import NONE, Cells, Report, Ues


def read_report(request: DecideRequest | Mapping[str, Any]) -> Report:
    """Check a request and turn it into arrays. Raises `BadInput`, or pydantic's error for a malformed mapping."""
    if isinstance(request, Mapping):
        request = DecideRequest.model_validate(request)
    radio = request.radio
    if request.task == "association" and radio.subchannels is None:
        raise BadInput(("radio", "subchannels"), "association needs it: say into how many parts the band is split")
    subchannels = radio.subchannels or 1 if request.task == "association" else 1
    cells = _read_cells(request)
    column = places(cells.ids, "cells")
    ues = _read_ues(request, column, subchannels)
    path_loss_db, warnings = read_links(request, column)
    allowed = np.empty(path_loss_db.shape, bool)
    allowed.fill(True)
    return Report(
        task=request.task,
        cells=cells,
        ues=ues,
        path_loss_db=path_loss_db,
        doubt_db=np.zeros(path_loss_db.shape),
        azimuth_deg=read_angles(request, "azimuth_deg", column, 360),
        elevation_deg=read_angles(request, "elevation_deg", column, 90),
        allowed=allowed,
        wake=np.zeros(len(column), bool),
        mute_state_given=any(cell.muted is not None for cell in request.cells),
        noise_figure_db=radio.noise_figure_db,
        subchannels=subchannels,
        min_rx_dbm=radio.min_rx_dbm,
        rate_margin_db=radio.rate_margin_db,
        max_mean_loss=request.limits.max_mean_loss,
        min_edge_share=request.limits.min_edge_share,
        link=None if radio.link is None else read_link(radio.link),
        warnings=warnings,
    )


def read_link(stated: StatedLink) -> Link:
    return Link(stated.efficiency, stated.max_bits_per_hz or inf, stated.idle_power_share, stated.sinr_gap_db)


def places(ids: Sequence[str], name: str) -> dict[str, int]:
    """Each id's place in its list. A repeated id is refused."""
    found = dict(zip(ids, range(len(ids)), strict=True))
    if len(found) < len(ids):
        repeat = next(found[id_] for i, id_ in enumerate(ids) if found[id_] != i)
        raise BadInput((name, repeat, "id"), f"the id {ids[repeat]!r} is repeated: give each entry its own")
    return found


def _positions(entries: Sequence[Any], name: str) -> Floats:
    flat = chain.from_iterable(map(attrgetter("x_m", "y_m"), entries))
    position_m = np.fromiter(flat, np.float64, 2 * len(entries))  # None becomes NaN.
    if isnan(position_m.dot(position_m)):
        for i, entry in enumerate(entries):
            if (entry.x_m is None) != (entry.y_m is None):
                raise BadInput((name, i), "half a position: give both `x_m` and `y_m`, or neither")
    return position_m.reshape(-1, 2)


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
        is_macro=np.array([cell.tier == "macro" for cell in cells], np.bool_),
        can_mute=np.array([cell.can_mute and cell.tier == "small" for cell in cells], np.bool_),
        muted=np.array([cell.muted is True for cell in cells], np.bool_),
        position_m=_positions(cells, "cells"),
        max_power_dbm=np.array([cell.max_power_dbm for cell in cells], np.float64),
        carrier=np.array([carriers.index(label) for label in labels], np.int64),
        carrier_labels=labels,
        bandwidth_hz=np.array([widths_hz.get(label, request.radio.bandwidth_hz) for label in labels], np.float64),
        antennas=np.array([cell.antennas for cell in cells], np.int64),
        max_layers=np.array([min(cell.max_layers, cell.antennas) for cell in cells], np.int64),
        antenna_rows=np.array([cell.antenna_rows or NONE for cell in cells], np.int64),
        azimuth_deg=np.array([cell.azimuth_deg for cell in cells], np.float64),
        operating_power_w=np.array([cell.operating_power_w for cell in cells], np.float64),
        backhaul_bps=np.array([inf if cell.backhaul_bps is None else cell.backhaul_bps for cell in cells], np.float64),
        max_ues=np.array([MAX_UES if cell.max_ues is None else cell.max_ues for cell in cells], np.int64),
        nci=np.array([NONE if cell.nci is None else cell.nci for cell in cells], np.int64),
    )


def _read_ues(request: DecideRequest, column: dict[str, int], subchannels: int) -> Ues:
    ues = request.ues
    ids = [ue.id for ue in ues]
    places(ids, "ues")
    try:
        serving = [NONE if ue.serving_cell is None else column[ue.serving_cell] for ue in ues]
    except KeyError as error:
        place = [ue.serving_cell for ue in ues].index(error.args[0])
        raise unknown_cell(("ues", place, "serving_cell"), error.args[0]) from None
    subchannel, min_rate_bps = [NONE] * len(ues), [0.0] * len(ues)
    if request.task == "association":
        subchannel = [NONE if ue.subchannel is None else ue.subchannel for ue in ues]
        min_rate_bps = [ue.min_rate_bps or request.radio.bandwidth_hz / subchannels for ue in ues]
        if ues and max(subchannel) >= subchannels:
            remedy = f"subchannels count from 0, so with {subchannels} of them give at most {subchannels - 1}"
            raise BadInput(("ues", subchannel.index(max(subchannel)), "subchannel"), remedy)
    return Ues(
        ids=ids,
        ran_ids=[ue.ran_ue_id or ue.id for ue in ues],
        position_m=_positions(ues, "ues"),
        serving=np.fromiter(serving, np.int64, len(ues)),
        min_rate_bps=np.fromiter(min_rate_bps, np.float64, len(ues)),
        subchannel=np.fromiter(subchannel, np.int64, len(ues)),
        throughput_bps=np.fromiter([ue.throughput_bps for ue in ues], np.float64, len(ues)),
    )
