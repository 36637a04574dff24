"""Where cells and UEs can stand, and the paths between them: an open disc, or the streets of a traced site."""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree

from remora.arrays import Bools, Floats
from remora.errors import RemoraError
from remora.simulator.paths import Paths
from remora.simulator.settings import Channel
from remora.simulator.statistical import statistical_paths

if TYPE_CHECKING:
    from remora.simulator.scenario import Scenario

Split = Literal["train", "test"]
TEST_POINT_SHARE = 0.25


def in_disc(rng: Generator, count: int, radius_m: float) -> Floats:
    """[count, 2], spread evenly about the origin."""
    turn = rng.uniform(0, 2 * np.pi, count)
    return radius_m * np.sqrt(rng.random((count, 1))) * np.column_stack([np.cos(turn), np.sin(turn)])


class Disc:
    def __init__(self, channel: Channel, clustered: bool) -> None:
        self._channel, self._clustered = channel, clustered

    def place_cells(self, rng: Generator, given_m: Floats) -> Floats:
        """[cell, 3]: the given positions, with random ones where they are NaN."""
        position_m, free = given_m.copy(), np.isnan(given_m[:, 0])
        position_m[free, :2] = np.round(in_disc(rng, int(free.sum()), self._channel.radius_m), 2)
        return position_m

    def anywhere(self, rng: Generator, count: int) -> Floats:
        return in_disc(rng, count, self._channel.radius_m)

    def around(self, rng: Generator, centres_m: Floats, radius_m: float) -> Floats:
        return centres_m + in_disc(rng, len(centres_m), radius_m)

    def holds(self, position_m: Floats) -> Bools:
        return np.hypot(*position_m.T) <= self._channel.radius_m

    def snap(self, position_m: Floats) -> Floats:
        return position_m

    def paths(self, cell_m: Floats, is_macro: Bools, ue_m: Floats) -> Paths:
        return statistical_paths(self._channel, cell_m, is_macro, ue_m, self._clustered)


class Streets:
    """One split's points of a path table. A UE between points has the position and the paths of the nearest."""

    def __init__(self, site: str, split: Split) -> None:
        from remora.simulator.path_table import load_path_table

        self.table = load_path_table(site)
        every_m = np.asarray(self.table.point_position_m[:, :2], dtype=float)
        if len(every_m) < 2:
            raise RemoraError(f"The site {site} has under two points: trace more, to hold some out for tests")
        order = np.random.default_rng(0).permutation(len(every_m))
        held_out = max(1, round(TEST_POINT_SHARE * len(order)))
        self._points = order[:held_out] if split == "test" else order[held_out:]
        self._tree, self._whole_tree = KDTree(every_m[self._points]), KDTree(every_m)
        self._spacing_m = np.percentile(self._whole_tree.query(every_m, k=2)[0][:, 1], 95)

    def place_cells(self, rng: Generator, given_m: Floats) -> Floats:
        return np.round(np.asarray(self.table.cell_position_m, dtype=float), 2)

    def anywhere(self, rng: Generator, count: int) -> Floats:
        return self._tree.data[rng.choice(self._tree.n, count, replace=count > self._tree.n)]

    def around(self, rng: Generator, centres_m: Floats, radius_m: float) -> Floats:
        return self.snap(centres_m + in_disc(rng, len(centres_m), radius_m))

    def holds(self, position_m: Floats) -> Bools:
        return self._whole_tree.query(position_m)[0] <= self._spacing_m

    def snap(self, position_m: Floats) -> Floats:
        return self._tree.data[self._tree.query(position_m)[1]]

    def paths(self, cell_m: Floats, is_macro: Bools, ue_m: Floats) -> Paths:
        point, table = self._points[self._tree.query(ue_m)[1]], self.table
        columns = table.gain, table.delay_s, table.azimuth_rad, table.elevation_rad
        return Paths(*(np.asarray(column[point], dtype=float) for column in columns))


Terrain = Disc | Streets


@lru_cache(maxsize=8)
def _streets(site: str, split: Split, written_ns: int) -> Streets:
    return Streets(site, split)


def open_terrain(scenario: "Scenario", split: Split = "test") -> Terrain:
    site = scenario.channel.site
    if site is None:
        return Disc(scenario.channel, clustered=scenario.task == "muting")
    streets = _streets(site, split, Path(site).stat().st_mtime_ns if Path(site).is_file() else 0)
    traced, listed = len(streets.table.cell_position_m), sum(group.count for group in scenario.cells)
    if traced != listed:
        raise RemoraError(f"The site {site} was traced for {traced} cells, and the scenario lists {listed}")
    if any(group.x_m is not None or group.height_m for group in scenario.cells):
        raise RemoraError(f"The cells of {site} stand where they were traced: leave out `x_m`, `y_m` and `height_m`")
    return streets
