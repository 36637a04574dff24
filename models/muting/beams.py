"""How much the beam that a cell aims at one UE also reaches another.

For a row of N antennas half a wavelength apart, the correlation of two directions is a function of
x = N sin(π Δu / 2), where u is the direction's sine. That is the chord between two points on a circle, so each link
becomes a point on one circle for the array's columns and one for its rows, and a correlation costs no trigonometry.
"""

import math

import numpy as np

from remora.arrays import Floats, Singles
from remora.compiled import inlined, inner, vectorised

# Ours: how far a direction is believed, by where it came from.
TRUST_IN_BEAM, TRUST_IN_AZIMUTH, TRUST_IN_BEARING = 1.0, 0.9, 0.7
MACRO_HEIGHT_M, SMALL_HEIGHT_M = 30.0, 7.0  # Ours: above the UE. Requests carry no heights.
MEAN_FORESHORTENING = 0.7  # Ours: Δu for each radian of azimuth, where the array's facing is unknown.

TRUST, DISTANCE, TILT, FACING, GEOMETRY_ROWS = range(
    4, 9
)  # Of a cell's geometry; 0 to 3 are the points on the circles.
BEAM, CORE, WIDE = range(3)  # Rows of a cell's overlaps: the beam itself, its centre, and three times its width.


@inlined
def _unit(angle_rad: float) -> tuple[float, float]:
    return float(np.cos(np.float32(angle_rad))), float(np.sin(np.float32(angle_rad)))


@inner
def place(
    cell_m: Floats,
    is_macro: bool,
    facing_deg: float,
    columns: float,
    rows: float,
    ue_m: Floats,
    azimuth_deg: Floats,
    elevation_deg: Floats,
    geometry: Singles,
) -> None:
    """Fill a cell's `geometry` [row, ue]: each link's direction, from its reported angles, else from positions."""
    height_m, (facing_x, facing_y) = MACRO_HEIGHT_M if is_macro else SMALL_HEIGHT_M, _unit(math.radians(facing_deg))
    column_radius, row_radius = math.sqrt(columns**2 - 1) / 2, math.sqrt(rows**2 - 1) / 2
    for ue in range(len(ue_m)):
        east_m, north_m = ue_m[ue, 0] - cell_m[0], ue_m[ue, 1] - cell_m[1]
        ground_m = math.sqrt(east_m**2 + north_m**2)
        level, rise, trust = 1.0, 0.0, TRUST_IN_AZIMUTH
        if not math.isnan(ground_m):
            geometry[DISTANCE, ue] = distance_m = math.sqrt(ground_m**2 + height_m**2)
            level, rise = ground_m / distance_m, -height_m / distance_m
        if not math.isnan(elevation_deg[ue]):
            (level, rise), trust = _unit(math.radians(elevation_deg[ue])), TRUST_IN_BEAM
        if not math.isnan(azimuth_deg[ue]):
            x, y = _unit(math.radians(azimuth_deg[ue]))
        elif not math.isnan(ground_m):
            (x, y), trust = (east_m / ground_m, north_m / ground_m) if ground_m else (1.0, 0.0), TRUST_IN_BEARING
        else:
            continue
        radius = (columns - 1) * math.pi / 2 * MEAN_FORESHORTENING * level
        if not math.isnan(facing_deg):
            geometry[FACING, ue] = x * facing_x + y * facing_y
            (x, y), radius = _unit(math.pi * level * (y * facing_x - x * facing_y)), column_radius
        geometry[0, ue], geometry[1, ue] = radius * x, radius * y
        x, y = _unit(math.pi * rise)
        geometry[2, ue], geometry[3, ue] = row_radius * x, row_radius * y
        geometry[TRUST, ue], geometry[TILT, ue] = trust, rise


@vectorised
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
