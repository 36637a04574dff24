"""The cells of a recorded network: from a file, and from the settings that files do not state."""

import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError

from remora.contract import Cell, DecideRequest, Limits, Radio, StatedLink
from remora.errors import RemoraError
from remora.jobs.files.columns import CELL_ID, POSITION
from remora.jobs.files.frame import Frame, position_fields
from remora.jobs.files.tables import Columns, Row, Spelling, Table
from remora.jobs.files.values import Skip, identifier, number

CELL_SETTINGS = [name for name in Cell.model_fields if name not in ("id", "x_m", "y_m", "muted")]
CELL_FIELDS = {"id": (*CELL_ID, "id"), **POSITION, **{name: (name,) for name in CELL_SETTINGS}}
SITE_AND_BAND = re.compile(r"[^/]+/([BbNn]\d+)")
PARTS: dict[str, type[BaseModel]] = {"radio": Radio, "link": StatedLink, "limits": Limits}
PART_OF = {name: part for part, model in PARTS.items() for name in model.model_fields if name not in PARTS}


class Setting(NamedTuple):
    part: str  # One of `PARTS`, or "cells".
    cells: str  # A pattern of ids.
    name: str
    value: Any


def _typed(name: str, value: Any, mark: str | None) -> Any:
    if name in ("tier", "can_mute", "carrier"):
        text = identifier(value)
        return text if text is None or name == "carrier" else text.lower()
    return number(value, mark)


def _check(model: type[BaseModel], name: str, value: Any) -> Any:
    """The value as the contract reads it."""
    try:
        return getattr(model.__pydantic_validator__.validate_assignment(model.model_construct(), name, value), name)
    except ValidationError as error:
        raise Skip(f"{name}: {error.errors()[0]['msg']}", value) from None


def check_network(name: str) -> None:
    try:
        _check(DecideRequest, "network", name)
    except Skip as skip:
        raise RemoraError(f"--{skip.cause}") from None


def read_setting(entry: str) -> Setting:
    """From `[CELLS:]NAME=VALUE`."""
    place, _, text = entry.rpartition("=")
    cells, _, name = (each.strip() for each in place.rpartition(":"))
    part = "cells" if cells else PART_OF.get(name, "cells")
    if part == "cells" and name not in CELL_SETTINGS:
        names = ", ".join(dict.fromkeys([*CELL_SETTINGS, *PART_OF]))
        raise RemoraError(f"--set {entry!r}: write NAME=VALUE or CELLS:NAME=VALUE, where NAME is one of {names}")
    try:
        return Setting(part, cells or "*", name, _check(PARTS.get(part, Cell), name, _typed(name, text, None)))
    except Skip as skip:
        raise RemoraError(f"--set {entry!r}: {skip.cause}") from None


class CellList:
    """Cells as a request gives them. With no file, any id is a cell, with no position."""

    def __init__(self, settings: Sequence[Setting]) -> None:
        self._settings = [setting for setting in settings if setting.part == "cells"]
        self.by_id: dict[str, dict[str, Any]] = {}
        self.listed = False

    def get(self, id_: str) -> dict[str, Any] | None:
        if id_ not in self.by_id and not self.listed:
            self.by_id[id_] = self._settled({"id": id_})
        return self.by_id.get(id_)

    def check_patterns(self) -> None:
        for setting in self._settings:
            if not any(fnmatchcase(id_, setting.cells) for id_ in self.by_id):
                ids = ", ".join(map(repr, list(self.by_id)[:5]))
                raise RemoraError(f"--set: no cell's id matches {setting.cells!r}; they look like {ids}")

    def _settled(self, cell: dict[str, Any]) -> dict[str, Any]:
        band = SITE_AND_BAND.fullmatch(cell["id"])
        given = {each.name: each.value for each in self._settings if fnmatchcase(cell["id"], each.cells)}
        settled = {"id": cell["id"], "carrier": band and band[1]} | cell | given
        return {name: value for name, value in settled.items() if value is not None}

    def read(self, path: Path, mapping: Mapping[str, str], spelling: Spelling, frame: Frame) -> None:
        """A cell may be repeated, as in a log of its counters, but not with other values."""
        found: dict[str, dict[str, Any]] = {}
        for row in Table(CELL_FIELDS, mapping, "--cell-column", _lacks, spelling).read(path):
            try:
                cell = _read_cell(row, mapping, frame)
            except (Skip, RemoraError) as error:
                cause = f"{error.cause}: {error.value!r}" if isinstance(error, Skip) else error
                raise RemoraError(f"{path}, line {row.line}: {cause}") from None
            before = found.setdefault(cell["id"], cell) if cell else cell
            if differing := [name for name in cell if before.setdefault(name, cell[name]) != cell[name]]:
                remedy = "keep one row for each cell"
                raise RemoraError(f"{path}, line {row.line}: cell {cell['id']!r} had another {differing[0]}: {remedy}")
        if not found:
            raise RemoraError(f"{path} lists no cells")
        self.by_id, self.listed = {id_: self._settled(found[id_]) for id_ in _in_order(found)}, True


def _in_order(ids: Iterable[str]) -> list[str]:
    return sorted(ids, key=lambda id_: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), id_), id_))


def _lacks(columns: Columns) -> str | None:
    if "id" not in columns:
        return "no column holds the cells' ids (id)"
    if columns.keys() & POSITION.keys() and not position_fields(columns, {}):
        return "half of the position is missing (x_m and y_m, or latitude and longitude)"
    return None if len(columns) > 1 else "no columns hold the cells' positions (x_m and y_m, or latitude and longitude)"


def _read_cell(row: Row, mapping: Mapping[str, str], frame: Frame) -> dict[str, Any]:
    """Empty for a row that says nothing of a cell, such as a note under the table."""
    if row.fault == "a repeated header":
        return {}
    if row.fault:
        raise RemoraError(row.fault)
    columns = row.layout.columns
    id_ = identifier(row.values[columns["id"][""]])
    if id_ is None or sum(value not in ("", None) for value in row.values) == 1:
        return {}
    position_m = frame.position_m(row, position_fields(columns, mapping))
    cell: dict[str, Any] = (
        {} if position_m is None else {"x_m": round(position_m[0], 1), "y_m": round(position_m[1], 1)}
    )
    for name in columns.keys() & CELL_SETTINGS:
        if (value := _typed(name, row.values[columns[name][""]], row.layout.decimal)) is not None:
            cell[name] = _check(Cell, name, value)
    return {"id": id_, **cell}
