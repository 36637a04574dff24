"""Bodies that run: for the OpenAPI pages, and to try each model before it serves."""

import math
from typing import Any

from remora.contract import Task

MUTING = {
    "task": "muting",
    "network": "example",
    "radio": {"bandwidth_hz": 300e6, "noise_figure_db": 9, "min_rx_dbm": -115},
    "cells": [
        {"id": "macro", "tier": "macro", "x_m": 0, "y_m": 0, "max_power_dbm": 46, "antennas": 128, "max_layers": 16},
        {"id": "pico-1", "x_m": 110, "y_m": 95, "max_power_dbm": 30, "antennas": 16, "max_layers": 4},
    ],
    "ues": [{"id": "ue-1", "x_m": 80, "y_m": 60, "path_loss_db": {"macro": 96.5, "pico-1": 84.0}}],
}
ASSOCIATION = {
    "task": "association",
    "network": "example",
    "radio": {"bandwidth_hz": 45e3, "subchannels": 3, "noise_figure_db": 0},
    "cells": [{"id": "s0", "max_power_dbm": 24, "operating_power_w": 0.5, "backhaul_bps": 330e3}],
    "ues": [{"id": "ue-1", "subchannel": 0, "min_rate_bps": 15e3, "path_loss_db": {"s0": 112.4}}],
}
FEEDBACK = {"decision_id": "paste the id of an answer here", "ues": [{"id": "ue-1", "throughput_bps": 3.1e8}]}

CELL_SPACING_M = 150


def street(task: Task, cells: int, ues: int) -> dict[str, Any]:
    """A request of any size: cells in a row, and UEs spread along it. For muting, the first cell is a macro."""
    cell = {"max_power_dbm": 30, "antennas": 16, "max_layers": 4, "operating_power_w": 5.0, "y_m": 0}
    macro = {"tier": "macro", "max_power_dbm": 46, "antennas": 128, "max_layers": 16} if task == "muting" else {}
    positions_m = [((u + 0.5) / ues * (cells - 1) * CELL_SPACING_M, 20 + u * 37 % 80) for u in range(ues)]

    def links(x_m: float, y_m: float) -> dict[str, float]:
        return {f"c{c}": 30 + 36 * math.log10(math.hypot(x_m - c * CELL_SPACING_M, y_m)) for c in range(cells)}

    return {
        "task": task,
        "radio": {"bandwidth_hz": 20e6, "subchannels": max(3, 2 * ues // cells)},
        "cells": [{"id": f"c{c}", "x_m": c * CELL_SPACING_M} | cell | (macro if c == 0 else {}) for c in range(cells)],
        "ues": [
            {"id": f"u{u}", "x_m": x, "y_m": y, "path_loss_db": links(x, y)} for u, (x, y) in enumerate(positions_m)
        ],
    }
