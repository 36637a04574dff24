"""Rows of other releases."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from remora.contract import DecideRequest
from remora.decoding import unchecked
from remora.rem_store.errors import Conflict, Unusable
from remora.rem_store.log import stored_answer
from remora.rem_store.packing import FORMAT, compress
from remora.rem_store.rem import Rem
from support.records import MACRO, PICO, feedback, request, row, ue
from support.street import TASKS


def test_a_rem_of_the_first_release_opens_whole(tmp_path):
    with closing(sqlite3.connect(tmp_path / "rem.db")) as connection:
        connection.executescript(Path(__file__).with_name("released.sql").read_text())

    with Rem.open(f"sqlite:///{tmp_path / 'rem.db'}") as rem:
        for task in TASKS:
            plain, odd = rem.log.stream("default", task)
            assert plain.experience.outcomes[0].reward == plain.reward > 0
            assert (odd.report.ues.ids, odd.report.cells.antennas.tolist()) == (["7", "東京", "deaf"], [8, 4])
            assert odd.report.path_loss_db[:2].tolist() == [[110, np.inf], [105, np.inf]]
            assert odd.report.link is None and odd.action.muted.shape == (2,)
            assert stored_answer(odd, json.dumps(odd.request, indent=1).encode()) == odd.answer_json


@pytest.mark.parametrize(
    "then_allowed",
    [
        {"dropped_since": 1},
        {"radio": {"bandwidth_hz": 5, "noise_figure_db": 99, "dropped_since": [1]}},
        {"cells": [MACRO | {"max_power_dbm": 120, "tier": "umbrella"}, PICO | {"carrier": "c" * 300}]},
        {"ues": [ue("a", (2e9, 0), macro=110, pico=70) | {"throughput_bps": "5"}, ue("b", macro=80, pico=115)]},
    ],
)
def test_a_stored_request_is_not_held_to_todays_contract(rem, then_allowed):
    body = request(request_id="step-1")
    old = json.dumps(body | then_allowed).encode()
    with pytest.raises(ValueError, match="validation error"):
        DecideRequest.model_validate_json(old)
    rem.log.write([written := row(body, request=old)])

    assert rem.log.add_feedback(feedback(written)) == pytest.approx(1.1e6)
    ((_, experience),) = rem.log.experiences("default", "muting")
    assert experience.report.path_loss_db.tolist() == [[110, 70], [80, 115]]
    with pytest.raises(Conflict):
        stored_answer(rem.log.get(written["id"]), json.dumps(body | {"ues": []}).encode())


def test_a_body_within_the_contract_reads_the_same_without_its_checks():
    body = json.dumps(request(radio={"bandwidth_hz": 20e6, "link": {"efficiency": 0.6}}, network=5))

    read = [shape.model_validate_json(body).model_dump() for shape in (DecideRequest, unchecked(DecideRequest))]

    assert read[0] == read[1]


@pytest.mark.parametrize("blob", ["record", "outcomes"])
def test_a_row_of_a_newer_format_is_refused(rem, blob):
    newer = json.dumps({"format": FORMAT + 1}).encode()
    rem.log.write([written := row() | {blob: compress(b"one part\0" + newer if blob == "record" else newer)}])

    with pytest.raises(Unusable, match=f"newer release of Remora .format {FORMAT + 1}"):
        list(rem.log.experiences(written["network"], "muting"))
