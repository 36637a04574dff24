import json
import math
import resource

import pytest

from remora.limits import MAX_BODY_BYTES, MAX_CELLS, MAX_ID_LENGTH, MAX_UES
from support.street import TASKS, feedback, request

GONE = object()


def changed(body, place, value):
    *parents, last = place
    holder = body
    for step in parents:
        holder = holder[step]
    if value is GONE:
        del holder[last]
    else:
        holder[last] = value
    return body


@pytest.mark.parametrize(
    ("place", "value", "remedy"),
    [
        (("tsak",), "muting", "did you mean `task`?"),
        (("radio", "bandwidth"), 20e6, "did you mean `bandwidth_hz`?"),
        (("cells", 1, "Max_Power_dBm"), 30, "did you mean `max_power_dbm`?"),
        (("ues", 2, "pathloss_db"), {}, "did you mean `path_loss_db`?"),
        (("ues", 2, "colour"), "red", "remove it, or use one of id, "),
        (("task",), "steering", "'association' or 'muting'"),
        (("radio", "bandwidth_hz"), 20, "give hertz"),
        (("radio", "bandwidth_hz"), "20 MHz", "without quotes or a unit"),
        (("radio", "bandwidth_hz"), math.nan, "finite number"),
        (("radio", "bandwidth_hz"), 10**400, "number"),
        (("radio", "subchannels"), GONE, "association needs it"),
        (("cells",), [], "at least 1"),
        (("cells", 0, "max_power_dbm"), GONE, "required"),
        (("cells", 0, "max_power_dbm"), math.inf, "finite number"),
        (("cells", 0, "operating_power_w"), GONE, "association needs it"),
        (("cells", 2, "id"), "c0", "repeated"),
        (("ues", 3, "id"), "u0", "repeated"),
        (("ues", 3, "id"), "u" * (MAX_ID_LENGTH + 1), f"at most {MAX_ID_LENGTH} characters"),
        (("ues", 3, "id"), "u\x00", "NUL"),
        (("ues", 3, "id"), 1.5, "give text"),
        (("ues", 1, "path_loss_db"), {"c9": 90}, "unknown cell 'c9'"),
        (("ues", 1, "path_loss_db"), [90], "JSON object"),
        (("ues", 1, "serving_cell"), "c9", "unknown cell 'c9'"),
        (("ues", 1, "min_rate_bps"), 0, "greater than 0"),
        (("ues", 1, "subchannel"), 3, "count from 0"),
        (("model",), "no-such-model", "remora models list"),
        (("model",), "rem-dqn", "is a model for muting"),
    ],
)
def test_a_bad_field_gets_422_with_its_place_and_the_remedy(controller, network, place, value, remedy):
    response = controller.post("/decide", changed(request("association", network), place, value))
    assert response.status_code == 422
    (fault,) = response.json()["detail"]
    assert fault["loc"] == ["body", *place]
    assert remedy in fault["msg"]


def test_a_misspelt_field_of_feedback_gets_its_suggestion(controller):
    told = {"decision_id": "x", "ues": [], "applied": {"assignments": [{"ue": "u", "cell": "c", "power": 1}]}}
    (fault,) = controller.post("/feedback", told).json()["detail"]
    assert fault["msg"] == "unknown field: did you mean `power_w`?"


@pytest.mark.parametrize("path", ["/decide", "/feedback"])
@pytest.mark.parametrize(
    "body",
    [b"", b"{", b"null", b"[]", b"\xff\xfe{}", b'{"network": "\\ud800"}', b'{"\\ud800": 1}', b"[" * 9000, b"9" * 9000],
    ids=lambda body: repr(body[:20]),
)
def test_a_body_that_is_no_json_object_gets_422(controller, path, body):
    response = controller.post(path, body)
    assert response.status_code == 422
    assert response.json()["detail"][0]["loc"] == ["body"]


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("link", [None, math.nan, math.inf, -math.inf, 0, -200, 2147483647])
def test_a_link_that_is_no_measurement_counts_as_absent(controller, network, task, link):
    answer = controller.decide(changed(request(task, network), ("ues", 0, "path_loss_db"), {"c0": link}))
    assert answer["source"] == "model"
    assert bool(answer["warnings"]) == (link is not None)
    assert controller.http.get(f"/decisions/{answer['decision_id']}").json()["answer"] == answer
    assert controller.post("/feedback", feedback(answer)).status_code == 200


def test_gains_sent_as_losses_get_422_that_names_the_cause(controller, network):
    body = request("muting", network)
    for ue in body["ues"]:
        ue["path_loss_db"] = {cell: -loss_db for cell, loss_db in ue["path_loss_db"].items()}
    assert "gains" in controller.post("/decide", body).json()["detail"][0]["msg"]


@pytest.mark.parametrize("bps", [-1, math.nan, math.inf, "fast"])
def test_an_impossible_throughput_is_refused_and_leaves_the_reward_missing(controller, network, bps):
    answer = controller.decide(request("muting", network))
    assert controller.post("/feedback", feedback(answer, bps)).status_code == 422
    assert controller.http.get(f"/decisions/{answer['decision_id']}").json()["reward"] is None


@pytest.mark.parametrize("task", TASKS)
def test_the_largest_request_is_answered_and_takes_feedback(controller, network, task):
    answer = controller.decide(request(task, network, MAX_CELLS, MAX_UES))
    assert (answer["source"], answer["logged"]) == ("model", True)
    assert controller.post("/feedback", feedback(answer)).json()["reward"] > 0


def test_requests_past_the_limits_are_refused_under_a_cap_on_memory_and_time(serve, sqlite_url):
    controller = serve(sqlite_url)
    pid, small = controller.process.pid, request("muting")
    controller.post("/decide", json.dumps(small).encode().ljust(2**21))  # So that the large lane's thread exists.
    resource.prlimit(pid, resource.RLIMIT_DATA, (controller.memory_bytes("VmData") + 300 * 2**20,) * 2)
    resource.prlimit(pid, resource.RLIMIT_CPU, (int(controller.metric("process_cpu_seconds_total")) + 20,) * 2)
    links = {str(number): "x" for number in range(MAX_CELLS)}
    for body, status in [
        (request("muting", cells=MAX_CELLS + 1), 422),
        (request("muting", ues=MAX_UES + 1), 422),
        (small | {"ues": [{"id": number} for number in range(300_000)]}, 422),
        (small | {"ues": [{"id": number, "path_loss_db": links} for number in range(MAX_UES)]}, 422),
        (small | {f"unknown-{number}": 0 for number in range(700_000)}, 422),
        (small | {"network": "n" * 2**23}, 422),
        (b"[" + b"[]," * 5_000_000 + b"[]]", 413),
        (b" " * (MAX_BODY_BYTES + 1), 413),
    ]:
        response = controller.post("/decide", body)
        assert response.status_code == status
        assert len(response.content) < 20_000
    chunks = (b" " * 2**20 for _ in range(40))
    assert (
        controller.http.post("/decide", content=chunks, headers={"Content-Type": "application/json"}).status_code == 413
    )
    assert controller.decide(small)["logged"]
