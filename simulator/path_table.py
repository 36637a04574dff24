"""The strongest ray-traced paths from each cell to each outdoor point of a site, and the file that holds them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from remora.arrays import Floats
from remora.errors import RemoraError
from remora.radio import from_db, to_db

SITES = Path(__file__).parent / "sites"
FORMAT_VERSION = 1

# Paths are stored as whole numbers of these steps.
LOSS_STEP_DB = 0.1
PHASE_STEP_RAD = 2 * np.pi / 64
DELAY_STEP_S = 0.25e-9
ANGLE_STEP_RAD = np.radians(0.2)


@dataclass(frozen=True)
class PathTable:
    """Both ends have one isotropic, vertically polarised antenna. A link's paths go from strongest to weakest."""

    frequency_hz: float
    cell_ids: list[str]
    cell_position_m: Floats  # [cell, 3]
    point_position_m: Floats  # [point, 3]
    buildings_m: Floats  # [building, 5]: least x, greatest x, least y, greatest y, height.
    gain: Floats  # [point, cell, path]: linear power, 0 where there is no path.
    phase_rad: Floats  # At the carrier, the delay's share included.
    delay_s: Floats  # After the link's first path.
    azimuth_rad: Floats  # Of departure, anticlockwise from the x axis.
    elevation_rad: Floats  # Of departure, above the horizon: negative downwards.

    @cached_property
    def path_loss_db(self) -> Floats:
        """[point, cell]: of the paths' summed power; infinite where there is no path."""
        with np.errstate(divide="ignore"):
            return -to_db(self.gain.sum(axis=2))


def site_file(name_or_path: str | Path, suffix: str) -> Path:
    """The bundled site's file of this kind, or else the user's own file."""
    bundled = {file.stem: file for file in sorted(SITES.glob(f"*{suffix}"))}
    file = bundled.get(str(name_or_path), Path(name_or_path))
    if not file.is_file():
        raise RemoraError(f"{name_or_path} is neither a {suffix} file nor a bundled site ({', '.join(bundled)}).")
    return file


def save_path_table(table: PathTable, file: Path) -> None:
    found = table.gain > 0

    def steps(values: Floats, step: float, dtype: type) -> np.ndarray:
        # With the points last, neighbours' similar values lie together and compress better.
        return np.where(found, np.rint(values / step), 0).astype(dtype).transpose(1, 2, 0).copy()

    with file.open("wb") as stream:
        np.savez_compressed(
            stream,
            format_version=FORMAT_VERSION,
            frequency_hz=table.frequency_hz,
            cell_ids=table.cell_ids,
            cell_position_m=table.cell_position_m,
            point_position_m=table.point_position_m,
            buildings_m=table.buildings_m,
            loss=steps(np.maximum(-to_db(np.where(found, table.gain, 1.0)), LOSS_STEP_DB), LOSS_STEP_DB, np.uint16),
            phase=steps(table.phase_rad, PHASE_STEP_RAD, np.int8),
            delay=steps(table.delay_s, DELAY_STEP_S, np.uint32),
            azimuth=steps(table.azimuth_rad, ANGLE_STEP_RAD, np.int16),
            elevation=steps(table.elevation_rad, ANGLE_STEP_RAD, np.int16),
        )


def load_path_table(name_or_path: str | Path) -> PathTable:
    """A bundled site by name, such as `madrid`, or a file that `remora trace` wrote."""
    file = site_file(name_or_path, ".npz")
    try:
        with np.load(file) as stored:
            if stored["format_version"] > FORMAT_VERSION:
                raise RemoraError(f"{file} was written by a newer release: upgrade Remora.")
            loss, phase, delay, azimuth, elevation = (
                stored[key].transpose(2, 0, 1).astype(float, order="C")
                for key in ("loss", "phase", "delay", "azimuth", "elevation")
            )
            return PathTable(
                frequency_hz=float(stored["frequency_hz"]),
                cell_ids=stored["cell_ids"].tolist(),
                cell_position_m=stored["cell_position_m"],
                point_position_m=stored["point_position_m"],
                buildings_m=stored["buildings_m"],
                gain=np.where(loss > 0, from_db(-loss * LOSS_STEP_DB), 0.0),
                phase_rad=phase * PHASE_STEP_RAD,
                delay_s=delay * DELAY_STEP_S,
                azimuth_rad=azimuth * ANGLE_STEP_RAD,
                elevation_rad=elevation * ANGLE_STEP_RAD,
            )
    except (BadZipFile, EOFError, KeyError, TypeError, ValueError) as error:
        raise RemoraError(f"{file} is not a path table: make one with `remora trace`.") from error


def describe_cells(table: PathTable) -> list[dict[str, Any]]:
    """For each cell, the share of the points that some path reaches, and the median loss to those."""
    reached_db = [loss_db[np.isfinite(loss_db)] for loss_db in table.path_loss_db.T]
    return [
        {
            "id": cell_id,
            "reached_share": len(loss_db) / len(table.point_position_m),
            "median_path_loss_db": round(float(np.median(loss_db)), 1) if len(loss_db) else None,
        }
        for cell_id, loss_db in zip(table.cell_ids, reached_db, strict=True)
    ]
