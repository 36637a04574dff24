"""The network that `remora drive` builds in either emulator: a macro and five picos on one carrier. All ours."""

import numpy as np

from remora.arrays import Floats

CELL_POSITIONS_M = np.array(
    [[0, 0, 25], [130, 40, 10], [170, 90, 10], [-120, 110, 10], [-60, -150, 10], [10, -180, 10]], dtype=float
)
CELL_POWERS_DBM = np.array([43.0, 33.0, 33.0, 33.0, 33.0, 33.0])
BANDWIDTH_MHZ = 20.0
UES = 40
UE_HEIGHT_M = 1.5
RADIUS_M = 250.0


def scatter_ues(rng: np.random.Generator) -> Floats:
    """[ue, 3]: evenly over the disc."""
    radius_m, angle_rad = RADIUS_M * np.sqrt(rng.random(UES)), rng.uniform(0, 2 * np.pi, UES)
    return np.column_stack([radius_m * np.cos(angle_rad), radius_m * np.sin(angle_rad), np.full(UES, UE_HEIGHT_M)])
