import json
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sqlalchemy import event, select

from remora.action import Candidate, Measurement, Outcome
from remora.coverage import attach
from remora.errors import BadInput
from remora.reading import read_report
from remora.rem_store.errors import Conflict, NotFound
from remora.rem_store.log import stored_answer
from remora.rem_store.rem import Rem
from remora.rem_store.rows import sweep_row
from remora.rem_store.schema import tallies
from support.records import feedback, request, row, ue


def tally(rem):
    with rem.database.reading() as connection:
        return connection.execute(select(tallies)).one()


def test_a_decision_comes_back_as_the_model_saw_it(rem):
    body = request([ue("a", (290, 0), macro=110, pico=float("nan")), ue("b", macro=80.123456789)], muted=True)
    reported = read_report(body)
    seen = replace(
        reported,
        path_loss_db=np.array([[110, 71.5], [80.123456789, np.inf]]),
        doubt_db=np.array([[0, 4.5], [0, 0]]),
        azimuth_deg=np.array([[np.nan, 12.0], [np.nan, np.nan]]),
        allowed=np.array([[False, True], [True, True]]),
        wake=np.array([False, True]),
        ues=replace(reported.ues, min_rate_bps=np.array([0, 5e6])),
    )
    on, off = attach(seen, np.array([False, False])), attach(seen, np.array([False, True]))
    kmeans = {"centres_m": np.array([[0.0, 0], [290, 0]]), "counts": np.array([0, 1])}
    details = {"candidates": [Candidate(on, 2.0), Candidate(off, 1.0)], "options": (on, off), "guard_notes": ("woke",)}
    written = row(body, reported=reported, report=seen, proposed=off, kmeans_state=kmeans, propensity=0.25, **details)

    assert rem.log.write([written]) == [None]
    stored = rem.log.get(written["id"])

    for name in ("path_loss_db", "doubt_db", "azimuth_deg", "elevation_deg", "allowed", "wake"):
        np.testing.assert_array_equal(getattr(stored.report, name), getattr(seen, name))
    assert stored.report.ues.min_rate_bps.tolist() == [0, 5e6]
    assert stored.request_json == json.dumps(body).encode()
    assert stored.answer["decision_id"] == written["id"]
    assert stored.kmeans_state == {"centres_m": [[0, 0], [290, 0]], "counts": [0, 1]}
    assert [candidate.value for candidate in stored.candidates] == [2, 1]
    assert stored.proposed.muted.tolist() == stored.options[1].muted.tolist() == [False, True]
    assert (stored.guard_notes, stored.propensity, stored.reward, stored.outcome) == (["woke"], 0.25, None, None)


def test_a_request_id_is_stored_once_in_a_network(rem):
    body = request(request_id="step-1")
    first, again, elsewhere = row(body), row(body), row(body | {"network": "other"})

    assert [earlier and earlier.id for earlier in rem.log.write([first, again])] == [None, first["id"]]
    assert rem.log.write([first]) == [None]
    assert tally(rem).decisions == 1
    assert rem.log.write([elsewhere, row(), row()]) == [None] * 3
    (earlier,) = rem.log.write([row(body)])
    respelt = json.dumps(body, sort_keys=True, indent=1).replace("46", "46.0").encode()
    assert json.loads(stored_answer(earlier, respelt))["decision_id"] == first["id"]
    with pytest.raises(Conflict, match="step-1"):
        stored_answer(earlier, json.dumps(body | {"ues": []}).encode())


def test_replicas_racing_with_the_same_retries_store_each_once(rem, db_url):
    def write(order):
        with Rem.open(db_url) as replica:
            return replica.log.write([row(request(request_id=f"step-{i}")) for i in order])

    with ThreadPoolExecutor() as pool:
        results = list(pool.map(write, [range(30), range(29, -1, -1), range(30)]))

    assert sum(result.count(None) for result in results) == rem.log.count("default", "muting") == 30
    assert tally(rem).decisions == 30


def test_only_the_first_feedback_counts(rem):
    rem.log.write([decision := row()])

    assert rem.log.add_feedback(feedback(decision, baseline_reward=7)) == pytest.approx(1.1e6)
    assert rem.log.add_feedback(feedback(decision, baseline_reward=7)) == pytest.approx(1.1e6)
    for other in (feedback(decision, a=5, baseline_reward=7), feedback(decision)):
        with pytest.raises(Conflict):
            rem.log.add_feedback(other)

    stored, counts = rem.log.get(decision["id"]), tally(rem)
    assert (stored.baseline_reward, stored.mean_throughput_bps, stored.outcome.propensity) == (7, 1.5e6, 1)
    assert (counts.feedbacks, counts.rewards, counts.reward_sum) == (1, 1, pytest.approx(1.1e6))
    assert counts.stored_bytes == len(stored.record) + len(stored.outcomes)


