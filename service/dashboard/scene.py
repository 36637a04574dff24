"""One decision as the dashboard draws it."""

from typing import Any

import numpy as np

from remora.action import Action
from remora.arrays import Floats
from remora.rem_store.errors import NotFound
from remora.rem_store.layers import layer_ids, read_layers
from remora.rem_store.rem import Rem
from remora.rem_store.stored import Stored, same_action
from remora.report import Report

GRID = 110  # Squares along the heat map's longer side.
MARGIN = 0.12  # Of that side, around the cells and UEs.


def scene(stored: Stored) -> dict[str, Any]:
    if stored.answer is None:
        raise NotFound(f"{stored.id!r} is a drop of a sweep, and has no answer to show")
    cells, ues, action = stored.report.cells, stored.report.ues, stored.action
    return {
        "id": stored.id,
        "cells": {"id": cells.ids, "position_m": cells.position_m, "macro": cells.is_macro, "muted": action.muted},
        "ues": {"id": ues.ids, "position_m": ues.position_m, "serving": action.serving},
        "kmeans_state": stored.kmeans_state,
    }


def details(stored: Stored) -> dict[str, Any]:
    shown, report, action, outcome = scene(stored), stored.report, stored.action, stored.outcome
    links = np.arange(len(report.ues)), action.serving
    shown["ues"] |= {
        "path_loss_db": np.where(action.assigned, report.path_loss_db[links], np.nan),
        "inferred": action.assigned & (report.doubt_db[links] > 0),
        "power_w": action.power_w,
        "throughput_bps": outcome and outcome.measurement.throughput_bps.tolist(),
    }
    candidates = [{"value": each.value, **_against(report, each.action, action)} for each in stored.candidates]
    return shown | {
        "request": stored.request,
        "answer": stored.answer,
        "propensity": stored.propensity,
        "reward": stored.reward,
        "candidates": candidates,
        "proposed": _against(report, stored.proposed, action),
        "guard_notes": stored.guard_notes,
        "applied": outcome and _against(report, outcome.action, action),
    }


def _against(report: Report, action: Action, answered: Action) -> dict[str, Any]:
    return {
        "muted_cells": [report.cells.ids[cell] for cell in np.flatnonzero(action.muted)],
        "ues_elsewhere": np.count_nonzero(action.serving != answered.serving),
        "is_answer": same_action(action, answered),
    }


def coverage(rem: Rem, stored: Stored) -> dict[str, Any] | None:
    """The strongest power that the map expects from this decision's cells, on a grid, row by row from the south."""
    cells = stored.report.cells
    placed_m = np.vstack([cells.position_m, stored.report.ues.position_m])
    placed_m = placed_m[~np.isnan(placed_m[:, 0])]
    if not len(placed_m):
        return None
    side_m = max(np.ptp(placed_m, axis=0).max(), 50.0)
    low_m, high_m = placed_m.min(axis=0) - MARGIN * side_m, placed_m.max(axis=0) + MARGIN * side_m
    step_m = (high_m - low_m).max() / GRID
    xs_m, ys_m = (np.arange(low + step_m / 2, high, step_m) for low, high in zip(low_m, high_m, strict=True))
    grid_m: Floats = np.stack(np.meshgrid(xs_m, ys_m), axis=-1).reshape(-1, 2)
    rx_dbm, doubt_db = np.full(len(grid_m), -np.inf), np.zeros(len(grid_m))
    for cell, layer in enumerate(layer_ids(stored.network, cells)):
        (spots,) = read_layers(rem.database, [layer])
        loss_db, cell_doubt_db = spots.estimate(grid_m, cells.position_m[cell])[:2]
        cell_dbm = cells.max_power_dbm[cell] - loss_db
        stronger = cell_dbm > rx_dbm
        rx_dbm[stronger], doubt_db[stronger] = cell_dbm[stronger], cell_doubt_db[stronger]
    shape = {"low_m": low_m, "step_m": step_m, "columns": len(xs_m), "rows": len(ys_m)}
    return shape | {"rx_dbm": rx_dbm.round(1), "doubt_db": doubt_db.round(1)}
