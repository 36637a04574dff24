"""The network of Hsieh et al. as their code simulates it, faults included. The `hetnet` scenario is the corrected one.

Distances enter the path-loss laws in kilometres where the laws take metres, there is no fading, and the subchannels are
drawn anew after each action.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from remora.arrays import Bools, Floats, Ints
from remora.radio import dbm_to_w, from_db, noise_dbm, spectral_efficiency

# Table 3, and the authors' layout in metres from the macro.
CELLS_M = np.array([(130.668, 112.780), (6.104, -222.928), (149.132, 327.193)])
UES_M = np.array([(-224.610, -407.874), (346.203, 13.875), (-406.909, -4.265), (291.442, -113.832), (301.395, 324.453)])
RADIUS_M = 500.0
SUBCHANNELS = 3
NOISE_W = dbm_to_w(noise_dbm(15e3, 0.0))
MAX_POWER_W = dbm_to_w(24.0)
OPERATING_POWER_W = 0.5
MACRO_POWER_W = dbm_to_w(43.0)
BACKHAUL_ARRAY_GAIN = (100 - 20 + 1) / 20
FLOOR_BITS_PER_HZ = 1.0

# The reward (eq. 8), with the means and deviations of the authors' Z-scores.
EFFICIENCY_WEIGHT, EFFICIENCY_MEAN, EFFICIENCY_DEVIATION = 0.43, 14.2729, 5.1422
QOS_WEIGHT, QOS_MEAN, QOS_DEVIATION = 0.16, 351.894, 152.705
BACKHAUL_PENALTY = 0.1


class Step(NamedTuple):
    """One step of several episodes."""

    serving: Ints  # [episode, ue]
    rate_bits_per_hz: Floats  # [episode, ue]
    interference_w: Floats  # [episode, ue]
    efficiency: Floats  # [episode], in bit/s/Hz/W.
    backhaul_holds: Bools  # [episode]

    @property
    def z_score(self) -> Floats:
        return (self.efficiency - EFFICIENCY_MEAN) / EFFICIENCY_DEVIATION

    @property
    def floors_hold(self) -> Bools:
        return self.rate_bits_per_hz.min(axis=-1) >= FLOOR_BITS_PER_HZ

    @property
    def reward(self) -> Floats:
        qos_z_score = (((self.rate_bits_per_hz - FLOOR_BITS_PER_HZ) ** 2).sum(axis=-1) - QOS_MEAN) / QOS_DEVIATION
        return EFFICIENCY_WEIGHT * self.z_score - QOS_WEIGHT * qos_z_score - BACKHAUL_PENALTY * ~self.backhaul_holds


@dataclass(frozen=True)
class AuthorsNetwork:
    cells_m: Floats  # [episode, cell, 2]
    ues_m: Floats  # [episode, ue, 2]
    rng: np.random.Generator

    @classmethod
    def published(cls, episodes: int, rng: np.random.Generator) -> Self:
        return cls(np.tile(CELLS_M, (episodes, 1, 1)), np.tile(UES_M, (episodes, 1, 1)), rng)

    @classmethod
    def unseen(cls, episodes: int, rng: np.random.Generator) -> Self:
        """The same physics, with a new layout in each episode: uniform over the disc, as the paper describes."""
        area, turn = rng.random((2, episodes, len(CELLS_M) + len(UES_M), 1))
        places_m = (RADIUS_M * np.sqrt(area) * np.exp(2j * np.pi * turn)).view(float)
        return cls(places_m[:, : len(CELLS_M)], places_m[:, len(CELLS_M) :], rng)

    @cached_property
    def distance_m(self) -> Floats:
        """[episode, ue, cell]"""
        return np.linalg.norm(self.ues_m[:, :, None] - self.cells_m[:, None], axis=-1)

    @cached_property
    def path_loss_db(self) -> Floats:
        """[episode, ue, cell]"""
        return 30.53 + 36.7 * np.log10(self.distance_m / 1e3)

    @cached_property
    def backhaul_bits_per_hz(self) -> Floats:
        """[episode, cell]"""
        gain = from_db(-19.77 - 3.91 * np.log10(np.linalg.norm(self.cells_m, axis=-1) / 1e3))
        return spectral_efficiency(BACKHAUL_ARRAY_GAIN * gain * MACRO_POWER_W / NOISE_W)

    def step(self, serving: Ints, power_share: Floats) -> Step:
        """A cell's UEs take distinct subchannels at random, and share them only when they outnumber them."""
        episodes, ues, cells = self.distance_m.shape
        episode, same_cell = np.arange(episodes)[:, None], serving[:, :, None] == serving[:, None]
        queue = self.rng.random((episodes, ues))
        turn = (same_cell & (queue[:, None] < queue[:, :, None])).sum(axis=2) % SUBCHANNELS
        subchannel = self.rng.random((episodes, cells, SUBCHANNELS)).argsort(axis=2)[episode, serving, turn]

        power_w = power_share * MAX_POWER_W
        received_w = from_db(-np.take_along_axis(self.path_loss_db, serving[:, None], axis=2)) * power_w[:, None]
        interferes = (subchannel[:, :, None] == subchannel[:, None]) & ~np.eye(ues, dtype=bool)
        interference_w = (received_w * interferes).sum(axis=2)
        rate = spectral_efficiency(received_w.diagonal(axis1=1, axis2=2) / (NOISE_W + interference_w))

        backhaul_load = (same_cell * rate[:, None]).sum(axis=2) / self.backhaul_bits_per_hz[episode, serving]
        rate = rate / np.maximum(backhaul_load, 1)
        active_cells = (serving[:, :, None] == np.arange(cells)).any(axis=1).sum(axis=1)
        efficiency = rate.sum(axis=1) / (active_cells * OPERATING_POWER_W + power_w.sum(axis=1))
        return Step(serving, rate, interference_w, efficiency, (backhaul_load <= 1).all(axis=1))

    def respond(self, serving: Ints, power_share: Floats) -> tuple[Floats, Floats, Bools]:
        step = self.step(serving, power_share)
        return step.rate_bits_per_hz, step.reward, ~step.backhaul_holds
