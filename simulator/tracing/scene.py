"""A site as a Sionna scene."""

from collections.abc import Iterable

import mitsuba as mi
import numpy as np
import sionna.rt as rt
from numpy.typing import ArrayLike

from remora.simulator.tracing.site import Site

THICKNESS_M = 1.0  # Ours: so thick that nothing comes back from a wall's far side.
GROUND_REACH_M = 100.0  # Beyond the outermost cell, point or wall.
# Four walls and a roof, facing outwards. Corners go anticlockwise: 0 to 3 on the ground, 4 to 7 above them.
BOX = [(0, 1, 5), (0, 5, 4), (1, 2, 6), (1, 6, 5), (2, 3, 7), (2, 7, 6), (3, 0, 4), (3, 4, 7), (4, 5, 6), (4, 6, 7)]


def _corners_m(bounds_m: Iterable[float], height: float) -> list[tuple[float, ...]]:
    west, east, south, north = bounds_m
    return [(west, south, height), (east, south, height), (east, north, height), (west, north, height)]


def _surface(name: str, corners_m: ArrayLike, triangles: ArrayLike, itu_material: str) -> rt.SceneObject:
    mesh = mi.Mesh(name, np.size(corners_m) // 3, np.size(triangles) // 3)
    parameters = mi.traverse(mesh)
    parameters["vertex_positions"] = np.ravel(corners_m).astype(np.float32)
    parameters["faces"] = np.ravel(triangles).astype(np.uint32)
    parameters.update()
    return rt.SceneObject(mesh, name, radio_material=rt.ITURadioMaterial(itu_material, itu_material, THICKNESS_M))


def build_scene(site: Site) -> rt.Scene:
    """Concrete boxes on medium dry ground (ITU-R P.2040), with one isotropic vertical antenna at each end."""
    walls = [corner for box in site.buildings_m for z in (0.0, box[4]) for corner in _corners_m(box[:4], z)]
    everything = np.concatenate([site.cell_position_m, site.point_position_m, np.reshape(walls, (-1, 3))])
    low, high = everything.min(axis=0) - GROUND_REACH_M, everything.max(axis=0) + GROUND_REACH_M
    ground = _corners_m((low[0], high[0], low[1], high[1]), 0.0)
    surfaces = [_surface("ground", ground, [(0, 1, 2), (0, 2, 3)], "medium_dry_ground")]
    if walls:
        triangles = [np.add(BOX, first) for first in range(0, len(walls), 8)]
        surfaces.append(_surface("buildings", walls, triangles, "concrete"))
    scene = rt.load_scene()
    scene.edit(add=surfaces)
    scene.frequency = site.frequency_hz
    scene.tx_array = scene.rx_array = rt.PlanarArray(num_rows=1, num_cols=1, pattern="iso", polarization="V")
    return scene
