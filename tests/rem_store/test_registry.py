import hashlib

import pytest
from sqlalchemy import update

from remora.rem_store.errors import Conflict, NotFound
from remora.rem_store.registry import CorruptModel, ModelEntry
from remora.rem_store.schema import models


def entry(version, **more):
    return ModelEntry(network="lab", task="muting", name="rem-dqn", version=version, **more)


def test_a_model_is_found_by_version_or_as_the_latest_of_its_name(rem):
    rem.registry.add(entry("v1", scores={"error": 0.25}, parent="v0"), b"one")
    rem.registry.add(entry("v2"), b"two")

    first = rem.registry.find("lab", "v1")

    assert (first.scores, first.parent, first.sha256) == ({"error": 0.25}, "v0", hashlib.sha256(b"one").hexdigest())
    assert rem.registry.find("lab", "rem-dqn").version == "v2"
    assert rem.registry.find("other", "v1") is None
    assert rem.registry.weights("lab", "v2") == b"two"
    assert rem.registry.active() == {}


def test_damaged_weights_are_refused(rem):
    rem.registry.add(entry("v1"), b"one")
    with rem.database.writing() as connection:
        connection.execute(update(models).values(weights=b"0ne"))

    with pytest.raises(CorruptModel):
        rem.registry.weights("lab", "v1")


def test_rollbacks_undo_the_promotions_that_still_stand(rem):
    registry = rem.registry
    registry.promote("lab", "muting", "v1")
    registry.promote("lab", "muting", "v2")
    assert registry.rollback("lab", "muting") == "v1"
    registry.promote("lab", "muting", "v3", expect="v1")
    with pytest.raises(Conflict):
        registry.promote("lab", "muting", "v4", expect="v1")

    assert registry.active() == {("lab", "muting"): "v3"}
    assert [registry.rollback("lab", "muting") for _ in range(2)] == ["v1", None]
    assert registry.active() == {}
    assert len(registry.history("lab", "muting")) == 6
    with pytest.raises(NotFound):
        registry.rollback("lab", "muting")


def test_a_policy_is_created_replaced_and_deleted(rem):
    policies = rem.policies

    assert policies.put("type", "one", {"n": 1})
    policies.set_status("type", "one", {"enforceStatus": "ENFORCED"})
    assert policies.get("type", "one").status == {"enforceStatus": "ENFORCED"}
    assert not policies.put("type", "one", {"n": 2})
    assert [(policy.body, policy.status) for policy in policies.all()] == [({"n": 2}, None)]
    assert policies.delete("type", "one") and not policies.delete("type", "one")
