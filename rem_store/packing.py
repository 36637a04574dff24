"""A decision as two blobs: zstandard frames around JSON.

The record is the request and the answer byte for byte, then the details, with a NUL between them (JSON holds none).
Of the report that the model saw, the details keep only what differs from the request.

The details give the record's format, and come last in every format. Outcomes in format 1 are a list; in any later one
they must be an object that gives its `format`.
"""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import orjson
import zstandard
from numpy.typing import NDArray

from remora.action import Action, Candidate, Measurement, Outcome
from remora.contract import DecideRequest, Source
from remora.decoding import decode_accepted
from remora.link_model import Link, LinkFit
from remora.reading import read_report
from remora.rem_store.errors import Unusable
from remora.report import LINK_FIELDS, Report

FORMAT = 1
COMPLETED = (*LINK_FIELDS, "wake")

_codecs = threading.local()  # A zstandard context serves one thread.


@dataclass(kw_only=True, slots=True)
class Record:
    """All that the controller knows of a decision as it answers. Actions follow the order of the request."""

    decision_id: str
    network: str
    request_id: str | None = None
    request: bytes  # JSON, as it came.
    reported: Report  # What `read_report` made of it.
    report: Report  # What the model saw: after the map and the policies.
    answer: bytes  # JSON, as it leaves.
    action: Action
    source: Source
    model_name: str
    model_version: str
    created_at_s: float
    latency_ms: float | None = None
    propensity: float | None = 1.0
    predicted_reward: float | None = None
    proposed: Action | None = None  # Before the guard.
    candidates: Sequence[Candidate] = ()
    options: Sequence[Action] = ()  # The set that exploration drew from.
    guard_notes: Sequence[str] = ()
    kmeans_state: Any = None  # A dataclass or mapping of arrays.


def compress(data: bytes) -> bytes:
    if not hasattr(_codecs, "compressor"):
        _codecs.compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
    return _codecs.compressor.compress(data)


def decompress(blob: bytes) -> bytes:
    if not hasattr(_codecs, "decompressor"):
        _codecs.decompressor = zstandard.ZstdDecompressor()
    return _codecs.decompressor.decompress(blob)


def _dumps(value: Any) -> bytes:
    return orjson.dumps(value, default=np.ndarray.tolist, option=orjson.OPT_SERIALIZE_NUMPY)


def _changes(reported: Report, seen: Report) -> dict[str, Any]:
    """For each array that differs: the steps between the flat places that do, and the values there."""
    if seen is reported:
        return {}
    pairs = [(name, getattr(reported, name), getattr(seen, name)) for name in COMPLETED]
    pairs.append(("min_rate_bps", reported.ues.min_rate_bps, seen.ues.min_rate_bps))
    pairs.append(("muted", reported.cells.muted, seen.cells.muted))
    changes = {}
    for name, before, after in pairs:
        if after is not before:
            places = ((after != before) & (after == after)).ravel().nonzero()[0]
            steps = places.copy()
            steps[1:] -= places[:-1]
            changes[name] = (steps, after.take(places))
    return changes


def _changed(before: NDArray[Any], steps: list[int], values: list[Any]) -> NDArray[Any]:
    after = before.copy()
    after.flat[np.cumsum(steps, dtype=np.int64)] = [np.inf if value is None else value for value in values]
    return after


def pack_record(record: Record) -> bytes:
    details = {
        "format": FORMAT,
        "seen": _changes(record.reported, record.report),
        "link_fit": record.report.link_fit,
        "action": record.action,
        "proposed": record.proposed,
        "candidates": [(candidate.action, candidate.value) for candidate in record.candidates],
        "options": list(record.options),
        "guard_notes": list(record.guard_notes),
        "kmeans_state": record.kmeans_state,
    }
    return compress(b"\0".join((record.request, record.answer, _dumps(details))))


def pack_sweep(request: bytes, kmeans_state: Any) -> bytes:
    details = {"format": FORMAT, "seen": {}, "kmeans_state": kmeans_state}
    return compress(b"\0".join((request, b"null", _dumps(details))))


def _require_format(found: int) -> None:
    if found > FORMAT:
        raise Unusable(
            f"a decision in the REM is from a newer release of Remora (format {found}; this one knows up to {FORMAT}): "
            "upgrade Remora"
        )


def unpack_record(blob: bytes) -> tuple[bytes, bytes, dict[str, Any]]:
    *parts, last = decompress(blob).split(b"\0")
    details = orjson.loads(last)
    _require_format(details["format"])
    request, answer = parts
    return request, answer, details


def unpack_report(request: bytes, details: dict[str, Any]) -> Report:
    report = read_report(decode_accepted(DecideRequest, request))
    seen = details["seen"]
    changed: dict[str, Any] = {name: _changed(getattr(report, name), *seen[name]) for name in COMPLETED if name in seen}
    if "muted" in seen:
        report = report.with_muted(_changed(report.cells.muted, *seen["muted"]))
    if "min_rate_bps" in seen:
        changed["ues"] = replace(report.ues, min_rate_bps=_changed(report.ues.min_rate_bps, *seen["min_rate_bps"]))
    if details.get("link_fit"):
        changed["link_fit"] = unpack_link_fit(details["link_fit"])
    return replace(report, **changed) if changed else report


def unpack_link_fit(packed: dict[str, Any]) -> LinkFit:
    link = {name: math.inf if value is None else value for name, value in packed["link"].items()}
    steps = tuple(map(tuple, packed["steps"]))
    return LinkFit(Link(**link), packed["feedbacks"], packed["error"], packed["adjustments"], steps)


def unpack_action(packed: dict[str, Any]) -> Action:
    subchannel, power_w = packed["subchannel"], packed["power_w"]
    return Action(
        np.array(packed["muted"], dtype=bool),
        np.array(packed["serving"], dtype=np.int64),
        None if subchannel is None else np.array(subchannel, dtype=np.int64),
        None if power_w is None else np.array(power_w, dtype=np.float64),
    )


def pack_outcomes(outcomes: Sequence[Outcome]) -> bytes:
    return compress(_dumps([(outcome.action, outcome.measurement, outcome.reward) for outcome in outcomes]))


def unpack_outcomes(blob: bytes) -> list[Outcome]:
    def measurement(throughput_bps: list[float | None], connected: list[bool], power_w: float | None) -> Measurement:
        return Measurement(np.array(throughput_bps, dtype=np.float64), np.array(connected, dtype=bool), power_w)

    packed = orjson.loads(decompress(blob))
    _require_format(1 if isinstance(packed, list) else packed["format"])
    return [Outcome(unpack_action(action), measurement(**measured), reward) for action, measured, reward in packed]
