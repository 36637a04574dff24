"""Faults that xApp users report. The fifth, a database that is not up at start, is in test_faults."""

import random

import pytest

from support.street import TASKS, StreetRan, feedback, serving

pytestmark = pytest.mark.parametrize("task", TASKS)

NEAR_C0 = {f"u{number}": (5.0 * number, 20.0 + number) for number in range(6)}
SPREAD = {f"u{number}": (27.0 * number, 20.0 + 7 * (number % 5)) for number in range(12)}


def settled(controller, task, network, positions_m, **more):
    ran = StreetRan(controller, task, network, positions_m, **more)
    ran.settle()
    return ran


@pytest.mark.parametrize("with_positions", [True, False])
def test_a_muted_cell_wakes_when_a_crowd_moves_to_it(controller, task, network, with_positions):
    ran = StreetRan(controller, task, network, NEAR_C0, cells=5, earshot_db=125, with_positions=with_positions)
    controller.decide(ran.report())
    ran.muted = {"c1", "c2", "c3", "c4"}
    for _ in range(10):
        ran.step()
    assert "c4" in ran.muted
    ran.positions_m |= {f"fan{number}": (590.0 + number, 10.0 + number % 4) for number in range(14)}
    assert {"action": "wake", "cell": "c4"} in ran.step()["changes"]
    answer = ran.settle()
    assert answer["unmet"] == []
    assert list(serving(answer).values()).count("c4") >= 7


def test_a_ue_whose_id_changes_keeps_its_cell_and_disturbs_nobody(controller, task, network):
    ran = settled(controller, task, network, SPREAD)
    before = ran.step()
    ran.positions_m["renamed"], ran.serving["renamed"] = ran.positions_m.pop("u7"), ran.serving.pop("u7")
    after = ran.step()
    assert (after["changes"], serving(after)["renamed"]) == ([], serving(before)["u7"])
    assert controller.post("/feedback", feedback(before)).json()["reward"] > 0


def test_ues_in_another_order_change_nothing(controller, task, network):
    ran, rng = settled(controller, task, network, SPREAD), random.Random(0)
    before = ran.step()
    for _ in range(5):
        ran.positions_m = dict(rng.sample(sorted(SPREAD.items()), len(SPREAD)))
        answer = ran.step()
        assert answer["changes"] == []
        assert sorted(answer["assignments"], key=str) == sorted(before["assignments"], key=str)


def test_a_refused_handover_is_credited_as_applied_and_asked_for_again(controller, task, network):
    ran = settled(controller, task, network, SPREAD)
    stuck_on = ran.serving["u0"] = "c2"  # At the other end of the street.
    ran.muted.discard(stuck_on)
    answer = ran.step(refused={"u0"})
    assert serving(answer)["u0"] != stuck_on
    applied = {"muted_cells": sorted(ran.muted), "assignments": [{"ue": "u0", "cell": stuck_on}]}
    assert controller.post("/feedback", feedback(answer, applied=applied)).status_code == 200
    stored = controller.http.get(f"/decisions/{answer['decision_id']}").json()
    assert serving(stored["feedback"]["applied"])["u0"] == stuck_on
    again = ran.step()
    assert "u0" in [change.get("ue") for change in again["changes"]]
    assert ran.settle()["unmet"] == []


def test_changes_come_in_the_order_wake_hand_over_mute(controller, task, network):
    ran = StreetRan(controller, task, network, SPREAD, cells=6)
    ran.muted, ran.serving = {"c0"}, dict.fromkeys(SPREAD, "c5")
    ran.base["cells"][0]["can_mute"] = False
    actions = [change["action"] for change in ran.step()["changes"]]
    assert actions == sorted(actions, key=["wake", "hand_over", "mute"].index)
    assert set(actions) >= ({"wake", "hand_over", "mute"} if task == "association" else {"wake", "hand_over"})
