import math

import numpy as np
import pytest
from pydantic import ValidationError

from remora.errors import BadInput
from remora.reading import read_report


def request(ues=None, cells=None, task="muting", **radio):
    return {
        "task": task,
        "radio": {"bandwidth_hz": 20e6} | radio,
        "cells": cells or [{"id": name, "max_power_dbm": 30, "reference_power_dbm": 12} for name in "ab"],
        "ues": [{"id": "u", "path_loss_db": {"a": 90, "b": 100}}] if ues is None else ues,
    }


def cell(name, **fields):
    return {"id": name, "max_power_dbm": 30} | fields


def test_rsrp_becomes_loss_against_the_reference_power():
    report = read_report(request([{"id": "u", "rsrp_dbm": {"b": -88}}]))
    assert report.path_loss_db.tolist() == [[math.inf, 100]]


def test_an_integer_id_is_its_text():
    report = read_report(request([{"id": 5, "serving_cell": 7, "path_loss_db": {"7": 90}}], [cell(7)]))
    assert (report.ues.ids, report.cells.ids, report.ues.serving.tolist()) == (["5"], ["7"], [0])


def test_noise_is_over_the_band_for_muting_and_one_subchannel_for_association():
    cells = [cell("a", operating_power_w=1)]
    assert read_report(request([], cells, subchannels=20)).noise_dbm == pytest.approx([-174 + 7 + 73.0103])
    assert read_report(request([], cells, "association", subchannels=20)).noise_dbm == pytest.approx([-174 + 7 + 60])


def test_one_cell_can_give_its_whole_carriers_width():
    cells = [cell("a", carrier="n78", bandwidth_hz=100e6), cell("b", carrier="n78"), cell("c")]
    assert read_report(request([], cells)).cells.bandwidth_hz.tolist() == [100e6, 100e6, 20e6]


@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf, 0, -200, 2147483647])
@pytest.mark.parametrize(("field", "good"), [("path_loss_db", 100), ("rsrp_dbm", -88)])
def test_a_link_that_is_not_a_measurement_is_absent_with_a_warning(field, good, value):
    report = read_report(request([{"id": "u", field: {"a": value, "b": good}}, {"id": "v", field: {"a": value}}]))
    assert report.path_loss_db.tolist() == [[math.inf, 100], [math.inf, math.inf]]
    assert "2 of the links" in report.warnings[0]


def test_a_null_link_is_absent_without_a_warning():
    report = read_report(request([{"id": "u", "path_loss_db": {"a": None, "b": 100}}]))
    assert (report.heard.tolist(), report.warnings) == ([[False, True]], ())


@pytest.mark.parametrize(
    ("body", "place", "words"),
    [
        (request([{"id": "u", "path_loss_db": {"a": -90, "b": -100}}]), "ues.0.path_loss_db", "gains"),
        (request([{"id": "u", "path_loss_db": {"a": 1e-9, "b": 1e-10}}]), "ues.0.path_loss_db", "gains"),
        (request([{"id": "u", "rsrp_dbm": {"a": 90}}]), "ues.0.rsrp_dbm", "out of range"),
        (request([{"id": "u"}, {"id": "v", "path_loss_db": {"c": 90}}]), "ues.1.path_loss_db", "unknown cell 'c'"),
        (request([{"id": "u", "serving_cell": "c"}]), "ues.0.serving_cell", "unknown cell"),
        (request([{"id": "5"}, {"id": 5}]), "ues.1.id", "repeated"),
        (request([], [cell("a"), cell("a")]), "cells.1.id", "repeated"),
        (request([{"id": "u", "x_m": 1}]), "ues.0", "half a position"),
        (request([{"id": "u", "rsrp_dbm": {"a": -90}}], [cell("a")]), "cells.0.reference_power_dbm", "rsrp_dbm"),
        (request([{"id": "u", "rsrp_dbm": {"a": -90}, "path_loss_db": {"a": 90}}]), "ues.0.rsrp_dbm", "twice"),
        (request(task="association"), "radio.subchannels", "needs"),
        (request(task="association", subchannels=3), "cells.0.operating_power_w", "needs"),
        (
            request([{"id": "u", "subchannel": 3}], [cell("a", operating_power_w=1)], "association", subchannels=3),
            "ues.0.subchannel",
            "at most 2",
        ),
        (request([], [cell("a", bandwidth_hz=1e6), cell("b", bandwidth_hz=2e6)]), "cells.1.bandwidth_hz", "carrier"),
    ],
)
def test_a_request_that_cannot_be_right_names_the_place_and_the_cause(body, place, words):
    with pytest.raises(BadInput, match=f"^{place}: .*{words}"):
        read_report(body)


def test_megahertz_is_refused_as_a_wrong_unit():
    with pytest.raises(ValidationError, match="wrong unit"):
        read_report(request(bandwidth_hz=300))


def test_silence_is_no_reason_to_change_a_cell():
    cells = [cell("heard"), cell("unheard"), cell("asleep", muted=True), cell("serving", muted=True)]
    report = read_report(
        request([{"id": "u", "path_loss_db": {"heard": 90}}, {"id": "v", "serving_cell": "serving"}], cells)
    )
    assert report.kept_on.tolist() == [False, True, False, True]
    assert report.kept_muted.tolist() == [False, False, True, False]


def test_reordering_keeps_each_link_and_serving_cell_with_its_ids():
    ues = [{"id": "u", "serving_cell": "a", "path_loss_db": {"a": 90}}, {"id": "v", "path_loss_db": {"c": 80}}]
    report = read_report(request(ues, [cell(name) for name in "abc"])).reordered(np.array([1, 0]), np.array([2, 0, 1]))
    assert (report.ues.ids, report.cells.ids) == (["v", "u"], ["c", "a", "b"])
    assert report.ues.serving.tolist() == [-1, 1]
    assert report.path_loss_db.tolist() == [[80, math.inf, math.inf], [math.inf, 90, math.inf]]
