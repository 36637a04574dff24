import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from remora.client import Client
from remora.contract import Answer
from remora.models import catalog
from remora.models.decide import decide, write_decision
from remora.reading import read_report
from remora.rem_store.layers import layer_ids, read_layers
from remora.rem_store.rem import Rem
from support.street import TASKS, feedback, request, serving

each_task = pytest.mark.parametrize("task", TASKS)


@each_task
@pytest.mark.parametrize(("cells", "ues"), [(3, 5), (10, 80), (4, 900)])
def test_the_answer_is_the_one_that_the_model_gives_in_process(controller, network, task, cells, ues):
    body = request(task, network, cells, ues)
    answer = controller.decide(body)
    report = read_report(body)
    expected = write_decision(report, decide(report, catalog.shipped(catalog.DEFAULT_MODEL[task])))
    assert answer == expected | {"decision_id": answer["decision_id"], "logged": True}
    assert Answer.model_validate(answer).source == "model"


@each_task
def test_a_decision_reads_back_with_no_reward_until_its_feedback(controller, network, task):
    body = request(task, network)
    answer = controller.decide(body)
    with Client(controller.url) as client:
        stored = client.decision(answer["decision_id"])
        assert (stored["request"], stored["answer"], stored["propensity"], stored["reward"]) == (body, answer, 1, None)
        assert sum(stored["kmeans_state"]["counts"]) == 5
        reward = client.feedback(feedback(answer)).reward
        assert client.decision(answer["decision_id"])["reward"] == reward > 0


def test_without_positions_there_is_no_kmeans_state(controller, network):
    body = request("muting", network)
    for ue in body["ues"]:
        del ue["x_m"], ue["y_m"]
    assert controller.http.get(f"/decisions/{controller.decide(body)['decision_id']}").json()["kmeans_state"] is None


@each_task
def test_ues_with_positions_alone_get_their_links_from_the_map(serve, db_url, task):
    controller, body = serve(db_url), request(task)
    measured = [controller.decide(body) for _ in range(3)][-1]
    controller.stop()
    controller.start()
    body["ues"] = [{"id": f"new-{ue['id']}", "x_m": ue["x_m"], "y_m": ue["y_m"]} for ue in body["ues"]]
    assert len(controller.decide(body)["assignments"]) == len(measured["assignments"]) == 5
    assert {ue["reason"] for ue in controller.decide(body | {"network": "elsewhere"})["unmet"]} == {"no_links"}


@each_task
@pytest.mark.parametrize(("cells", "ues"), [(3, 0), (3, 1), (1, 1), (1, 40)])
def test_the_smallest_and_the_overfull_networks_get_answers_from_the_model(controller, network, task, cells, ues):
    body = request(task, network, cells, ues)
    body["radio"]["subchannels"] = 3
    answer = controller.decide(body)
    assert answer["source"] == "model"
    assert len(answer["assignments"]) == (min(ues, 3 * cells) if task == "association" else ues)
    assert len(answer["assignments"]) + len(answer["unmet"]) == ues
    assert ues or not answer["changes"]


def test_ids_stay_text_whatever_they_hold(serve, db_url):
    controller, ids = serve(db_url), ["c5/B13", "00005", "'; DROP TABLE decisions; --", "é😀 %s {0} <b>", 17]
    body = request("muting", ids[2], request_id=ids[3])
    for ue, id_ in zip(body["ues"], ids, strict=True):
        ue["id"] = id_
    answer = controller.decide(body)
    assert list(serving(answer)) == [str(id_) for id_ in ids]
    assert controller.http.get(f"/decisions/{answer['decision_id']}").json()["request"] == body


def test_a_repeated_request_gets_the_stored_answer_however_it_is_spelt(controller, network):
    body = request("muting", network, request_id="step-1")
    body["ues"][0]["path_loss_db"]["c2"] = float("nan")
    answer = controller.decide(body)
    respelt = json.dumps(body, indent=3, sort_keys=True).replace("20000000.0", "2e7").encode()
    assert controller.decide(respelt) == answer
    assert controller.decide(body | {"network": f"{network}-2"})["decision_id"] != answer["decision_id"]
    body["ues"].pop()
    conflict = controller.post("/decide", body)
    assert conflict.status_code == 409
    assert "step-1" in conflict.json()["detail"]


def test_retries_that_overlap_make_one_decision(serve, db_url):
    controller, body = serve(db_url, "--explore", "0.5"), request("muting", request_id="once")
    with ThreadPoolExecutor(12) as pool:
        answers = list(pool.map(controller.decide, [body] * 24))
    assert answers == [answers[0]] * 24
    assert controller.metric("remora_decisions_total") == 1


