"""A measurement log as a stream of clean readings, with what was skipped counted by cause."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from remora.errors import RemoraError
from remora.jobs.files.cell_list import CELL_FIELDS, CellList, read_setting
from remora.jobs.files.columns import BY_CELL, LOG_FIELDS, NUMBERED, read_mapping
from remora.jobs.files.frame import Frame, Pair, position_fields, read_origin
from remora.jobs.files.tables import Columns, Row, Spelling, Table
from remora.jobs.files.values import Skip, identifier, number, time_s
from remora.links import PATH_LOSS_RANGE_DB, RSRP_RANGE_DBM, SENTINELS

LOG_SENTINELS = (*SENTINELS, -999.0, -9999.0, 999.0, 9999.0, -32768.0, 32767.0, 65535.0, -2147483648.0)
NO_ANGLES = (math.nan, math.nan)


@dataclass(frozen=True)
class Source:
    """How to read a user's files, as the command line gives it."""

    cells: Path | None = None
    settings: Sequence[str] = ()
    columns: Sequence[str] = ()
    cell_columns: Sequence[str] = ()
    origin: str | None = None
    spelling: Spelling = field(default_factory=Spelling)


class Reading(NamedTuple):
    time_s: float
    ue: str
    position_m: Pair | None
    cell: str | None  # The serving one.
    loss_db: dict[str, float]
    angles_deg: Pair  # Azimuth and elevation from `cell`.


class Skipped:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.first: dict[str, str] = {}
        self.suspect: Counter[str] = Counter()

    def add(self, skip: Skip, line: int) -> None:
        self.counts[skip.cause] += 1
        self.suspect[skip.cause] += skip.suspect
        if skip.cause not in self.first:
            self.first[skip.cause] = f"line {line}" + ("" if skip.value is None else f", {skip.value!r:.60}")

    def describe(self) -> list[dict[str, Any]]:
        return [{"cause": cause, "count": n, "first": self.first[cause]} for cause, n in self.counts.most_common()]


@dataclass
class Counts:
    rows: int = 0
    used_rows: int = 0
    links: int = 0
    one_ue: bool = False  # No column names the UE, as in a drive test.
    skipped_rows: Skipped = field(default_factory=Skipped)
    skipped_links: Skipped = field(default_factory=Skipped)  # In rows that were used.

    def describe(self) -> dict[str, Any]:
        skipped = {"skipped_rows": self.skipped_rows.describe(), "skipped_links": self.skipped_links.describe()}
        notes = ["No column names the UE, so all rows are one UE's. If not, give --column ue=NAME."] * self.one_ue
        return {"rows": self.rows, "used_rows": self.used_rows, "links": self.links, **skipped, "notes": notes}


def _has_links(columns: Columns) -> bool:
    serving = "cell" in columns and ("rsrp_dbm" in columns or "path_loss_db" in columns)
    return serving or any(name in columns for name in BY_CELL)


