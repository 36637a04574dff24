"""Traces a site into a path table."""

from collections.abc import Callable, Iterator

import numpy as np

from remora.arrays import Floats, Ints
from remora.simulator.path_table import PathTable
from remora.simulator.tracing.chains import Chains, Found
from remora.simulator.tracing.scene import build_scene
from remora.simulator.tracing.site import Site

PAIRS_A_BATCH = 500_000  # Of point and chain: bounds the memory.
PROBES = 300  # Ours: the points on which every chain is tried.
PROBE_POWER_SHARE = 0.95  # Ours: a chain is useful if it is among those that bring a probe this much of its power.


def _batches(chains: Chains, chain: Ints, point_m: Floats) -> Iterator[tuple[slice, Found]]:
    """The paths of these chains, and the line of sight, for a few points at a time: by point, the strongest first."""
    size = max(1, PAIRS_A_BATCH // max(1, len(chain)))
    for first in range(0, len(point_m), size):
        batch_m = point_m[first : first + size]
        parts = [chains.direct(batch_m)]
        if len(chain):
            parts.append(
                chains.paths(batch_m, np.repeat(np.arange(len(batch_m)), len(chain)), np.tile(chain, len(batch_m)))
            )
        found = Found._make(map(np.concatenate, zip(*parts, strict=True)))
        yield slice(first, first + len(batch_m)), found.take(np.lexsort((-found.gain, found.point)))


def _useful_chains(chains: Chains, probe_m: Floats) -> Ints:
    """Most chains diffract and matter nowhere. Pure reflections all stay, as they can be strong in a thin sliver."""
    useful = ~chains.diffracts
    for _, found in _batches(chains, np.arange(len(chains)), probe_m):
        share = found.gain / np.bincount(found.point, found.gain)[found.point]
        before = np.cumsum(share) - share
        needed = before - before[found.strongest] < PROBE_POWER_SHARE
        useful[found.chain[needed & (found.chain >= 0)]] = True
    return np.flatnonzero(useful)


def trace(
    site: Site, progress: Callable[[float], None] = lambda share_done: None, point_m: Floats | None = None
) -> PathTable:
    """Traces the site's grid, or the given points. The kept paths of a link are scaled to the power of all of them."""
    scene = build_scene(site)
    point_m = site.point_position_m if point_m is None else point_m
    probe_m = point_m[np.random.default_rng(0).permutation(len(point_m))[:PROBES]]
    gain, phase, delay, azimuth, elevation = np.zeros((5, len(point_m), len(site.cells), site.paths))
    for cell, cell_m in enumerate(site.cell_position_m):
        chains = Chains(scene, cell_m, site.rays, site.max_depth)
        chain = _useful_chains(chains, probe_m) if len(point_m) > PROBES else np.arange(len(chains))
        for points, found in _batches(chains, chain, point_m):
            rank = np.arange(len(found.point)) - found.strongest
            whole = np.bincount(found.point, found.gain)
            kept = found.take(rank < site.paths)
            place = (points.start + kept.point, cell, rank[rank < site.paths])
            gain[place] = kept.gain * whole[kept.point] / np.bincount(kept.point, kept.gain)[kept.point]
            phase[place] = np.angle(kept.amplitude * np.exp(-2j * np.pi * site.frequency_hz * kept.delay_s))
            delay[place] = kept.delay_s
            azimuth[place] = np.arctan2(kept.departure[:, 1], kept.departure[:, 0])
            elevation[place] = np.arcsin(kept.departure[:, 2].clip(-1, 1))
            progress((cell + points.stop / len(point_m)) / len(site.cells))
    delay = np.maximum(delay - np.where(gain > 0, delay, np.inf).min(axis=2, keepdims=True), 0.0)
    cell_ids = [cell.id for cell in site.cells]
    paths = (gain, phase, delay, azimuth, elevation)
    return PathTable(site.frequency_hz, cell_ids, site.cell_position_m, point_m, site.buildings_m, *paths)
