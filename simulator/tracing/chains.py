"""Sionna's path solver, taken in its two stages so that all points share one set of rays.

A chain is the sequence of walls and edges that a ray meets. Sionna tests every ray against every receiver, which
makes a million rays unaffordable for thousands of points. But the chains depend on the cell alone: here they are found
once, and Sionna's image method and field calculator then turn them into exact paths for any point. This reaches into
`PathsBuffer`, so the extra is held to one minor version and a test compares the result with `PathSolver`'s.
"""

from copy import copy
from typing import Any, NamedTuple
from unittest.mock import patch

import drjit as dr
import mitsuba as mi
import numpy as np
import sionna.rt as rt
from sionna.rt.path_solvers.field_calculator import FieldCalculator
from sionna.rt.path_solvers.image_method import ImageMethod
from sionna.rt.path_solvers.paths_buffer import PathsBuffer
from sionna.rt.path_solvers.sb_candidate_generator import SBCandidateGenerator
from sionna.rt.path_solvers.sb_deterministic import SBDeterministicCandidateGenerator

from remora.arrays import Bools, Floats, Ints

MAX_CHAINS = 1_000_000
HASH_SLOTS = 50_000_000  # Sionna drops a chain whose hash collides, and by default has a million slots.
DIRECT = -1  # In place of a chain's number: the line of sight.


class Found(NamedTuple):
    """Paths from one cell."""

    point: Ints
    chain: Ints
    amplitude: np.ndarray  # Complex, without the carrier's phase over the delay.
    delay_s: Floats
    departure: Floats  # [path, 3], unit vectors.

    def take(self, paths: Ints | Bools) -> "Found":
        return Found._make(column[paths] for column in self)

    @property
    def gain(self) -> Floats:
        return np.abs(self.amplitude) ** 2

    @property
    def strongest(self) -> Ints:
        """[path]: the first path to the same point, once they are sorted by point."""
        return np.searchsorted(self.point, self.point)


class _Unshadowed:
    """A scene in which every receiver is in sight, so that the generator keeps each chain that it meets."""

    def __init__(self, scene: mi.Scene) -> None:
        self.ray_intersect = scene.ray_intersect

    def ray_test(self, ray: mi.Ray3f, active: mi.Bool) -> mi.Bool:
        return mi.Bool(False)


def _take(buffer: PathsBuffer, rows: mi.UInt) -> PathsBuffer:
    taken, count, depth = copy(buffer), dr.width(rows), buffer.depth_dim_size
    entries = dr.repeat(rows, depth) * depth + dr.tile(dr.arange(mi.UInt, depth), count)
    taken._buffer_size = taken._paths_counter = count
    taken._tensor_width_lit, taken._tensor_width = count * depth, dr.opaque(mi.UInt, count * depth)
    for name, column in vars(buffer).items():
        if dr.is_tensor_v(type(column)):
            setattr(taken, name, type(column)(dr.gather(type(column.array), column.array, entries), (count, depth)))
        elif name != "_tensor_width" and (dr.is_jit_v(type(column)) or name == "_diffracting_wedges"):
            setattr(taken, name, dr.gather(type(column), column, rows))
    return taken


class Chains:
    """Every chain of reflections, with at most one diffraction, that a cell's rays meet."""

    def __init__(self, scene: rt.Scene, cell_m: Floats, rays: int, max_depth: int) -> None:
        self.scene, self.source = scene, mi.Point3f(cell_m.tolist())
        with patch.object(SBCandidateGenerator, "MIN_SPEC_COUNT_SIZE", min(HASH_SLOTS, 50 * rays)):
            self.buffer = self._generate(_Unshadowed(scene.mi_scene), self.source, rays, max_depth, MAX_CHAINS)

    def __len__(self) -> int:
        return self.buffer.buffer_size

    @property
    def diffracts(self) -> Bools:
        """[chain]"""
        return (np.array(self.buffer.interaction_types) == rt.InteractionType.DIFFRACTION).any(axis=1)

    def direct(self, point_m: Floats) -> Found:
        """The lines of sight."""
        targets = mi.Point3f(point_m.T.astype(np.float32))
        buffer = self._generate(self.scene.mi_scene, targets, 1, 0, len(point_m) + 1)
        return self._fields(buffer, targets, np.full(buffer.buffer_size, DIRECT))

    def paths(self, point_m: Floats, point: Ints, chain: Ints) -> Found:
        """The paths that exist among these pairs of point and chain."""
        targets = mi.Point3f(point_m.T.astype(np.float32))
        buffer = _take(self.buffer, mi.UInt(chain.astype(np.uint32)))
        buffer._tgt_indices = mi.UInt(point.astype(np.uint32))
        buffer.schedule()
        dr.eval()
        buffer = ImageMethod()(self.scene.mi_scene, buffer, True, True, self.source, targets)
        buffer.schedule()
        exists = np.array(buffer.valid)
        if exists.any():
            buffer.discard_invalid()
        return self._fields(buffer, targets, chain[exists])

    def _generate(self, scene: Any, targets: mi.Point3f, rays: int, max_depth: int, room: int) -> PathsBuffer:
        buffer = SBDeterministicCandidateGenerator()(
            scene,
            self.source,
            targets,
            samples_per_src=rays,
            max_num_paths_per_src=room,
            max_depth=max_depth,
            los=max_depth == 0,
            specular_reflection=True,
            diffuse_reflection=False,
            refraction=False,
            diffraction=max_depth > 0,
            edge_diffraction=False,
        )
        buffer.schedule()
        dr.eval()
        buffer.shrink()
        return buffer

    def _fields(self, buffer: PathsBuffer, targets: mi.Point3f, chain: Ints) -> Found:
        if not len(chain):
            return Found(chain, chain, np.zeros(0, complex), np.zeros(0), np.zeros((0, 3)))
        # Sionna 2.2.0 counts the unused slot after a short path as a vertex when it spreads a diffracted wave, so the
        # path loses several dB as soon as `max_depth` exceeds its depth. With the receiver there, the detour is nil.
        receiver = dr.gather(mi.Point3f, targets, buffer.target_indices)
        for depth in map(mi.UInt, range(1, buffer.max_depth + 1)):
            buffer.set_vertex(depth, receiver, buffer.get_interaction_type(depth, True) == rt.InteractionType.NONE)
        patterns = self.scene.tx_array.antenna_pattern.patterns
        buffer = FieldCalculator()(
            wavelength=self.scene.wavelength,
            paths=buffer,
            samples_per_src=1,  # Only diffuse scattering, which is off, depends on it.
            diffraction=buffer.max_depth > 0,
            src_positions=self.source,
            tgt_positions=targets,
            src_orientations=dr.zeros(mi.Point3f, 1),
            tgt_orientations=dr.zeros(mi.Point3f, dr.width(targets)),
            src_antenna_patterns=patterns,
            tgt_antenna_patterns=patterns,
        )
        buffer.schedule()
        amplitude = np.array(buffer.a[0][0].real, float) + 1j * np.array(buffer.a[0][0].imag, float)
        kept = np.array(buffer.valid) & np.isfinite(amplitude) & (amplitude != 0)
        columns = (np.array(buffer.target_indices, np.int64), chain, amplitude, np.array(buffer.tau, float))
        return Found(*columns, np.array(buffer.k_tx, float).T).take(kept)