def test_feedback_that_leaves_the_ues_out_has_no_reward(rem):
    rem.log.write([decision := row()])

    assert rem.log.add_feedback(feedback(decision, a=None, b=None)) is None
    assert np.isnan(rem.log.get(decision["id"]).outcome.measurement.throughput_bps).all()
    assert (tally(rem).feedbacks, tally(rem).rewards) == (1, 0)


def test_training_is_given_the_applied_action_without_a_propensity(rem):
    rem.log.write([decision := row()])
    rem.log.add_feedback(feedback(decision, applied={"muted_cells": ["pico"]}))

    ((_, experience),) = rem.log.experiences("default", "muting")

    (outcome,) = experience.outcomes
    assert (outcome.action.serving.tolist(), outcome.propensity) == ([0, 0], None)
    assert rem.log.get(decision["id"]).action.serving.tolist() == [1, 0]


def test_unknown_ids_are_refused(rem):
    rem.log.write([decision := row()])
    for unknown in ("nothing", "a\0b", "\ud800"):
        with pytest.raises(NotFound):
            rem.log.get(unknown)
    with pytest.raises(BadInput):
        rem.log.add_feedback(feedback(decision, applied={"muted_cells": ["femto"]}))


def test_the_stream_gives_sweeps_and_decisions_in_order_within_bounds(rem):
    report = read_report(request())
    measured = Measurement(np.array([1.0, np.nan]), np.array([True, False]))
    outcomes = [Outcome(attach(report, np.array([False, muted])), measured, 3.0) for muted in (False, True)]
    drops = [sweep_row("default", "drop-0", request(), report, outcomes) for _ in range(2)]
    rem.log.write([*drops, *(row() for _ in range(450)), row(request(network="other"))])

    seqs, experiences = zip(*rem.log.experiences("default", "muting"), strict=True)

    assert [len(experience.outcomes) for experience in experiences] == [2] + [0] * 450
    assert experiences[0].outcomes[1].action.muted.tolist() == [False, True]
    assert rem.log.sweep_keys("default", "muting") == {"drop-0"}
    assert list(seqs) == sorted(set(seqs))
    assert rem.log.latest_seq("default", "muting", back=10) == seqs[-11]
    assert rem.log.count("default", "muting", after_seq=seqs[-11]) == 10
    assert [stored.seq for stored in rem.log.stream("default", "muting", seqs[3], seqs[6])] == list(seqs[4:7])


def test_no_commit_can_restart_the_wal_as_a_checkpoint_begins(tmp_path):
    """SQLite's WAL-reset bug needs one, in a checkpoint that follows a complete one. The WAL's salt shows a restart."""
    path, restarts = tmp_path / "rem.db", []

    def salt():
        return Path(f"{path}-wal").read_bytes()[16:24]

    with Rem.open(f"sqlite:///{path}") as rem, Rem.open(f"sqlite:///{path}") as other_process:

        @event.listens_for(rem.database.engine, "before_cursor_execute")
        def commit_meanwhile(_connection, _cursor, statement, *_rest):
            if "wal_checkpoint" in statement:
                with other_process.database.reading() as connection:
                    connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").all()
                before = salt()
                other_process.log.write([row()])
                restarts.append(salt() != before)

        rem.log.write([row()])
        rem.sync()

    assert restarts and not any(restarts)


def test_the_wal_is_reused_and_reaches_the_disk_even_behind_a_long_reader(tmp_path, monkeypatch):
    wal, synced, sizes = tmp_path / "rem.db-wal", [], []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino))
    with Rem.open(f"sqlite:///{tmp_path / 'rem.db'}") as rem:
        for _ in range(10):
            for _ in range(20):
                rem.log.write([row()])
            rem.sync()
            sizes.append(wal.stat().st_size)
        assert sizes[-1] < 2 * sizes[0]

        with rem.database.reading() as reader:
            reader.exec_driver_sql("BEGIN")
            reader.execute(select(tallies)).all()
            rem.log.write([row()])
            synced.clear()
            rem.sync()
        assert synced == [wal.stat().st_ino]