def test_the_reward_of_muting_is_the_tenth_percentile_of_what_was_measured(controller, network):
    def reward(*ues):
        answer = controller.decide(request("muting", network))
        told = [{"id": f"u{number}"} | ue for number, ue in enumerate(ues)]
        return controller.post("/feedback", feedback(answer, ues=told)).json()["reward"]

    rates = [{"throughput_bps": bps} for bps in (5e6, 1e6, 3e6, 9e6)]
    assert reward(*rates, {"throughput_bps": None}) == np.percentile([5e6, 1e6, 3e6, 9e6], 10)
    assert reward(*rates, {"connected": False}) == 0
    assert reward(rates[0]) is None


def test_the_reward_of_association_uses_the_measured_power_where_there_is_one(controller, network):
    first, second = (controller.decide(request("association", network)) for _ in range(2))
    formula_w = 5.0 * (3 - len(first["muted_cells"])) + sum(each["power_w"] for each in first["assignments"])
    assert controller.post("/feedback", feedback(first)).json()["reward"] == pytest.approx(5e6 / formula_w)
    assert controller.post("/feedback", feedback(second, power_w=10)).json()["reward"] == 5e5


def test_the_first_feedback_stays_whatever_follows(serve, db_url):
    controller = serve(db_url)
    answer = controller.decide(request("muting"))
    told = feedback(answer)
    assert controller.post("/feedback", told | {"ues": [{"id": "stranger"}]}).status_code == 422
    with ThreadPoolExecutor(6) as pool:
        repeats = pool.map(controller.post, ["/feedback"] * 6, [told, told | {"ues": told["ues"][::-1]}] * 3)
    assert [response.json()["reward"] for response in repeats] == [1e6] * 6
    assert controller.post("/feedback", feedback(answer, bps=2e6)).status_code == 409
    assert controller.http.get(f"/decisions/{answer['decision_id']}").json()["reward"] == 1e6
    assert controller.metric("remora_feedback_total") == 1
    assert controller.post("/feedback", told | {"decision_id": "nobody's"}).status_code == 404
    assert controller.http.get("/decisions/no%00body").status_code == 404


@each_task
def test_exploration_logs_the_true_chance_of_each_action(serve, sqlite_url, task):
    controller, body = (
        serve(sqlite_url, env={"REMORA_EXPLORE": "0.6", "REMORA_SEED": "1"}),
        request(task, cells=5, ues=9),
    )
    body["radio"]["link"] = {"efficiency": 1}
    answers = [controller.decide(body) for _ in range(200)]
    drawn = {}
    for answer in answers:
        drawn.setdefault(json.dumps([answer["muted_cells"], answer["assignments"]]), []).append(answer)
    best = max(value for answer in answers for value in answer["predicted"].values())
    assert len(drawn) > 1
    for same in drawn.values():
        propensity = controller.http.get(f"/decisions/{same[0]['decision_id']}").json()["propensity"]
        assert (propensity == pytest.approx(0.4)) if same[0]["source"] == "model" else propensity <= 0.6
        assert abs(len(same) - 200 * propensity) < 4 * np.sqrt(200 * propensity)
        assert min(same[0]["predicted"].values()) >= 0.85 * best


@pytest.mark.parametrize("ues", [5, 300], ids=["on the event loop", "in a lane"])
def test_only_a_new_decision_teaches_the_map(controller, network, ues):
    def heard_at(y_m, **more):
        body = request("muting", network, ues=ues, **more)
        return body | {"ues": [ue | {"x_m": 10, "y_m": y_m} for ue in body["ues"]]}

    def mapped(y_m):
        answer = controller.decide(request("muting", network) | {"ues": [{"id": "asks", "x_m": 10, "y_m": y_m}]})
        return bool(answer["assignments"])

    controller.decide(heard_at(0, request_id="first"))
    assert controller.post("/decide", heard_at(5e3, request_id="first")).status_code == 409
    what_if = heard_at(10e3, update_map=False)
    assert controller.decide(what_if)["assignments"]
    assert [mapped(y_m) for y_m in (0, 5e3, 10e3)] == [True, False, False]


def test_a_retry_does_not_count_again_in_the_map(serve, sqlite_url):
    controller = serve(sqlite_url)
    for network, tries in ("once", 1), ("retried", 4):
        for _ in range(tries):
            controller.decide(request("muting", network, request_id="step"))
    controller.stop()
    with Rem.open(sqlite_url) as rem:
        cells = read_report(request("muting")).cells
        once, retried = (read_layers(rem.database, layer_ids(name, cells))[0].rows() for name in ("once", "retried"))
    assert len(once) and np.array_equal(once, retried, equal_nan=True)
