"""The example network: a macro and five picos on one carrier, after 3GPP TR 36.814's configuration 4b."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np

from remora.arrays import Floats, Ints
from remora.report import NONE
from remora.simulator.adapters.ns3 import fading
from remora.simulator.adapters.ns3.build import build, cache_folder, cached, digest
from remora.simulator.adapters.ns3.process import Ns3Process
from remora.simulator.statistical import random_fields

PICOS, UES, HOTSPOT_UES = 5, 26, 17
MAX_POWER_DBM = np.array([43.0] + [30.0] * PICOS)
IS_MACRO = np.arange(1 + PICOS) == 0
RADIUS_M = 289.0  # Of a macro cell, with sites 500 m apart.

# TR 36.814, annex A.2.1.1, path-loss model 1, with UEs outdoors and isotropic antennas.
HOTSPOT_RADIUS_M, PICO_TO_MACRO_M, PICO_TO_PICO_M = 40.0, 75.0, 40.0
NEAREST_M = np.where(IS_MACRO, 35.0, 10.0)
LOSS_AT_1_KM_DB = np.where(IS_MACRO, 128.1, 140.7)
LOSS_PER_DECADE_DB = np.where(IS_MACRO, 37.6, 36.7)
SHADOWING_DB = np.where(IS_MACRO, 8.0, 10.0)
SHADOWING_M = 25.0  # Ours: the scale over which it changes.

SPEED_M_PER_S, STROLL_RADIUS_M = 3 / 3.6, 20.0  # The radius is ours.


def _in_ring(rng: np.random.Generator, count: int, inner_m: float, outer_m: float) -> Floats:
    """[count, 2]: evenly over its area."""
    radius_m, angle_rad = np.sqrt(rng.uniform(inner_m**2, outer_m**2, count)), rng.uniform(0, 2 * np.pi, count)
    return radius_m[:, None] * np.column_stack([np.cos(angle_rad), np.sin(angle_rad)])


def draw_sites(rng: np.random.Generator) -> Floats:
    """[cell, 2], the macro first."""
    cell_m = np.zeros((1, 2))
    while len(cell_m) <= PICOS:
        pico_m = _in_ring(rng, 1, PICO_TO_MACRO_M, RADIUS_M - HOTSPOT_RADIUS_M)
        if np.linalg.norm(cell_m - pico_m, axis=1).min() >= PICO_TO_PICO_M:
            cell_m = np.vstack([cell_m, pico_m])
    return cell_m


@dataclass(frozen=True)
class Layout:
    cell_m: Floats  # [cell, 2]
    ue_m: Floats  # [ue, 2]

    @classmethod
    def draw(cls, rng: np.random.Generator, cell_m: Floats | None = None) -> Self:
        """New UEs, around these sites or new ones."""
        cell_m = draw_sites(rng) if cell_m is None else cell_m
        hotspots_m = cell_m[rng.integers(1, 1 + PICOS, HOTSPOT_UES)]
        near_m = hotspots_m + _in_ring(rng, HOTSPOT_UES, NEAREST_M[1], HOTSPOT_RADIUS_M)
        return cls(cell_m, np.vstack([near_m, _in_ring(rng, UES - HOTSPOT_UES, NEAREST_M[0], RADIUS_M)]))

    def after(self, time_s: float) -> Self:
        """Each UE strolls round a circle of its own, so the hotspots last."""
        start_rad = np.linspace(0, 2 * np.pi, len(self.ue_m), endpoint=False)
        now_rad = start_rad + SPEED_M_PER_S * time_s / STROLL_RADIUS_M
        moved = np.column_stack([np.cos(now_rad) - np.cos(start_rad), np.sin(now_rad) - np.sin(start_rad)])
        return replace(self, ue_m=self.ue_m + STROLL_RADIUS_M * moved)

    @property
    def loss_db(self) -> Floats:
        """[ue, cell], before fast fading. Shadowing is a smooth function of the UE's position."""
        distance_m = np.maximum(np.linalg.norm(self.ue_m[:, None] - self.cell_m, axis=2), NEAREST_M)
        shadowing_db = SHADOWING_DB * random_fields((0, 0), self.cell_m, self.ue_m, SHADOWING_M, 1)[..., 0]
        path_db = LOSS_AT_1_KM_DB + LOSS_PER_DECADE_DB * np.log10(distance_m / 1000)
        return path_db + shadowing_db

    @property
    def strongest(self) -> Ints:
        """[ue]"""
        return (MAX_POWER_DBM - self.loss_db).argmax(axis=1)


@cache
def files() -> tuple[Path, Path]:
    """The program and its fading trace. Their names change with their sources."""
    trace = cached(cache_folder() / f"epa-{digest(Path(fading.__file__).read_bytes())}.fad", fading.write_trace)
    return build(Path(__file__).with_suffix(".cc")), trace


def place_ues(ns3: Ns3Process, layout: Layout) -> None:
    for ue, (position_m, loss_db) in enumerate(zip(layout.ue_m, layout.loss_db, strict=True)):
        ns3.send("place", ue, *position_m, *loss_db)


@contextmanager
def start(layout: Layout, fading_seed: int, serving: Ints, power_dbm: Floats = MAX_POWER_DBM) -> Iterator[Ns3Process]:
    """One fading seed gives each link the same fading, whatever the powers and serving cells."""
    program, trace = files()
    sizes = f"--cells={len(layout.cell_m)}", f"--ues={len(layout.ue_m)}"
    with Ns3Process(program, fading_seed, [*sizes, f"--fading={trace}"]) as ns3:
        for cell, position_m in enumerate(layout.cell_m):
            ns3.send("site", cell, *position_m)
            ns3.send("power", cell, power_dbm[cell])
        place_ues(ns3, layout)
        for ue in np.flatnonzero(serving != NONE):
            ns3.send("attach", ue, serving[ue])
        yield ns3
