import re
import subprocess
from pathlib import Path

import pytest
import schemathesis
from hypothesis import given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error

from remora.contract import Answer
from support.street import TASKS, feedback


def test_the_examples_run(controller):
    paths = controller.http.get("/openapi.json").json()["paths"]

    def examples(path, method):
        named = paths[path][method]["requestBody"]["content"]["application/json"]["examples"]
        return {name: example["value"] for name, example in named.items()}

    (told,) = examples("/feedback", "post").values()
    for body in examples("/decide", "post").values():
        answer = controller.decide(body)
        assert (answer["source"], answer["unmet"], answer["warnings"]) == ("model", [], [])
        assert controller.post("/feedback", told | {"decision_id": answer["decision_id"]}).json()["reward"] > 0
    path = "/A1-P/v2/policytypes/{type_id}/policies/{policy_id}"
    for type_id, policy in examples(path, "put").items():
        assert controller.http.put(path.format(type_id=type_id, policy_id="example"), json=policy).status_code == 201


def test_the_docs_page_loads_only_what_the_controller_serves(controller):
    page = controller.http.get("/docs").text
    links = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert "//" not in page
    assert [controller.http.get(link).status_code for link in links] == [200] * 3


def test_schemathesis_finds_no_500(serve, db_url):
    description = schemathesis.openapi.from_url(f"{serve(db_url).url}/openapi.json")
    operations = [result.ok() for result in description.get_all_operations()]
    assert len(operations) >= 14
    for operation in operations:
        for mode in list(GenerationMode) if operation.body else [GenerationMode.POSITIVE]:

            @settings(max_examples=20 if operation.body else 4)
            @given(operation.as_strategy(generation_mode=mode))
            def finds_none(case):
                case.call_and_validate(checks=[not_a_server_error])

            finds_none()


def extremes(*values):
    return st.sampled_from(values)


@st.composite
def extreme_requests(draw):
    """Schemathesis seldom gets past the checks that span fields. These do, with each number at an end of its range."""
    metres, hertz, some = extremes(-1e8, 0, 1e-300, 1e8), extremes(1e4, 2e7, 1e11), extremes(1, 2, 4096)
    ids = [f"c{number}" for number in range(draw(st.integers(1, 4)))]
    cell = st.fixed_dictionaries(
        {"max_power_dbm": extremes(-60, 30, 90), "operating_power_w": extremes(0, 5e-324, 5, 1e7)},
        optional={
            "tier": extremes("small", "macro"),
            "muted": st.booleans(),
            "carrier": extremes("a", "b"),
            "antennas": some,
            "max_layers": some,
            "backhaul_bps": extremes(0, 5e-324, 1e6, 1e15),
            "max_ues": extremes(0, 1, 10**9),
        },
    )
    ue = st.fixed_dictionaries(
        {"path_loss_db": st.dictionaries(extremes(*ids), extremes(0.011, 90, 399.9, None))},
        optional={
            "azimuth_deg": st.dictionaries(extremes(*ids), extremes(-360, 0, 1e308, None)),
            "serving_cell": extremes(*ids),
            "min_rate_bps": extremes(5e-324, 1e5, 1e15),
            "subchannel": st.just(0),
            "throughput_bps": extremes(0, 1e15),
        },
    )
    place = st.just({}) | st.fixed_dictionaries({"x_m": metres, "y_m": metres})
    radio = st.fixed_dictionaries(
        {"bandwidth_hz": hertz, "subchannels": some, "noise_figure_db": extremes(0, 60)},
        optional={"min_rx_dbm": extremes(-300, 60), "rate_margin_db": extremes(0, 60)},
    )
    return {
        "task": draw(extremes(*TASKS)),
        "radio": draw(radio),
        "cells": [{"id": id_} | draw(cell) | draw(place) for id_ in ids],
        "ues": [{"id": number} | draw(ue) | draw(place) for number in range(draw(st.integers(0, 5)))],
    }


@settings(max_examples=200)
@given(body=extreme_requests(), bps=extremes(0, 5e-324, 1e15))
def test_extreme_requests_get_a_whole_answer_and_take_feedback(controller, body, bps):
    answer = controller.decide(body | {"network": "extremes"})
    assert Answer.model_validate(answer).logged
    assert len(answer["assignments"]) + len(answer["unmet"]) == len(body["ues"])
    assert controller.post("/feedback", feedback(answer, bps)).status_code == 200


@pytest.mark.parametrize("page", ["api.md", "oran.md"])
def test_the_curl_commands_of_the_docs_run(controller, page):
    blocks = re.findall(r"```sh\n(.*?)```", (Path(__file__).parents[2] / "docs" / page).read_text(), re.DOTALL)
    script = "".join(blocks).replace("localhost:8080", controller.url).replace("curl -s", "curl -sf --noproxy '*'")
    assert "{" in subprocess.run(["sh", "-ec", script], check=True, capture_output=True, text=True).stdout
