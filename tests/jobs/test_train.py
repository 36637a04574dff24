"""The retraining job and the registry, on planted models: their refit takes no time."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from sqlalchemy import update

from remora.errors import RemoraError
from remora.jobs import versions
from remora.jobs.train import Job, is_due, train
from remora.models import catalog
from remora.rem_store.errors import Conflict
from remora.rem_store.rem import Rem
from remora.rem_store.schema import models
from support.planted import KIND, Planted, activate, active, fill, noise, register

JOB = Job("lab", "muting")


@pytest.fixture(autouse=True)
def planted_kind(monkeypatch):
    monkeypatch.setattr(catalog, "KINDS", catalog.KINDS | KIND)


@pytest.fixture(scope="module")
def full_log(tmp_path_factory):
    path = tmp_path_factory.mktemp("log") / "rem.db"
    with Rem.open(f"sqlite:///{path}") as rem:
        fill(rem, 250)
    return path


@pytest.fixture
def empty(tmp_path):
    with Rem.open(f"sqlite:///{tmp_path / 'empty.db'}") as rem:
        activate(rem, Planted(leak=20.0))
        yield rem


@pytest.fixture
def rem(full_log, tmp_path):
    """250 decisions, and a wrong model that is active."""
    with Rem.open(f"sqlite:///{shutil.copy(full_log, tmp_path)}") as rem:
        activate(rem, Planted(leak=20.0))
        yield rem


def test_a_better_model_is_registered_with_its_lineage_and_promoted(db_url):
    with Rem.open(db_url) as rem:
        fill(rem, 250)
        parent, shares = activate(rem, Planted(leak=20.0)), []
        result = train(rem, JOB, shares.append)
        entry = rem.registry.find("lab", active(rem))
        assert result.judgement.verdict == entry.verdict == entry.scores["verdict"] == "promoted"
        assert (entry.parent, entry.rows_used, entry.scores["held_out_rows"]) == (parent, 200, 50)
        assert entry.trained_through_seq == rem.log.latest_seq("lab", "muting", back=50)
        assert versions.load(rem.registry, "lab", entry.version)[0] == Planted()
        assert shares == sorted(shares) and shares[-1] == pytest.approx(1)


def test_training_sees_no_held_out_row_and_none_that_misleads(rem, monkeypatch):
    fill(rem, 3, measure=lambda *_: None, seed=1)
    fill(rem, 4, measure=lambda *_: np.zeros(12), seed=2)
    fill(rem, 6, measure=lambda *_: np.full(12, 1e7), seed=3)
    fill(rem, 60, seed=4)
    seen = []
    monkeypatch.setattr(Planted, "refit", lambda _, read, training: seen.extend(read()) or Planted())
    result = train(rem, JOB)
    assert result.left_out == {"no_feedback": 3, "mostly_unmeasured": 0, "all_zero": 4, "stuck": 5, "wrong_unit": 0}
    assert (result.usable_rows, len(seen), result.judgement.held_out_rows) == (311, 249, 62)
    logged = [row.outcomes[0].reward for _, row in rem.log.experiences("lab", "muting", through_seq=249)]
    assert [row.outcomes[0].reward for row in seen] == logged


def test_fifty_decisions_promote_nothing_and_the_advice_is_enough(empty):
    before = active(empty)
    fill(empty, 50)
    result = train(empty, JOB)
    assert (result.judgement.verdict, result.entry, active(empty)) == ("not enough evidence", None, before)
    assert "collect about 200 more decisions" in result.judgement.advice
    fill(empty, 200, seed=1)
    assert train(empty, JOB).judgement.verdict == "promoted"


def test_a_network_with_no_decisions_is_named(empty):
    assert "no muting decisions for network 'lab'" in train(empty, JOB).judgement.reason


def test_noise_promotes_nothing_and_the_rejected_model_needs_force(empty):
    before = active(empty)
    fill(empty, 280, measure=noise)
    entry = train(empty, JOB).entry
    assert entry.verdict in ("worse", "not enough evidence") and active(empty) == before
    with pytest.raises(RemoraError, match="--force"):
        versions.promote(empty.registry, "lab", entry.version)
    versions.promote(empty.registry, "lab", entry.name, force=True)
    assert active(empty) == entry.version


@pytest.mark.parametrize("role", ["parent", "active"])
def test_rows_that_an_ancestor_or_the_active_model_trained_on_are_never_held_out(rem, role):
    clean, version = active(rem), register(rem, Planted(leak=5.0), trained_through_seq=240)
    if role == "active":
        rem.registry.promote("lab", "muting", version)
    result = train(rem, replace(JOB, model=version if role == "parent" else clean))
    assert result.judgement.verdict == "not enough evidence"
    assert "only 10 new ones" in result.judgement.reason


@pytest.mark.parametrize(
    "meddle", [lambda rem: rem.registry.rollback("lab", "muting"), lambda rem: activate(rem, Planted(leak=1.0))]
)
def test_a_rollback_or_promotion_during_training_is_never_overwritten(rem, monkeypatch, meddle):
    meanwhile = []
    monkeypatch.setattr(Planted, "refit", lambda *_: meanwhile.append(meddle(rem)) or Planted())
    with pytest.raises(Conflict, match="changed meanwhile"):
        train(rem, JOB)
    assert [active(rem)] == meanwhile
    assert "promoted" not in [entry.verdict for entry in rem.registry.entries()]


def test_the_repeating_job_waits_for_rows_that_it_has_not_judged_on(rem):
    assert is_due(rem, JOB)
    train(rem, JOB)
    fill(rem, 55, seed=1)
    assert not is_due(rem, JOB)
    fill(rem, 10, measure=lambda *_: None, seed=2)
    assert is_due(rem, JOB)
    assert train(rem, replace(JOB, repeating=True)).judgement.held_out_rows == 55


def test_a_corrupt_mismatched_or_unknown_model_is_refused(rem):
    before, version = active(rem), register(rem, Planted())
    with rem.database.writing() as connection:
        connection.execute(update(models).filter_by(version=version).values(weights=b"damaged"))
    for wanted, cause in [(version, "hash"), ("pdqn", "for association"), ("nobody", "no model 'nobody'")]:
        with pytest.raises(RemoraError, match=cause):
            versions.promote(rem.registry, "lab", wanted, "muting")
        with pytest.raises(RemoraError, match=cause):
            train(rem, replace(JOB, model=wanted))
    assert active(rem) == before
