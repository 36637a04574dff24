"""A site to trace: box buildings on flat ground, the cells' antennas, and a grid of outdoor points."""

import tomllib
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from remora.arrays import Bools, Floats
from remora.errors import RemoraError
from remora.simulator.path_table import site_file

WALL_CLEARANCE_M = 0.5  # Ours: nobody holds a phone closer to a wall.
MAX_LINKS = 2_000_000  # Grid points times cells.


def _ascending(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] >= span[1]:
        raise ValueError("give the lower bound first")
    return span


Coordinate = Annotated[float, Field(ge=-1e4, le=1e4)]  # The tracer works in single precision.
Span = Annotated[tuple[Coordinate, Coordinate], AfterValidator(_ascending)]
Height = Annotated[float, Field(gt=0, le=1000)]


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)


class Building(Part):
    x_m: Span
    y_m: Span
    height_m: Height


class Antenna(Part):
    id: str = Field(min_length=1)
    x_m: Coordinate
    y_m: Coordinate
    height_m: Height


class Points(Part):
    x_m: Span
    y_m: Span
    spacing_m: float = Field(ge=0.1)
    height_m: Height = 1.5


class Site(Part):
    frequency_hz: float = Field(ge=1e9, le=10e9)  # Where ITU-R P.2040 defines the ground's material.
    rays: int = Field(1_000_000, ge=1000, le=20_000_000)
    max_depth: int = Field(7, ge=1, le=10)
    paths: int = Field(8, ge=1, le=32)
    points: Points
    cells: list[Antenna] = Field(min_length=1)
    buildings: list[Building] = []

    @model_validator(mode="after")
    def _can_be_traced(self) -> Self:
        if len({cell.id for cell in self.cells}) < len(self.cells):
            raise ValueError("two cells have the same id")
        for cell, indoors in zip(self.cells, self._indoors(self.cell_position_m, 0.0), strict=True):
            if indoors:
                raise ValueError(f"cell {cell.id!r} is inside a building: move it, or raise it above the roof")
        links = np.ptp(self.points.x_m) * np.ptp(self.points.y_m) / self.points.spacing_m**2 * len(self.cells)
        if links > MAX_LINKS:
            raise ValueError(f"{links:,.0f} links are more than the limit of {MAX_LINKS:,}: raise points.spacing_m")
        if not len(self.point_position_m):
            raise ValueError("no point of the grid is outdoors")
        return self

    @property
    def cell_position_m(self) -> Floats:
        """[cell, 3]"""
        return np.array([(cell.x_m, cell.y_m, cell.height_m) for cell in self.cells])

    @property
    def buildings_m(self) -> Floats:
        """[building, 5]: least x, greatest x, least y, greatest y, height."""
        return np.array([(*box.x_m, *box.y_m, box.height_m) for box in self.buildings]).reshape(-1, 5)

    @property
    def point_position_m(self) -> Floats:
        """[point, 3]: the centres of the grid's squares that lie outdoors."""
        step = self.points.spacing_m
        x, y = (np.arange(low + step / 2, high, step) for low, high in (self.points.x_m, self.points.y_m))
        grid = np.stack(np.meshgrid(x, y, self.points.height_m, indexing="ij"), axis=-1).reshape(-1, 3)
        return grid[~self._indoors(grid, WALL_CLEARANCE_M)]

    def _indoors(self, position_m: Floats, clearance_m: float) -> Bools:
        indoors = np.zeros(len(position_m), bool)
        for west, east, south, north, height in self.buildings_m:
            low, high = np.array([west, south, 0]) - clearance_m, np.array([east, north, height]) + clearance_m
            indoors |= ((position_m >= low) & (position_m <= high)).all(axis=1)
        return indoors


def load_site(name_or_path: str | Path) -> Site:
    """A bundled site by name, or a TOML file."""
    file = site_file(name_or_path, ".toml")
    try:
        return Site.model_validate(tomllib.loads(file.read_text("utf-8-sig")))
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc'])) or 'site'}: {fault['msg']}" for fault in error.errors())
        raise RemoraError(f"{file}: {'; '.join(faults)}") from error
    except ValueError as error:
        raise RemoraError(f"{file} is not TOML: {error}") from error
