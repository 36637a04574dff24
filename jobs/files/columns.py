"""Which of a file's columns holds what."""

import re
from collections.abc import Mapping, Sequence

from remora.errors import RemoraError

# The names that each field goes by, best first. Letter case, spaces and punctuation do not count.
POSITION = {
    "x_m": ("x_m", "x", "easting"),
    "y_m": ("y_m", "y", "northing"),
    "latitude": ("latitude", "lat", "latitude_deg"),
    "longitude": ("longitude", "lon", "lng", "long", "longitude_deg"),
}
CELL_ID = ("cell", "serving_cell", "nrCellIdentity", "cell_id", "serving_cell_id", "pci")
# A * stands for the neighbour's number, or in the last two for the cell's id.
LOG_FIELDS = {
    "time": ("time", "timestamp", "measTimeStampRf", "datetime", "time_s", "time_ms", "timestamp_ms"),
    "date": ("date",),
    "ue": ("ue", "ue_id", "imsi", "ues.id"),
    **POSITION,
    "cell": CELL_ID,
    "rsrp_dbm": ("rsrp_dbm", "servingCellRfReport.rsrp", "rsrp", "ss_rsrp"),
    "path_loss_db": ("path_loss_db", "path_loss"),
    "azimuth_deg": ("azimuth_deg",),
    "elevation_deg": ("elevation_deg",),
    "neighbour": ("neighbour_*", "nbCellIdentity_*", "neighbourCellList.*.nbCellIdentity"),
    "neighbour_rsrp_dbm": ("neighbour_rsrp_dbm_*", "rsrp_nb*", "neighbourCellList.*.nbCellRfReport.rsrp"),
    "rsrp_dbm_by_cell": ("rsrp_dbm.*",),
    "path_loss_db_by_cell": ("path_loss_db.*",),
}
TEXT_FIELDS = ("time", "date", "ue", "cell", "neighbour", "id", "carrier")
NUMBERED = ("neighbour", "neighbour_rsrp_dbm")
BY_CELL = ("rsrp_dbm_by_cell", "path_loss_db_by_cell")


def plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()


def _spellings(name: str) -> set[str]:
    """With and without a unit in brackets."""
    return {plain(name), plain(re.sub(r"[(\[]\s*(m|dbm?|deg|°|s|ms|utc)\s*[)\]]\s*$", "", name, flags=re.IGNORECASE))}


def _matches(field: str, name: str, header: Sequence[str]) -> list[tuple[str, int]]:
    """The columns that answer to `name`, each with what its * stood for. A nested JSON key may drop its parents."""
    before, star, after = name.partition("*")
    if field in BY_CELL:
        pattern = re.compile(f"(?:.*\\.)?{re.escape(before)}(.+){re.escape(after)}", re.IGNORECASE)
        return [(found[1], i) for i, column in enumerate(header) if (found := pattern.fullmatch(column.strip()))]
    pattern = re.compile(re.escape(plain(before)) + (r"(\d+)" if star else "()") + re.escape(plain(after)))
    parts = [column.split(".") for column in header]
    for dropped in range(max(map(len, parts), default=0)):
        tails = {
            i: ".".join(each[dropped:]) for i, each in enumerate(parts) if not any(map(str.isdigit, each[:dropped]))
        }
        hits = {(found[1], i) for i in tails for each in _spellings(tails[i]) if (found := pattern.fullmatch(each))}
        if hits:
            return sorted(hits)
    return []


def find_columns(
    header: Sequence[str], fields: Mapping[str, Sequence[str]], mapping: Mapping[str, str]
) -> dict[str, dict[str, int]]:
    """For each field that is there, its columns by what the * stood for: "" where there is none."""
    found: dict[str, dict[str, int]] = {}
    taken: set[int] = set()
    for field in sorted(fields, key=lambda field: field not in mapping):
        for name in (mapping[field],) if field in mapping else fields[field]:
            hits = [(star, i) for star, i in _matches(field, name, header) if i not in taken] if name else []
            if len(dict(hits)) < len(hits):
                raise RemoraError(f"more than one column is named {name!r}: rename all but the one that holds {field}")
            if hits:
                found[field] = dict(hits)
                taken.update(found[field].values())
                break
    return found


def read_mapping(entries: Sequence[str], fields: Sequence[str], option: str) -> dict[str, str]:
    mapping = {}
    for entry in entries:
        field, equals, name = entry.partition("=")
        if not equals or field.strip() not in fields:
            raise RemoraError(f"{option} {entry!r}: write FIELD=NAME, where FIELD is one of {', '.join(fields)}")
        if field.strip() in BY_CELL and name and name.count("*") != 1:
            raise RemoraError(f"{option} {entry!r}: put one * where the columns' names hold the cell's id")
        mapping[field.strip()] = name.strip()
    return mapping
