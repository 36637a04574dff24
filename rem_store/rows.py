"""Decisions, feedback and sweeps as rows for the log: all the work that needs no database."""

import os
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import orjson

from remora.action import Outcome
from remora.contract import Feedback
from remora.efficiency import total_power_w
from remora.rem_store.errors import NotFound
from remora.rem_store.packing import Record, pack_outcomes, pack_record, pack_sweep
from remora.rem_store.schema import decisions
from remora.rem_store.stored import SWEEP, Stored
from remora.report import NONE, Report
from remora.reward import reward
from remora.wire import read_action, read_measurement

Row = dict[str, Any]

BLANK_ROW: Row = {column.name: None for column in decisions.c if column.name != "seq"}
FEEDBACK_COLUMNS = ["feedback_at_s", "reward", "baseline_reward", "power_w", "mean_throughput_bps", "outcomes"]


def new_decision_id() -> str:
    """Led by the time, so that the index of ids grows only at its end, however large it is."""
    return f"{time.time_ns() // 1_000_000:012x}{os.urandom(10).hex()}"


def _number(value: float | None) -> float | None:
    return float(value) if value is not None and -np.inf < value < np.inf else None


def decision_row(record: Record) -> Row:
    packed = pack_record(record)
    return BLANK_ROW | {
        "id": record.decision_id,
        "network": record.network,
        "task": record.report.task,
        "request_id": record.request_id,
        "created_at_s": record.created_at_s,
        "source": record.source,
        "model_name": record.model_name,
        "model_version": record.model_version,
        "propensity": _number(record.propensity),
        "latency_ms": record.latency_ms,
        "cells": len(record.report.cells),
        "ues": len(record.report.ues),
        "muted_cells": int(np.count_nonzero(record.action.muted)),
        "unmet_ues": record.action.serving.tolist().count(NONE),
        "predicted_reward": _number(record.predicted_reward),
        "record": packed,
        "size": len(packed),
    }


def feedback_row(stored: Stored, feedback: Feedback) -> Row:
    return outcome_row(stored, read_outcome(stored, feedback), feedback.baseline_reward)


def read_outcome(stored: Stored, feedback: Feedback) -> Outcome:
    """Works out the applied action and the reward. Raises `BadInput` for ids that the request did not have."""
    if stored.source == SWEEP:
        raise NotFound(f"{stored.id!r} is a drop of a sweep, which takes no feedback")
    report, action = stored.report, stored.action
    if feedback.applied is not None:
        action = read_action(report, feedback.applied, action)
    measured = read_measurement(report, feedback)
    return Outcome(action, measured, _number(reward(report, action, measured)))


def outcome_row(stored: Stored, outcome: Outcome, baseline_reward: float | None) -> Row:
    report, action, measured = stored.report, outcome.action, outcome.measurement
    told_bps = measured.throughput_bps[~np.isnan(measured.throughput_bps)]
    packed = pack_outcomes([outcome])
    return {
        "decision_id": stored.id,
        "network": stored.network,
        "task": stored.task,
        "feedback_at_s": time.time(),
        "reward": outcome.reward,
        "baseline_reward": baseline_reward,
        "power_w": measured.power_w or (total_power_w(report, action) if report.task == "association" else None),
        "mean_throughput_bps": float(told_bps.mean()) if len(told_bps) else None,
        "outcomes": packed,
        "size": len(packed),
    }


def sweep_row(
    network: str,
    key: str,
    request: Mapping[str, Any],
    report: Report,
    outcomes: Sequence[Outcome],
    kmeans_state: Any = None,
) -> Row:
    """One drop with the outcome of each pattern. `report` is `request` as read; `key` names the drop for resuming."""
    packed = pack_sweep(orjson.dumps(request, option=orjson.OPT_SERIALIZE_NUMPY), kmeans_state)
    packed_outcomes = pack_outcomes(outcomes)
    return BLANK_ROW | {
        "id": new_decision_id(),
        "network": network,
        "task": report.task,
        "request_id": key,
        "created_at_s": time.time(),
        "source": SWEEP,
        "cells": len(report.cells),
        "ues": len(report.ues),
        "record": packed,
        "outcomes": packed_outcomes,
        "size": len(packed) + len(packed_outcomes),
    }
