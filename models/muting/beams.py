"""How much the beam that a cell aims at one UE also reaches another.

For a row of N antennas half a wavelength apart, the correlation of two directions is a function of
x = N sin(π Δu / 2), where u is the direction's sine. That is the chord between two points on a circle, so each link
becomes a point on one circle for the array's columns and one for its rows, and a correlation costs no trigonometry.
"""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from remora.arrays import Floats, Ints
from remora.report import NONE, Report

Singles = NDArray[np.float32]

# Ours: how far a direction is believed, by where it came from.
TRUST_IN_BEAM, TRUST_IN_AZIMUTH, TRUST_IN_BEARING = 1.0, 0.9, 0.7
MACRO_HEIGHT_M, SMALL_HEIGHT_M = 30.0, 7.0  # Ours: above the UE. Requests carry no heights.
MEAN_FORESHORTENING = 0.7  # Ours: Δu for each radian of azimuth, where the array's facing is unknown.

TRUST, DISTANCE, TILT, FACING = range(4, 8)  # Rows of a cell's geometry; 0 to 3 are the points on the two circles.
BEAM, CORE, WIDE = range(3)  # Rows of a cell's overlaps: the beam itself, its centre, and three times its width.


def array_rows(report: Report) -> Ints:
    """[cell]: as reported, else those of the squarest panel with a power of two of them."""
    cells = report.cells
    return np.where(cells.antenna_rows == NONE, 1 << np.log2(cells.antennas).astype(int) // 2, cells.antenna_rows)


def geometry(report: Report, rows: Ints) -> Singles:
    """[cell, 8, ue]: each link's direction, from its reported angles, else from the positions."""
    cells = report.cells
    found = np.zeros((len(cells), 8, len(report.ues)), dtype=np.float32)
    height_m = np.where(cells.is_macro, MACRO_HEIGHT_M, SMALL_HEIGHT_M)
    arrays = np.column_stack([cells.position_m, height_m, np.radians(cells.azimuth_deg), cells.antennas / rows, rows])
    angles = np.radians(report.azimuth_deg, order="C"), np.radians(report.elevation_deg, order="C")
    _place(arrays, np.ascontiguousarray(report.ues.position_m), *angles, found)
    return found


@njit(cache=True, nogil=True, error_model="numpy")
def _place(arrays: Floats, ue_m: Floats, azimuth_rad: Floats, elevation_rad: Floats, found: Singles) -> None:
    for cell in range(len(arrays)):
        x_m, y_m, height_m, facing_rad = arrays[cell, 0], arrays[cell, 1], arrays[cell, 2], arrays[cell, 3]
        columns, rows = arrays[cell, 4], arrays[cell, 5]
        for ue in range(len(ue_m)):
            east_m, north_m = ue_m[ue, 0] - x_m, ue_m[ue, 1] - y_m
            distance_m = math.sqrt(east_m**2 + north_m**2)
            azimuth, elevation, trust = azimuth_rad[ue, cell], elevation_rad[ue, cell], TRUST_IN_BEAM
            if not math.isnan(distance_m):
                found[cell, DISTANCE, ue] = math.sqrt(distance_m**2 + height_m**2)
            if math.isnan(elevation):
                elevation = 0.0 if math.isnan(distance_m) else -math.atan2(height_m, distance_m)
                trust = TRUST_IN_AZIMUTH
            if math.isnan(azimuth):
                azimuth, trust = math.atan2(north_m, east_m), TRUST_IN_BEARING
            if math.isnan(azimuth):
                continue
            level, rise = math.cos(elevation), math.sin(elevation)
            turn, radius = azimuth, (columns - 1) * math.pi / 2 * MEAN_FORESHORTENING * level
            if not math.isnan(facing_rad):
                turn, radius = math.pi * level * math.sin(azimuth - facing_rad), math.sqrt(columns**2 - 1) / 2
                found[cell, FACING, ue] = math.cos(azimuth - facing_rad)
            found[cell, 0, ue], found[cell, 1, ue] = radius * math.cos(turn), radius * math.sin(turn)
            radius = math.sqrt(rows**2 - 1) / 2
            found[cell, 2, ue], found[cell, 3, ue] = (
                radius * math.cos(math.pi * rise),
                radius * math.sin(math.pi * rise),
            )
            found[cell, TRUST, ue], found[cell, TILT, ue] = trust, rise


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def add_beam(links: Singles, aim: int, sign: np.float32, prior: np.float32, overlaps: Singles) -> None:
    """Add to one cell's `overlaps` [3, ue] its beam at UE `aim`, or take it away. `prior` stands in for the unknown.

    The rational function follows the main lobe of sin²x / x² and the mean of its side lobes: multipath fills the nulls.
    """
    one, a, b, c = np.float32(1), np.float32(0.03), np.float32(0.36), np.float32(0.09)
    p0, p1, p2, p3, believed = links[0, aim], links[1, aim], links[2, aim], links[3, aim], links[TRUST, aim]
    for ue in range(links.shape[1]):
        d0, d1, d2, d3 = links[0, ue] - p0, links[1, ue] - p1, links[2, ue] - p2, links[3, ue] - p3
        h, v = d0 * d0 + d1 * d1, d2 * d2 + d3 * d3
        beam = (one + a * h) * (one + a * v) / ((one + h * (b + c * h)) * (one + v * (b + c * v)))
        trust = believed * links[TRUST, ue]
        core = beam * beam
        overlaps[BEAM, ue] += sign * (prior + trust * (beam - prior))
        overlaps[CORE, ue] += sign * trust * core * core
        overlaps[WIDE, ue] += sign * trust / (one + a * (h + v))