class LogReader:
    """For the map, rows need a position. For a replay they need a time, and may have a position alone."""

    def __init__(self, source: Source, replaying: bool, known_origin: Pair | None = None) -> None:
        origin = read_origin(source.origin) if source.origin else known_origin
        if known_origin and origin != known_origin:
            raise RemoraError("this network's map has the origin {},{}: leave --origin out".format(*known_origin))
        self.frame = Frame(origin)
        self.settings = [read_setting(entry) for entry in source.settings]
        self.cells = CellList(self.settings)
        self._replaying, self._spelling = replaying, source.spelling
        self._mapping = read_mapping(source.columns, [*LOG_FIELDS, "rows"], "--column")
        if source.cells:
            mapping = read_mapping(source.cell_columns, list(CELL_FIELDS), "--cell-column")
            self.cells.read(source.cells, mapping, source.spelling, self.frame)

    def read(self, path: Path, counts: Counts) -> Iterator[Reading]:
        """Raises at the end if the file as a whole looks misread, so use nothing until then."""
        for row in Table(LOG_FIELDS, self._mapping, "--column", self._lacks, self._spelling).read(path):
            counts.rows += 1
            try:
                reading = self._reading(row, counts)
            except Skip as skip:
                counts.skipped_rows.add(skip, row.line)
                continue
            except RemoraError as error:
                raise RemoraError(f"{path}, line {row.line}: {error}") from None
            counts.used_rows += 1
            counts.links += len(reading.loss_db)
            yield reading
        skipped = counts.skipped_rows
        if not counts.rows:
            raise RemoraError(f"{path} has no rows")
        if not counts.used_rows or skipped.suspect.total() > counts.used_rows:
            causes = "; ".join("{count} for {cause} (first: {first})".format(**each) for each in skipped.describe())
            raise RemoraError(f"{path}: only {counts.used_rows} of {counts.rows} rows can be used. Skipped: {causes}")

    def _lacks(self, columns: Columns) -> str | None:
        placed = position_fields(columns, self._mapping)
        if not placed and not self._replaying:
            return "no columns hold the position (x_m and y_m, or latitude and longitude)"
        if self._replaying and "time" not in columns and "date" not in columns:
            return "no column holds the time (time)"
        if _has_links(columns) or (self._replaying and placed and "ue" in columns and "cell" not in columns):
            return None
        if "cell" not in columns:
            return "no column holds the cell's id (cell)"
        return "no column holds a link (rsrp_dbm or path_loss_db); a list of cells goes after --cells"

    def _reading(self, row: Row, counts: Counts) -> Reading:
        if row.fault:
            raise Skip(row.fault, suspect=row.fault != "missing fields")
        columns, values, mark = row.layout.columns, row.values, row.layout.decimal
        at_s, ue = self._when_and_who(row) if self._replaying else (0.0, "")
        counts.one_ue |= self._replaying and "ue" not in columns
        position_m = self.frame.position_m(row, position_fields(columns, self._mapping))
        if position_m is None and not (self._replaying and _has_links(columns)):
            raise Skip("no position")
        loss_db: dict[str, float] = {}
        skips = []
        for cell, value, is_rsrp in _links(row):
            try:
                id_, link_db = self._link(cell, number(value, mark), is_rsrp)
                loss_db.setdefault(id_, link_db)
            except Skip as skip:
                skips.append(skip)
        if not loss_db and _has_links(columns):
            raise skips[0] if skips else Skip("no measurement")
        serving = identifier(values[columns["cell"][""]]) if "cell" in columns else None
        angles_deg = NO_ANGLES
        if "azimuth_deg" in columns:
            angles_deg = _angle(row, "azimuth_deg", 360), _angle(row, "elevation_deg", 90)
        for each in skips:
            counts.skipped_links.add(each, row.line)
        return Reading(at_s, ue, position_m, serving if serving in loss_db else None, loss_db, angles_deg)

    def _when_and_who(self, row: Row) -> tuple[float, str]:
        columns = row.layout.columns
        places = [columns[name][""] for name in ("date", "time") if name in columns]
        text = " ".join(str(row.values[place]).strip() for place in places)
        at_s = time_s(text.strip(), self._spelling.time_format, _time_unit(row.layout.header[places[-1]]))
        if at_s is None:
            raise Skip("no time")
        ue = identifier(row.values[columns["ue"][""]]) if "ue" in columns else "ue"
        if ue is None:
            raise Skip("no UE id")
        return at_s, ue

    def _link(self, cell_value: Any, value: float | None, is_rsrp: bool) -> tuple[str, float]:
        if value is None:
            raise Skip("no measurement")
        if value in LOG_SENTINELS:
            raise Skip("a sentinel in place of a measurement", value)
        id_ = identifier(cell_value)
        if id_ is None:
            raise Skip("no cell id")
        if is_rsrp and not RSRP_RANGE_DBM[0] < value < RSRP_RANGE_DBM[1]:
            raise Skip("an RSRP out of range; give dBm, such as -96.5", value, suspect=True)
        cell = self.cells.get(id_)
        if cell is None:
            raise Skip("a cell that --cells does not list", id_)
        if is_rsrp and "reference_power_dbm" not in cell:
            raise RemoraError(
                f"RSRP becomes a path loss only with the power that cell {id_!r} sends on a resource element: "
                "give it, as in --set reference_power_dbm=15"
            )
        loss_db = cell["reference_power_dbm"] - value if is_rsrp else value
        if not PATH_LOSS_RANGE_DB[0] < loss_db < PATH_LOSS_RANGE_DB[1]:
            raise Skip("a path loss out of range; give positive dB, such as 96.5", loss_db, suspect=True)
        return id_, loss_db


@lru_cache(maxsize=16)
def _time_unit(name: str) -> str | None:
    found = re.search(r"[_ (\[](m?s)[)\]]?$", name.strip().lower())
    return found[1] if found else None


def _links(row: Row) -> Iterator[tuple[Any, Any, bool]]:
    """Cell, value and whether that is an RSRP; the serving cell first. An unused neighbour's place is no link."""
    columns, values = row.layout.columns, row.values
    if "cell" in columns and (name := next((n for n in ("path_loss_db", "rsrp_dbm") if n in columns), None)):
        yield values[columns["cell"][""]], values[columns[name][""]], name == "rsrp_dbm"
    cells, levels = (columns.get(name, {}) for name in NUMBERED)
    for neighbour, place in cells.items():
        if neighbour in levels and identifier(values[place]) is not None:
            yield values[place], values[levels[neighbour]], True
    for kind in BY_CELL:
        for cell, place in columns.get(kind, {}).items():
            if values[place] not in (None, "", "-"):
                yield cell, values[place], kind == "rsrp_dbm_by_cell"


def _angle(row: Row, name: str, most_deg: float) -> float:
    columns = row.layout.columns
    angle_deg = number(row.values[columns[name][""]], row.layout.decimal) if name in columns else None
    return angle_deg if angle_deg is not None and abs(angle_deg) <= most_deg else math.nan
