"""Small requests, and decisions for the log that need no model."""

import json
import time

import numpy as np

from remora.contract import Feedback
from remora.coverage import attach
from remora.reading import read_report
from remora.rem_store.packing import Record
from remora.rem_store.rows import decision_row, new_decision_id
from remora.wire import write_action

MACRO = {"id": "macro", "tier": "macro", "x_m": 0, "y_m": 0, "max_power_dbm": 46, "antennas": 8}
PICO = {"id": "pico", "x_m": 300, "y_m": 0, "max_power_dbm": 30, "antennas": 4}


def ue(id_, at=None, **links):
    position = {} if at is None else {"x_m": at[0], "y_m": at[1]}
    return {"id": str(id_), **position, "path_loss_db": links}


def request(ues=None, muted=None, pico=PICO, **more):
    ues = [ue("a", (290, 0), macro=110, pico=70), ue("b", (20, 0), macro=80, pico=115)] if ues is None else ues
    cells = [MACRO, pico if muted is None else pico | {"muted": muted}]
    return {"task": "muting", "radio": {"bandwidth_hz": 20e6}, "cells": cells, "ues": ues, **more}


def row(body=None, **changes):
    """A decision that keeps all cells on. `changes` replace fields of its `Record`."""
    body = body or request()
    report, decision_id = read_report(body), new_decision_id()
    action = attach(report, np.zeros(len(report.cells), dtype=bool))
    fields = {
        "decision_id": decision_id,
        "network": body.get("network", "default"),
        "request_id": body.get("request_id"),
        "request": json.dumps(body).encode(),
        "reported": report,
        "report": report,
        "answer": json.dumps({"decision_id": decision_id, **write_action(report, action)}).encode(),
        "action": action,
        "source": "model",
        "model_name": "all-on",
        "model_version": "1",
        "created_at_s": time.time(),
    }
    return decision_row(Record(**fields | changes))


def feedback(decision, a=1e6, b=2e6, **more):
    ues = [{"id": "a", "throughput_bps": a}, {"id": "b", "throughput_bps": b}]
    return Feedback.model_validate({"decision_id": decision["id"], "ues": ues, **more})
