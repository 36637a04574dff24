"""CSV and JSON Lines as a stream of rows, each with the places of its fields."""

import csv
import gzip
import json
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from remora.errors import RemoraError
from remora.jobs.files.columns import TEXT_FIELDS, find_columns
from remora.jobs.files.values import decimal_mark
from remora.limits import MAX_BODY_BYTES

Columns = dict[str, dict[str, int]]

SEPARATORS = ",;\t|"
HEAD_LINES = 200  # The header and the decimal mark are sought in these.
MAX_COLUMNS = 2_000
ROW_LISTS = ("ueMeasReportList", "ues")  # In JSON, a list under one of these keys holds a row in each entry.


@dataclass(frozen=True)
class Spelling:
    """What a file cannot say of itself."""

    encoding: str = "utf-8-sig"
    decimal: str | None = None
    time_format: str | None = None


@dataclass(frozen=True, eq=False)
class Layout:
    header: Sequence[str]
    columns: Columns
    decimal: str | None


class Row(NamedTuple):
    line: int
    layout: Layout
    values: Sequence[Any]
    fault: str | None = None  # Why the line is no row.


NO_LAYOUT = Layout((), {}, None)


@dataclass(frozen=True)
class Table:
    fields: Mapping[str, Sequence[str]]
    mapping: Mapping[str, str]
    option: str  # That which gave the mapping.
    lacks: Callable[[Columns], str | None]  # What a header would need to be of use.
    spelling: Spelling

    def read(self, path: Path) -> Iterator[Row]:
        opener: Any = gzip.open if path.suffix == ".gz" else open
        try:
            with opener(path, "rt", encoding=self.spelling.encoding, newline="") as file:
                lines = _lines(file)
                head = list(islice(lines, HEAD_LINES))
                is_json = any(line.lstrip().startswith(('{"', "{ ", '[{"')) or line.strip() == "{" for line in head[:5])
                yield from self._json_rows(chain(head, lines)) if is_json else self._csv_rows(head, lines)
        except (UnicodeError, LookupError):
            remedy = "save it as CSV in UTF-8, or give --encoding, such as cp1252 or utf-16"
            raise RemoraError(
                f"{path} is not text in {self.spelling.encoding.removesuffix('-sig')}: {remedy}"
            ) from None
        except (RemoraError, EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise RemoraError(f"{path}: {error}") from None

    def _find(self, header: Sequence[str]) -> Columns:
        return find_columns(header[:MAX_COLUMNS], self.fields, self.mapping)

    def _complaint(self, header: Sequence[str], columns: Columns) -> str | None:
        """Why this header will not do."""
        absent = [
            name for field, name in self.mapping.items() if name and field in self.fields and field not in columns
        ]
        lacking = f"no column is named {absent[0]!r}" if absent else self.lacks(columns)
        names = ", ".join(repr(name[:60]) for name in header[:60] if name.strip()) or "none"
        return lacking and f"{lacking}. Name a column with {self.option} FIELD=NAME. The columns are: {names}"

    def _header(self, head: list[str]) -> tuple[int, str, list[str], Columns]:
        """The first line that names the fields, with its separator. Titles may stand above it."""
        best: tuple[int, int, str] = (-1, 0, "the file is empty")
        for start, line in enumerate(head):
            separator = max(SEPARATORS, key=line.count)
            header = next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True), [])
            columns = self._find(header)
            complaint = self._complaint(header, columns)
            if complaint is None:
                return start, separator, header, columns
            if line.strip() and (len(columns), len(header)) > best[:2]:
                best = (len(columns), len(header), complaint)
            if start > 30:
                break
        raise RemoraError(best[2])

    def _csv_rows(self, head: list[str], rest: Iterator[str]) -> Iterator[Row]:
        start, separator, header, columns = self._header(head)
        last_line = ""

        def remembered(lines: Iterator[str]) -> Iterator[str]:
            nonlocal last_line
            for last_line in lines:  # noqa: UP028
                yield last_line

        body = head[start + 1 :]
        reader = csv.reader(remembered(chain(body, rest)), delimiter=separator, skipinitialspace=True, strict=True)
        width, line = len(header), start + 1
        try:
            places = [i for name in columns if name not in TEXT_FIELDS for i in columns[name].values()]
            first_rows = csv.reader(body, delimiter=separator, skipinitialspace=True)
            sample = (values[i] for values in first_rows for i in places if i < len(values))
            layout = Layout(header, columns, self.spelling.decimal or decimal_mark(sample))
            for values in reader:
                line, fault = start + 1 + reader.line_num, None
                if not any(map(str.strip, values)):
                    continue
                if values[1:] == header[1:]:
                    fault = "a repeated header"
                elif len(values) > width and any(map(str.strip, values[width:])):
                    fault = "more fields than the header"
                elif len(values) < width:
                    fault = None if last_line.endswith(("\n", "\r")) else "a last line that is cut short"
                    values += [""] * (width - len(values))
                yield Row(line, layout, values, fault)
        except csv.Error as error:
            raise RemoraError(f"after line {line}, a quotation mark is out of place ({error})") from None

    def _json_rows(self, lines: Iterator[str]) -> Iterator[Row]:
        @lru_cache(maxsize=1024)
        def layout_of(header: tuple[str, ...]) -> tuple[Layout, str | None]:
            columns = self._find(header)
            return Layout(header, columns, self.spelling.decimal or "."), self._complaint(header, columns)

        lists = (self.mapping["rows"],) if "rows" in self.mapping else ROW_LISTS
        used, complaint = False, None
        for line, text in enumerate(lines, start=1):
            if not text.strip():
                continue
            try:
                rows = _flat_rows(json.loads(text), lists)
            except (ValueError, RecursionError):
                yield Row(line, NO_LAYOUT, (), "not a JSON object on one line")
                continue
            for flat in rows:
                layout, lacking = layout_of(tuple(flat))
                used, complaint = used or not lacking, complaint or lacking
                yield Row(line, layout, tuple(flat.values()), "missing fields" if lacking else None)
        if complaint and not used:
            raise RemoraError(complaint)


def _lines(file: TextIO) -> Iterator[str]:
    while line := file.readline(MAX_BODY_BYTES):
        if len(line) == MAX_BODY_BYTES:
            raise RemoraError(f"a line is longer than {MAX_BODY_BYTES >> 20} MB: give one row or report a line")
        yield line


def _flat_rows(document: Any, lists: Sequence[str]) -> list[dict[str, Any]]:
    """Nested keys joined with dots, as in `neighbourCellList.0.nbCellIdentity`."""
    entries: list[tuple[str, Any]] = []

    def flatten(value: Any, prefix: str, flat: dict[str, Any]) -> dict[str, Any]:
        for key, inner in value.items() if type(value) is dict else enumerate(value):
            if type(inner) is list and key in lists and flat is shared:
                entries.extend((f"{key}.", entry) for entry in inner if type(entry) is dict)
            elif type(inner) in (dict, list):
                flatten(inner, f"{prefix}{key}.", flat)
            else:
                flat[f"{prefix}{key}"] = inner
        return flat

    if type(document) is not dict:
        raise ValueError
    shared: dict[str, Any] = {}
    flatten(document, "", shared)
    return [flatten(entry, prefix, shared.copy()) for prefix, entry in entries] or [shared]
