"""What ns-3 measured, as the bodies of `/decide` and `/feedback`. Ids are `cell-N` and `ue-N`, in ns-3's order."""

from typing import Any

import numpy as np

from remora.arrays import Bools, Floats
from remora.radio import to_db
from remora.simulator.adapters.ns3.process import Period

SUBCARRIERS_PER_BLOCK, BLOCK_HZ = 12, 180e3
LEAST_RSRP_DBM = -140.0  # The end of the reporting range (3GPP TS 36.133, clause 9.1.4).


def cell_ids(period: Period) -> list[str]:
    return [f"cell-{cell}" for cell in range(len(period.cell_m))]


def ue_ids(period: Period) -> list[str]:
    return [f"ue-{ue}" for ue in range(len(period.ue_m))]


def write_request(period: Period, max_power_dbm: Floats, is_macro: Bools) -> dict[str, Any]:
    """It has no `radio.link`: a controller must find ns-3's from the feedback, as it would a vendor's."""
    ids, widths_hz = cell_ids(period), BLOCK_HZ * period.resource_blocks
    reference_dbm = max_power_dbm - to_db(SUBCARRIERS_PER_BLOCK * period.resource_blocks.astype(float))
    heard = (period.rsrp_dbm >= LEAST_RSRP_DBM) & ~period.muted  # [ue, cell]
    cells = [
        {
            "id": id_,
            "tier": "macro" if is_macro[cell] else "small",
            "muted": bool(period.muted[cell]),
            "x_m": float(period.cell_m[cell, 0]),
            "y_m": float(period.cell_m[cell, 1]),
            "carrier": str(period.earfcn[cell]),
            "bandwidth_hz": float(widths_hz[cell]),
            "max_power_dbm": float(max_power_dbm[cell]),
            "reference_power_dbm": float(reference_dbm[cell]),
        }
        for cell, id_ in enumerate(ids)
    ]
    ues = [
        {
            "id": id_,
            "x_m": float(period.ue_m[ue, 0]),
            "y_m": float(period.ue_m[ue, 1]),
            "serving_cell": ids[period.serving[ue]] if period.connected[ue] else None,
            "rsrp_dbm": {ids[cell]: float(period.rsrp_dbm[ue, cell]) for cell in np.flatnonzero(heard[ue])},
        }
        for ue, id_ in enumerate(ue_ids(period))
    ]
    radio = {"bandwidth_hz": float(widths_hz[0]), "noise_figure_db": float(period.noise_figure_db.max())}
    return {"task": "muting", "radio": radio, "cells": cells, "ues": ues}


def write_feedback(period: Period) -> dict[str, Any]:
    """But for `decision_id`. `applied` is the state that ns-3 ended the period in."""
    cells, ues = cell_ids(period), ue_ids(period)
    measured = zip(ues, period.throughput_bps.tolist(), period.connected.tolist(), strict=True)
    assignments = [{"ue": ues[ue], "cell": cells[period.serving[ue]]} for ue in np.flatnonzero(period.connected)]
    return {
        "ues": [{"id": id_, "throughput_bps": bps, "connected": connected} for id_, bps, connected in measured],
        "applied": {"muted_cells": [cells[cell] for cell in np.flatnonzero(period.muted)], "assignments": assignments},
    }
