"""No UE stays without the cover that all cells on would give. Closed loops over HTTP."""

import random
from itertools import compress, groupby, pairwise

import pytest

from remora.rem_store.rem import Rem
from remora.rem_store.sleep import LONG_SLEEP, SHORT_SLEEP
from support.campus import PICOS, YARD, Campus, hall
from support.street import TASKS, serving

pytestmark = pytest.mark.parametrize("task", TASKS)

GIVES = [("positions", "muted"), ("muted",), ("positions",), ()]
PICO_IDS = [cell["id"] for cell in PICOS]


def visited(ran, pico):
    """UEs have been in that pico's hall for a few steps, and have left."""
    ran.positions_m = YARD | hall(pico)
    ran.patterns(3)
    ran.positions_m = dict(YARD)
    return ran


def sleeps(patterns, cell):
    """The length of each of the cell's sleeps."""
    return [len(list(run)) for asleep, run in groupby(cell in muted for muted in patterns) if asleep]


@pytest.mark.parametrize("gives", GIVES[::2])
def test_a_hall_stays_covered_while_it_is_empty_and_other_picos_sleep(controller, task, network, gives):
    patterns = visited(Campus(controller, task, network, gives), "east").patterns(LONG_SLEEP + 10)

    assert sleeps(patterns, "east") == []
    assert sum(sleeps(patterns, "west")) > 0.9 * len(patterns)


def test_a_restarted_controller_finds_the_hall_in_the_stored_map(serve, sqlite_url, task):
    first = serve(sqlite_url)
    ran = visited(Campus(first, task, "campus"), "east")
    first.stop()
    ran.controller, ran.muted, ran.gives = serve(sqlite_url), set(), ("positions",)
    ran.serving.clear()

    assert ran.patterns(3) == [{"north", "west"}] * 3


@pytest.mark.parametrize("gives", GIVES[1::2])
def test_without_positions_a_pico_that_was_relied_on_wakes_from_time_to_time(controller, task, network, gives):
    ran = visited(Campus(controller, task, network, gives), "east")
    assert sleeps(ran.patterns(3), "east") == [3]

    ran.positions_m |= hall("east", name="back")
    patterns = ran.patterns(SHORT_SLEEP + 10)

    assert sleeps(patterns, "east")[0] < SHORT_SLEEP and "east" not in patterns[-1]
    assert serving(ran.step())["back-east-0"] == "east"


def test_a_pico_that_was_down_and_then_muted_wakes_for_the_ues_beside_it(controller, task, network):
    def answer(muted, **pico_link):
        request = Campus(controller, task, network).report()
        request["cells"][1]["muted"] = muted
        for ue in request["ues"]:
            del ue["path_loss_db"]["east"]
        for id_, (x_m, y_m) in hall("east").items():
            request["ues"].append({"id": id_, "x_m": x_m, "y_m": y_m, "path_loss_db": {"macro": 175} | pico_link})
        return controller.decide(request)

    for _ in range(5):
        assert [each["reason"] for each in answer(muted=False)["unmet"]] == ["out_of_coverage"] * 3

    assert {"action": "wake", "cell": "east"} in answer(muted=True)["changes"]
    assert answer(muted=False, east=60)["unmet"] == []
    assert serving(answer(muted=True))["guest-east-0"] == "east"


@pytest.mark.parametrize("gives", GIVES)
def test_when_the_macro_goes_down_the_picos_wake(controller, task, network, gives):
    ran = Campus(controller, task, network, gives)
    assert ran.patterns(5)[-1] == set(PICO_IDS)

    ran.down = {"macro"}
    ran.patterns(5)

    assert not ran.waited and serving(ran.step()).keys() == YARD.keys()


@pytest.mark.parametrize("gives", GIVES[2:])
def test_serving_cells_alone_hold_the_pattern_as_steady_as_muted_does(controller, task, network, gives):
    patterns = Campus(controller, task, network, gives).patterns(90)

    assert patterns == Campus(controller, task, f"{network}-told", (*gives, "muted")).patterns(90)
    assert patterns[0] and sum(before != after for before, after in pairwise(patterns)) <= 4


def test_a_silent_cell_that_no_answer_muted_is_not_taken_for_muted(controller, task, network):
    ran = visited(Campus(controller, task, network, ("positions",)), "east")
    ran.down = {"east"}

    for _ in range(SHORT_SLEEP + 5):
        assert "east" not in ran.step()["muted_cells"]


def test_the_log_keeps_the_state_that_was_presumed(controller, task, network):
    ran = Campus(controller, task, network, ("positions",))
    (muted,) = ran.patterns(1)
    decision_id = ran.step()["decision_id"]

    with Rem.open(controller.db_url, create=False) as rem:
        report = rem.log.get(decision_id).report

    assert report.mute_state_given and set(compress(report.cells.ids, report.cells.muted)) == muted != set()


def bad_feedback(rng, ran, answer):
    """In Mbit/s, all cut off, far too good, or of a pattern that was never applied."""
    measured = rng.choice([{"throughput_bps": 3.0}, {"connected": False}, {"throughput_bps": 1e12}, {}])
    ues = [{"id": ue["id"], **measured} for ue in ran.request["ues"]]
    applied = {} if measured else {"applied": {"muted_cells": PICO_IDS}}
    return {"decision_id": answer["decision_id"], "ues": ues, **applied}


def stir(rng, ran, step):
    """Crowds come and go, UEs walk, cells fail and mend, and an operator mutes a cell."""
    if rng.random() < 0.05:
        pico = rng.choice(PICO_IDS)
        guests = [ue for ue in ran.positions_m if f"-{pico}-" in ue]
        ran.positions_m = {ue: at_m for ue, at_m in ran.positions_m.items() if ue not in guests}
        ran.positions_m |= {} if guests else hall(pico, rng.choice([1, 3, 15]), f"crowd{step}")
    ran.positions_m["yard-0"] = rng.uniform(-120, 120), rng.uniform(-120, -20)
    if rng.random() < (0.1 if ran.down else 0.02):
        ran.down = set() if ran.down else {rng.choice(ran.cells)["id"]}
    if rng.random() < 0.02:
        ran.muted |= ran.down - {"macro"}


@pytest.mark.parametrize("seed", range(6))
def test_no_ue_stays_without_cover_through_outages_crowds_and_bad_feedback(controller, task, network, seed):
    rng, gives = random.Random(f"{task} {seed}"), GIVES[seed % 6 % 4]
    ran, seen_in, steps_muting = Campus(controller, task, network, gives, macro=seed % 6 < 4), set(), 0
    for step in range(300):
        stir(rng, ran, step)
        was_muted = set(ran.muted)
        answer = ran.step()
        if 200 <= step < 260:
            assert controller.post("/feedback", bad_feedback(rng, ran, answer)).status_code in (200, 422)

        reporting = {ue["id"] for ue in ran.request["ues"]}
        seen_in |= {ue.split("-")[1] for ue in reporting - YARD.keys()}
        if not was_muted & ran.down - ran.muted:  # Else a cell that the answer counted on did not come up.
            assert not reporting & ran.waited.keys(), f"step {step}: the answer cut off a UE"
        for ue, steps in ran.waited.items():
            known = ue in YARD or ue.split("-")[1] in seen_in
            assert steps <= (SHORT_SLEEP if known else LONG_SLEEP) + 1, f"step {step}: {ue} is still without cover"
        if "positions" in gives:
            assert not seen_in & ran.muted - was_muted, f"step {step}: the answer muted a hall's only cover"
        steps_muting += bool(ran.muted)
    assert steps_muting > 0
