"""Fast fading for ns-3's `TraceFadingLossModel`, which reads it from a file and gives each link its own stretch."""

from pathlib import Path

import numpy as np

from remora.arrays import Floats
from remora.radio import from_db, to_db

# Extended Pedestrian A (3GPP TS 36.104, table B.2-2).
TAP_DELAYS_S = np.array([0, 30, 70, 90, 110, 190, 410]) * 1e-9
TAP_POWERS_DB = np.array([0.0, -1.0, -2.0, -3.0, -8.0, -17.2, -20.8])
DOPPLER_HZ = 5.9  # 3 km/h at 2.12 GHz, ns-3's default carrier.
RESOURCE_BLOCKS, BLOCK_HZ = 25, 180e3
SAMPLES, SAMPLE_S = 10_000, 1e-3  # What ns-3 expects by default.
SINUSOIDS = 32


def epa_gain_db(rng: np.random.Generator) -> Floats:
    """[resource block, sample], with a mean power of 1. Each tap is a sum of sinusoids, after Clarke."""
    arrival_rad, phase_rad = rng.uniform(0, 2 * np.pi, (2, len(TAP_DELAYS_S), SINUSOIDS, 1))
    time_s = SAMPLE_S * np.arange(SAMPLES)
    taps = np.exp(1j * (2 * np.pi * DOPPLER_HZ * np.cos(arrival_rad) * time_s + phase_rad)).sum(axis=1)  # [tap, sample]
    delays = np.exp(-2j * np.pi * np.outer(BLOCK_HZ * np.arange(RESOURCE_BLOCKS), TAP_DELAYS_S))  # [block, tap]
    gain = np.abs((delays * np.sqrt(from_db(TAP_POWERS_DB))) @ taps) ** 2
    return to_db(gain / gain.mean())


def write_trace(path: Path) -> None:
    np.savetxt(path, epa_gain_db(np.random.default_rng(0)), fmt="%.2f")
