"""The propagation paths from each cell to each UE, whichever model they came from."""

from dataclasses import dataclass

import numpy as np

from remora.arrays import Floats
from remora.radio import to_db

MAX_LOSS_DB = 250.0  # Ours: a weaker link counts as not heard.


@dataclass(frozen=True)
class Paths:
    """Every array is [ue, cell, path]. Angles are of departure, in the global frame."""

    gain: Floats  # Linear power between isotropic antennas; 0 where there is no path.
    delay_s: Floats
    azimuth_rad: Floats
    elevation_rad: Floats  # Above the horizon.

    def loss_db(self) -> Floats:
        """[ue, cell], to 0.01 dB so that a report carries it exactly; infinite where the link is not heard."""
        with np.errstate(divide="ignore"):
            loss_db = np.round(-to_db(self.gain.sum(axis=2, dtype=float)), 2)
        return np.where(loss_db < MAX_LOSS_DB, np.maximum(loss_db, 1.0), np.inf)

    def strongest_deg(self) -> tuple[Floats, Floats]:
        """[ue, cell] each: the azimuth and elevation of the strongest path."""
        best = self.gain.argmax(axis=2)[..., None]
        azimuth, elevation = (
            np.take_along_axis(rad, best, 2)[..., 0] for rad in (self.azimuth_rad, self.elevation_rad)
        )
        return np.degrees(azimuth, dtype=float), np.degrees(elevation, dtype=float)
