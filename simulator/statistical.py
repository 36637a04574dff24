"""Channels for a layout with no trace.

Path loss, line-of-sight probability and shadowing are those of 3GPP TR 38.901 (tables 7.4.1-1 and 7.4.2-1): UMa for a
macro, UMi street canyon for a small cell, UEs outdoors. The clusters are ours, a reduction of its clause 7.5 to eight
rays. Each random term is a smooth function of the UE's position, seeded by the cell's, so a moving UE sees a
continuous channel and a map can learn it. Left out: indoor UEs, polarisation, Doppler, angles of arrival.
"""

import numpy as np
from scipy.special import ndtr

from remora.arrays import Bools, Floats
from remora.radio import from_db
from remora.simulator.paths import Paths
from remora.simulator.settings import Channel

UE_HEIGHT_M = 1.5
MIN_DISTANCE_M = 10.0  # Where TR 38.901's laws begin.
LIGHT_M_PER_S = 3e8
RAYS = 8
WAVES = 16  # Sinusoids in a random field.

# The scales over which each term changes.
LINE_OF_SIGHT_M, SHADOWING_M, CLUSTER_M, FADING_M = 50.0, 25.0, 25.0, 10.0
# Ours, rounded from TR 38.901 table 7.5-6.
RICE_FACTOR_DB, CLUSTER_SHADOWING_DB, AZIMUTH_SPREAD_DEG, ELEVATION_SPREAD_DEG, DELAY_SPREAD_S = 9, 3, 20, 3, 150e-9


def hsieh_loss_db(distance_m: Floats) -> Floats:
    """Small cell to UE (Hsieh et al., table 3, with the distance in metres as 3GPP's urban-micro law has it)."""
    return 30.53 + 36.7 * np.log10(distance_m)


def line_of_sight_chance(ground_m: Floats, is_macro: Bools) -> Floats:
    near = np.minimum(18 / ground_m, 1)
    return near + np.exp(-ground_m / np.where(is_macro, 63, 36)) * (1 - near)


def urban_loss_db(ground_m: Floats, height_m: Floats, is_macro: Bools, in_sight: Bools, frequency_hz: float) -> Floats:
    rise_m = height_m - UE_HEIGHT_M
    log_d, log_f = np.log10(np.hypot(ground_m, rise_m)), np.log10(frequency_hz / 1e9)
    breakpoint_m = 4 * (height_m - 1) * (UE_HEIGHT_M - 1) * frequency_hz / LIGHT_M_PER_S
    near = np.where(is_macro, 22, 21) * log_d
    far = 40 * log_d - np.where(is_macro, 9, 9.5) * np.log10(breakpoint_m**2 + rise_m**2)
    clear = np.where(is_macro, 28, 32.4) + 20 * log_f + np.where(ground_m <= breakpoint_m, near, far)
    blocked = np.where(is_macro, 13.54 + 39.08 * log_d + 20 * log_f, 22.4 + 35.3 * log_d + 21.3 * log_f)
    return np.where(in_sight, clear, np.maximum(clear, blocked))


def random_fields(seed: tuple[int, int], cell_m: Floats, ue_m: Floats, scale_m: float, count: int) -> Floats:
    """[ue, cell, count]: independent, nearly standard normal, with correlation exp(−(distance / scale)² / 2)."""
    fields = np.empty((len(ue_m), len(cell_m), count))
    for cell, position_m in enumerate(cell_m):
        rng = np.random.default_rng([*seed, *np.round(position_m * 100).astype(np.int64).view(np.uint64).tolist()])
        phase = ue_m @ rng.normal(0, 1 / scale_m, (2, WAVES * count)) + rng.uniform(0, 2 * np.pi, WAVES * count)
        fields[:, cell] = np.cos(phase.astype(np.float32)).reshape(-1, WAVES, count).sum(axis=1)
    return fields * np.sqrt(2 / WAVES)


def rayleigh_gain(channel: Channel, cell_m: Floats, ue_m: Floats) -> Floats:
    """[ue, cell]: a fading power of mean 1."""
    return (random_fields((channel.seed, 0), cell_m, ue_m, FADING_M, 2) ** 2).mean(axis=2)


def statistical_paths(channel: Channel, cell_m: Floats, is_macro: Bools, ue_m: Floats, clustered: bool) -> Paths:
    """For cells [cell, 3] and UEs [ue, 2]. Without clusters, all of a link's power is on the straight path."""

    def fields(term: int, scale_m: float, count: int = 1) -> Floats:
        return random_fields((channel.seed, term), cell_m, ue_m, scale_m, count)

    east_m, north_m = (ue_m[:, None, axis] - cell_m[:, axis] for axis in (0, 1))
    ground_m = np.maximum(np.hypot(east_m, north_m), MIN_DISTANCE_M)
    if channel.model == "hsieh":
        in_sight, loss_db = np.zeros(ground_m.shape, dtype=bool), hsieh_loss_db(ground_m)
    else:
        in_sight = ndtr(fields(1, LINE_OF_SIGHT_M)[..., 0]) < line_of_sight_chance(ground_m, is_macro)
        loss_db = urban_loss_db(ground_m, cell_m[:, 2], is_macro, in_sight, channel.frequency_hz)
        loss_db += np.where(in_sight, 4, np.where(is_macro, 6, 7.82)) * fields(2, SHADOWING_M)[..., 0]
    gain = from_db(-loss_db)[..., None]
    azimuth, elevation = np.arctan2(north_m, east_m), np.arctan2(UE_HEIGHT_M - cell_m[:, 2], ground_m)
    if not clustered:
        return Paths(gain, np.zeros(gain.shape), azimuth[..., None], elevation[..., None])

    sideways, upwards, strength, lateness = np.split(fields(3, CLUSTER_M, 4 * RAYS), 4, axis=2)
    delay = -np.log(ndtr(lateness))  # Exponential, in delay spreads.
    share = np.exp(-delay) * from_db(CLUSTER_SHADOWING_DB * strength)
    for scattered in (sideways, upwards, delay, share):
        scattered[in_sight, 0] = 0
    share[in_sight, 0] = from_db(float(RICE_FACTOR_DB)) * share[in_sight].sum(axis=1)
    return Paths(
        gain * share / share.sum(axis=2, keepdims=True),
        delay * DELAY_SPREAD_S,
        azimuth[..., None] + np.radians(AZIMUTH_SPREAD_DEG) * sideways,
        elevation[..., None] + np.radians(ELEVATION_SPREAD_DEG) * upwards,
    )
