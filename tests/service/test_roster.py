from contextlib import closing

import pytest
from sqlalchemy import update

from remora.models import catalog
from remora.rem_store.registry import ModelEntry
from remora.rem_store.rem import Rem
from remora.rem_store.schema import models
from support.controller import until
from support.forked import ForkedController
from support.load import Load
from support.street import TASKS, request


def register(rem, name, task="muting", weights=None, version=None, network="default"):
    """The shipped model under another name, unless other weights are given. Returns its version."""
    weights = weights or catalog.to_bytes(catalog.shipped(catalog.DEFAULT_MODEL[task]), name)
    version = version or catalog.version_of(weights)
    rem.registry.add(ModelEntry(network=network, task=task, name=name, version=version), weights)
    return version


def in_service(controller, network="default"):
    return controller.decide(request("muting", network))["model"]["name"]


def test_promotions_and_rollbacks_are_picked_up_with_no_failed_request(serve, db_url):
    controller = serve(db_url)
    with Rem.open(db_url) as rem, Load(controller.url, pause_s=0.05) as load:
        version = register(rem, "retrained")
        rem.registry.promote("default", "muting", version)
        until(lambda: in_service(controller) == "retrained")
        assert in_service(controller, "another") == "rem-dqn"
        until(lambda: controller.metric("remora_active_model", network="default", version=version) == 1)
        load.wait_for_more(4)
        rem.registry.rollback("default", "muting")
        until(lambda: in_service(controller) == "rem-dqn")
        until(lambda: controller.metric("remora_active_model", version=version) == 0)
    assert set(load.statuses) == {200}
    assert {answer["source"] for answer in load.answers.values()} == {"model"}


def test_a_corrupt_or_mismatched_model_is_refused_and_the_old_one_keeps_serving(serve, sqlite_url):
    whole = catalog.to_bytes(catalog.shipped("rem-dqn"), "bad")
    faults = {
        "cut short": {"weights": whole[:-100]},
        "other task": {"weights": catalog.shipped_bytes("pdqn")},
        "other version": {"weights": whole, "version": "0123456789ab"},
        "rotten": {},
    }
    with Rem.open(sqlite_url) as rem:
        for network in (*faults, "vanished"):
            rem.registry.promote(network, "muting", register(rem, "good", network=network))
        controller = serve(sqlite_url)
        versions = {name: register(rem, "bad", network=name, **fault) for name, fault in faults.items()}
        with rem.database.writing() as connection:
            rotten = update(models).filter_by(network="rotten", name="bad")
            connection.execute(rotten.values(weights=whole[:-1] + bytes([whole[-1] ^ 1])))
        for network, version in (versions | {"vanished": "ffffffffffff"}).items():
            rem.registry.promote(network, "muting", version)
    for _before_and_after_a_restart in range(2):
        until(lambda: controller.metric("remora_refused_models_total") == 5)
        for network in (*faults, "vanished"):
            answer = controller.decide(request("muting", network))
            assert (answer["source"], answer["model"]["name"]) == ("model", "good")
            assert "was refused" in answer["warnings"][0]
        controller.stop()
        controller.start()


def test_a_request_may_name_a_registered_or_shipped_model_by_name_or_version(controller, network):
    def answered_by(name):
        return controller.decide(request("muting", network, model=name))["model"]["version"]

    with Rem.open(controller.db_url) as rem:
        first = register(rem, "candidate", network=network)
        assert answered_by("candidate") == answered_by(first) == first
        weights = catalog.to_bytes(catalog.shipped("rem-dqn"), "later")
        later = register(rem, "candidate", weights=weights, network=network)
        register(rem, "broken", weights=b"not a model", network=network)
    until(lambda: answered_by("candidate") == later)
    shipped = catalog.shipped("rem-dqn").version
    assert [answered_by(name) for name in (first, "rem-dqn", shipped, None)] == [first, shipped, shipped, shipped]
    broken = controller.decide(request("muting", network, model="broken"))
    assert broken["source"] == "fallback"
    assert "'broken' did not load" in broken["warnings"][-1]


@pytest.mark.parametrize(
    ("name", "task", "cells", "ues"), [("pdqn-paper", "association", 3, 5), ("rem-dqn-paper", "muting", 6, 50)]
)
def test_the_papers_models_serve_their_own_size_and_fall_back_on_another(controller, network, name, task, cells, ues):
    answer = controller.decide(request(task, network, cells, ues, model=name))
    assert (answer["source"], answer["model"]["name"]) == ("model", name)
    other = controller.decide(request(task, network, cells + 1, ues, model=name))
    assert (other["source"], len(other["assignments"])) == ("fallback", ues)


def test_without_the_shipped_weights_a_safe_baseline_answers_and_says_why(sqlite_url, tmp_path):
    with closing(ForkedController(sqlite_url)) as controller:
        controller.prepare = f"from remora.models import catalog as c; c.WEIGHTS = c.Path({str(tmp_path)!r})"
        controller.prepare += "; c.shipped.cache_clear()"
        controller.start()
        for task in TASKS:
            answer = controller.decide(request(task))
            assert (answer["source"], answer["logged"], len(answer["assignments"])) == ("fallback", True, 5)
            assert "did not load" in answer["warnings"][-1]


def test_a_models_exception_is_counted_each_time_and_logged_once_with_its_traceback(sqlite_url):
    with closing(ForkedController(sqlite_url)) as controller:
        controller.prepare = "from remora.models.muting.rem_dqn import RemDqn as m; rank = m.rank"
        controller.prepare += "; m.rank = lambda self, report: 1 / 0 if len(report.ues) == 7 else rank(self, report)"
        controller.start()
        assert [controller.decide(request("muting", ues=7))["source"] for _ in range(3)] == ["fallback"] * 3
        until(lambda: controller.metric("remora_model_errors_total", task="muting") == 3)
        (line,) = (line for line in controller.logs() if line["event"] == "the model failed")
        assert line["model"] == "rem-dqn" and "Traceback" in line["exception"] and "ZeroDivision" in line["exception"]
