from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from remora.models import catalog
from remora.rem_store.registry import ModelEntry
from remora.rem_store.rem import Rem
from remora.service.a1.shapes import TARGET
from support.controller import until
from support.forked import ForkedController
from support.street import feedback, request


@pytest.fixture(scope="module")
def replicas(postgres):
    """Two processes that start together on an empty database."""
    db_url = postgres.new_database()
    with closing(ForkedController(db_url)) as one, closing(ForkedController(db_url)) as other:
        for replica in (one.launch(), other.launch()):
            replica.wait_for("ready")
        yield one, other


def test_the_migration_runs_once_and_troubles_neither(replicas):
    assert [line for replica in replicas for line in replica.logs() if line["level"] != "info"] == []
    with Rem.open(replicas[0].db_url) as rem, rem.database.reading() as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM remora_version").scalar() == 1


def test_feedback_may_reach_either_replica(replicas, network):
    one, other = replicas
    answer = one.decide(request("association", network))
    reward = other.post("/feedback", feedback(answer)).json()["reward"]
    assert one.post("/feedback", feedback(answer)).json()["reward"] == reward
    assert one.post("/feedback", feedback(answer, bps=5)).status_code == 409
    assert one.http.get(f"/decisions/{answer['decision_id']}").json()["reward"] == reward


def test_retries_that_reach_both_at_once_make_one_decision_each(replicas, network):
    bodies = [request("muting", f"{network}-{number % 3}", request_id=f"step-{number}") for number in range(24)]
    with ThreadPoolExecutor(16) as pool:
        calls = [[pool.submit(replica.decide, body) for replica in replicas] for body in bodies]
    assert all(first.result() == second.result() and first.result()["logged"] for first, second in calls)
    assert replicas[1].post("/decide", bodies[0] | {"ues": []}).status_code == 409
    with Rem.open(replicas[0].db_url) as rem:
        assert sum(rem.log.count(f"{network}-{number}", "muting") for number in range(3)) == 24


def test_a_promotion_reaches_both(replicas, network):
    weights = catalog.to_bytes(catalog.shipped("pdqn"), "retrained")
    entry = ModelEntry(network=network, task="association", name="retrained", version=catalog.version_of(weights))
    with Rem.open(replicas[0].db_url) as rem:
        rem.registry.add(entry, weights)
        rem.registry.promote(network, "association", entry.version)
    body = request("association", network)
    until(lambda: {replica.decide(body)["model"]["version"] for replica in replicas} == {entry.version})


def test_a_policy_and_its_status_pass_between_them(replicas, network):
    one, other = replicas
    path, body = f"/A1-P/v2/policytypes/{TARGET}/policies/far-too-much", request("association", network)
    body["ues"][0]["id"] = "00000000000000aa"
    one.http.put(path, json={"scope": {"ueId": "00000000000000aa"}, "ueLevelObjectives": {"dlThroughput": 1e9}})
    until(lambda: other.decide(body)["warnings"])
    until(lambda: one.http.get(f"{path}/status").json()["enforceStatus"] == "NOT_ENFORCED")
    assert other.http.delete(path).status_code == 204
    until(lambda: not one.decide(body)["warnings"])


def test_what_one_measures_fills_the_others_map(replicas, network):
    one, other = replicas
    body = request("muting", network)
    positions_alone = body | {"ues": [{"id": "new", "x_m": body["ues"][2]["x_m"], "y_m": body["ues"][2]["y_m"]}]}
    assert other.decide(positions_alone)["unmet"] == [{"ue": "new", "reason": "no_links"}]
    one.decide(body)
    until(lambda: other.decide(positions_alone)["assignments"])
