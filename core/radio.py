"""Units and the radio equations that both tasks share."""

from typing import TypeVar

import numpy as np

from remora.arrays import Floats

THERMAL_NOISE_DBM_PER_HZ = -174.0  # kT at 290 K.

Level = TypeVar("Level", float, Floats)


def from_db(value_db: Level) -> Level:
    return 10.0 ** (value_db / 10.0)


def to_db(ratio: Level) -> Level:
    return 10.0 * np.log10(ratio)


def dbm_to_w(power_dbm: Level) -> Level:
    return from_db(power_dbm - 30.0)


def noise_dbm(bandwidth_hz: Level, noise_figure_db: float) -> Level:
    return THERMAL_NOISE_DBM_PER_HZ + noise_figure_db + to_db(bandwidth_hz)


def spectral_efficiency(sinr: Floats) -> Floats:
    """Shannon rate in bit/s/Hz for a linear SINR (Hsieh et al., eq. 1). No modulation ceiling."""
    return np.log1p(sinr) / np.log(2)
