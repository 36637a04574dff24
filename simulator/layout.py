"""The cells of one network, placed."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.random import Generator

from remora.arrays import Bools, Floats, Ints
from remora.radio import from_db, noise_dbm, spectral_efficiency
from remora.simulator.settings import Backhaul
from remora.simulator.statistical import MIN_DISTANCE_M
from remora.simulator.terrain import Split, Terrain, open_terrain

if TYPE_CHECKING:
    from remora.simulator.scenario import Scenario

HEIGHT_M = {"macro": 25.0, "small": 10.0}  # TR 38.901's UMa and UMi.


@dataclass(frozen=True)
class Layout:
    terrain: Terrain
    cells: list[dict[str, Any]]  # As a request lists them.
    position_m: Floats  # [cell, 3]
    is_macro: Bools
    antenna_rows: Ints
    azimuth_deg: Floats


def backhaul_bps(backhaul: Backhaul, distance_m: Floats, noise_figure_db: float) -> Floats:
    """Zero forcing from the macro to each small cell (Hsieh et al.), with their loss law mended to 39.1 and metres."""
    loss_db = 19.77 + 39.1 * np.log10(np.maximum(distance_m, MIN_DISTANCE_M))
    snr = from_db(backhaul.power_dbm - loss_db - noise_dbm(backhaul.bandwidth_hz, noise_figure_db))
    array_gain = (backhaul.antennas - backhaul.groups + 1) / backhaul.groups
    return backhaul.scale * backhaul.bandwidth_hz * spectral_efficiency(array_gain * snr)


def squarest_rows(antennas: int) -> int:
    return max(rows for rows in range(1, int(antennas**0.5) + 1) if antennas % rows == 0)


def lay_out(scenario: "Scenario", rng: Generator, split: Split) -> Layout:
    terrain, cells = open_terrain(scenario, split), scenario.listed_cells()
    groups = [group for group in scenario.cells for _ in range(group.count)]
    given_m = np.array([(group.x_m, group.y_m, group.height_m or HEIGHT_M[group.tier]) for group in groups], float)
    position_m = terrain.place_cells(rng, given_m)
    rows = np.array([group.antenna_rows or squarest_rows(group.antennas) for group in groups])
    # An array faces the middle of the network unless it is told otherwise.
    east_m, north_m = (position_m[:, :2].mean(axis=0) - position_m[:, :2]).T
    azimuth_deg = np.array([group.azimuth_deg for group in groups], float)
    azimuth_deg = np.where(np.isnan(azimuth_deg), np.round(np.degrees(np.arctan2(north_m, east_m))), azimuth_deg)
    for i, cell in enumerate(cells):
        if scenario.reports.positions:
            cell.update(x_m=float(position_m[i, 0]), y_m=float(position_m[i, 1]))
        else:
            cell.update(x_m=None, y_m=None)
        if scenario.reports.angles:
            cell.update(antenna_rows=int(rows[i]), azimuth_deg=float(azimuth_deg[i]))
        if scenario.backhaul and groups[i].tier == "small":
            limit_bps = backhaul_bps(scenario.backhaul, np.hypot(*position_m[i, :2]), scenario.radio.noise_figure_db)
            cell.setdefault("backhaul_bps", float(np.round(limit_bps)))
    return Layout(terrain, cells, position_m, np.array([group.tier == "macro" for group in groups]), rows, azimuth_deg)


def place_ues(scenario: "Scenario", layout: Layout, rng: Generator, count: int) -> Floats:
    """[ue, 2]"""
    position_m, small_m = layout.terrain.anywhere(rng, count), layout.position_m[~layout.is_macro, :2]
    gathered = rng.random(count) < scenario.ues.hotspot_share
    if len(small_m) and gathered.any():
        centres_m = rng.choice(small_m, int(gathered.sum()))
        position_m[gathered] = layout.terrain.around(rng, centres_m, scenario.ues.hotspot_radius_m)
    return position_m
