"""Numbers, ids and times as logs and spreadsheets spell them."""

import math
import re
import unicodedata
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

from dateutil import parser

from remora.errors import RemoraError
from remora.limits import MAX_ID_LENGTH

MISSING = frozenset(("", "-", "--", "–", "—", "?", "na", "n/a", "#n/a", "nan", "null", "none", "inf", "-inf"))
NO_ID = frozenset(("-1", "2147483647", "9223372036854775807"))  # What Android writes before a UE attaches.
UNITS_S = {"s": 1.0, "ms": 1e-3, "days": 86400.0}
EPOCH = datetime(1970, 1, 1)
SPREADSHEET_1970 = 25569  # Days.

_NUMBER = re.compile(r"'?([-+]?[\d.,]+(?:e[-+]?\d+)?)(?:dbm?|m|°)?")
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(?!\d)") for mark in ".,"}
_DECIMAL = re.compile(r"[-+−]?(?:[\d.,' ]*\d([.,])(?:\d{1,2}|\d{4,})|0([.,])\d{3})")
_WHOLE = re.compile(r"(\d+)[.,]0+")
_YEAR_FIRST = re.compile(r"(\d{4})[-./](\d\d?)[-./](\d\d?)[ _T](\d\d?)[-.:](\d\d)[-.:](\d\d)(?:[.,](\d+))?")


class Skip(Exception):
    """A row or a link that cannot be used. `suspect` marks causes that, if common, show a misread file."""

    def __init__(self, cause: str, value: object = None, suspect: bool = False) -> None:
        self.cause, self.value, self.suspect = cause, value, suspect


def decimal_mark(texts: Iterable[str]) -> str | None:
    """What those numbers use that could not be read otherwise; None if there are none."""
    marks = [found[1] or found[2] for text in texts if (found := _DECIMAL.fullmatch(text.strip()))]
    return max(".,", key=marks.count) if marks else None


def number(value: Any, mark: str | None = ".") -> float | None:
    """None where the value is missing."""
    try:
        result = _spelt_number(value, mark) if mark == "," and type(value) is str else float(value)
    except (TypeError, ValueError, OverflowError):
        result = math.nan if value is None else _spelt_number(str(value), mark)
    return result if math.isfinite(result) else None


def _spelt_number(value: str, mark: str | None) -> float:
    text = unicodedata.normalize("NFKC", value).strip().casefold()
    if text in MISSING:
        return math.nan
    if found := _NUMBER.fullmatch(re.sub(r"\s|(?<=\d)['’](?=\d{3})", "", text).replace("−", "-").replace("–", "-")):
        text, other = found[1], "." if mark == "," else ","
        if mark is None and _GROUPED[other].fullmatch(text):
            raise RemoraError(f"in {value!r} the comma may mark decimals or thousands: give --decimal , or --decimal .")
        try:
            return float((text.replace(other, "") if _GROUPED[other].match(text) else text).replace(",", "."))
        except ValueError:
            pass
    raise Skip("not a number", value, suspect=True)


@lru_cache(maxsize=4096, typed=True)
def identifier(value: str | float | None) -> str | None:
    """None where the value is missing. Zeros in front stay; the .0 that a table tool adds goes."""
    text = "" if value is None else str(value).strip()
    if whole := _WHOLE.fullmatch(text):
        text = whole[1]
    if text.casefold() in MISSING or text in NO_ID:
        return None
    if len(text) > MAX_ID_LENGTH or re.search("[\0\ud800-\udfff]", text):
        raise Skip("an id that is too long or is not text", text[:20], suspect=True)
    return text


@lru_cache(maxsize=256)
def time_s(text: str, time_format: str | None = None, unit: str | None = None) -> float | None:
    """Seconds since 1970; None where the value is missing. A time with no zone is read as UTC.

    `unit` is what a bare number counts, as far as the column's name tells. `time_format` may be a unit too.
    """
    if text.casefold() in MISSING:
        return None
    try:
        if time_format and time_format not in UNITS_S:
            moment = datetime.strptime(text, time_format)
        elif re.fullmatch(r"-?\d+([.,]\d+)?(e[-+]?\d+)?", text, re.IGNORECASE) and not re.fullmatch(r"20\d{12}", text):
            moment = EPOCH + timedelta(seconds=_count_s(text, time_format or unit))
        else:
            moment = _moment(text)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).astimezone(UTC).timestamp()
    except (ValueError, OverflowError):
        raise Skip("not a time; give --time-format", text, suspect=True) from None


def _count_s(text: str, unit: str | None) -> float:
    count = float(text.replace(",", "."))
    if unit:
        return (count - SPREADSHEET_1970 if unit == "days" else count) * UNITS_S[unit]
    if re.fullmatch(r"[3-5]\d{4}[.,]\d{4,}", text):
        raise RemoraError(f"{text} may be seconds or a spreadsheet's date: give --time-format s or --time-format days")
    return next((count / scale for scale in (1, 1e3, 1e6) if count / scale < 1e11), count / 1e9)  # By the year 5000.


def _moment(text: str) -> datetime:
    if found := _YEAR_FIRST.fullmatch(text):
        year, month, day, hour, minute, second = map(int, found.groups()[:6])
        return datetime(year, month, day, hour, minute, second, int(f"{found[7] or '':0<6.6}"))
    moment = parser.parse(text, default=EPOCH)
    if re.match(r"\d\d?[-./]\d\d?[-./]\d", text) and parser.parse(text, default=EPOCH, dayfirst=True) != moment:
        raise RemoraError(f"in {text!r} the day or the month may come first: give --time-format '%d/%m/%Y %H:%M:%S'")
    return moment
