"""Places, and how long a cell sleeps. `tests/service/test_cover.py` has the closed loops."""

import numpy as np
import pytest

from remora.reading import read_report
from remora.rem_store import places
from remora.rem_store.rem import Rem
from remora.rem_store.sleep import LONG_SLEEP, SHORT_SLEEP
from support.memory_map import wakes
from support.records import PICO, request, ue

NEAR_PICO, INDOORS = (290, 0), (305, 5)


def outdoors():
    return ue("outdoors", (20, 0), macro=80, pico=120)


def indoors():
    return ue("indoors", INDOORS, pico=70)


def pauses(woken):
    """The lengths of the sleeps between wakes."""
    return set((np.diff(woken) - 2).tolist())


@pytest.mark.parametrize("at", [NEAR_PICO, None])
def test_a_cell_whose_own_ues_the_macro_covers_sleeps_long(tell, at):
    woken = wakes(tell, lambda step: [ue("a", at, macro=110, pico=70)], 3 * LONG_SLEEP)

    assert pauses(woken) == {LONG_SLEEP}


@pytest.mark.parametrize("beside", [[], [ue("stranded", (900, 0), macro=190)]])
def test_a_cell_sleeps_briefly_if_its_area_is_unknown_or_a_ue_is_stranded(tell, beside):
    def ues_at(step):
        return [outdoors(), *beside, *[ue("a", NEAR_PICO, macro=110, pico=70) for _ in beside]]

    assert pauses(wakes(tell, ues_at, 3 * SHORT_SLEEP)) == {SHORT_SLEEP}


@pytest.mark.parametrize("wrong", [{}, {"pico": 160}])
def test_a_square_that_writes_the_cell_off_is_measured_again_and_mended(tell, wrong):
    for _ in range(30):
        tell(outdoors(), ue("a", NEAR_PICO, macro=110, **wrong), muted=False)

    woken = wakes(tell, lambda step: [outdoors(), ue("a", NEAR_PICO, macro=110, pico=70)], SHORT_SLEEP + 2)
    for _ in range(4):
        tell(ue("a", NEAR_PICO, macro=110, pico=70), muted=False)

    assert woken == [SHORT_SLEEP]
    assert tell(ue("b", NEAR_PICO, macro=110), muted=True).path_loss_db[0, 1] < 90


def test_each_newly_stranded_ue_wakes_a_cell_that_the_map_writes_off(tell):
    def stranded(count):
        return [outdoors(), *(ue(i, NEAR_PICO, macro=190) for i in range(count))]

    tell(outdoors(), ue("a", NEAR_PICO, macro=110), muted=False)

    assert wakes(tell, lambda step: stranded(step // 10), 30) == [10, 20]


def test_a_ue_whose_floor_is_out_of_reach_is_stranded_too(tell):
    def wakes_for(min_rate_bps):
        body = request([outdoors(), ue("a", NEAR_PICO, macro=130) | {"min_rate_bps": min_rate_bps}], muted=False)
        body |= {"task": "association", "radio": {"bandwidth_hz": 20e6, "subchannels": 1}}
        body["cells"] = [cell | {"operating_power_w": 1} for cell in body["cells"]]
        body["ues"][0]["path_loss_db"].pop("pico")
        tell.map.visit(str(min_rate_bps), read_report(body)).complete()
        body["cells"][1]["muted"] = True
        return tell.map.visit(str(min_rate_bps), read_report(body)).complete().wake[1]

    shannon_bps = 20e6 * np.log2(1 + 10 ** ((46 - 130 + 174 - 10 * np.log10(20e6) - 7) / 10))
    assert wakes_for(1.01 * shannon_bps) and not wakes_for(0.99 * shannon_bps)


def test_a_place_is_held_longer_the_more_often_it_was_seen(tell, monkeypatch):
    monkeypatch.setattr(places, "HOLD", 100)
    for _ in range(3):
        tell(outdoors(), indoors(), muted=False)

    held = [tell(outdoors(), muted=False).wake[1] for _ in range(310)]

    assert all(held[:280]) and not any(held[300:])


def test_a_macros_outage_holds_no_pico_on_once_it_is_over(tell):
    for _ in range(20):
        tell(ue("a", NEAR_PICO, pico=70), muted=False)

    held = [tell(ue("a", NEAR_PICO, macro=110, pico=70), muted=False).wake[1] for _ in range(40)]

    assert held[0] and not held[-1]


def test_a_shop_beside_a_busy_street_stays_a_place_and_is_found_again(rem, db_url):
    def held(store, *ues):
        return store.map.complete("n", read_report(request(list(ues), muted=False))).wake[1]

    street = [ue(i, (299 + 2 * i, 2), macro=90, pico=80) for i in range(7)]
    for step in range(60):
        held(rem, *street, *[indoors()] * (step < 3))
    rem.sync()

    with Rem.open(db_url) as restarted:
        assert held(rem, *street) and held(restarted, *street)


def test_a_link_from_beyond_the_wall_is_not_counted_on(tell):
    def visit(*ues, muted):
        body = request(list(ues), muted=False)
        body["cells"].append(PICO | {"id": "other", "x_m": 400, "muted": muted})
        return tell.map.visit("n", read_report(body)).complete()

    visit(ue("a", (305, 25), macro=100, pico=90, other=90), muted=False)

    report = visit(indoors(), muted=True)

    assert report.heard[0, 2] and report.wake.tolist() == [False, True, False]


def test_looking_teaches_nothing(tell):
    tell(outdoors(), muted=False)
    for _ in range(LONG_SLEEP + 5):
        tell.map.visit("n", read_report(request([indoors()], muted=False))).filled()
        report = tell.map.visit("n", read_report(request([ue("a", (20, 0), macro=80)], muted=True))).filled()

        assert not report.wake.any()


def test_a_replica_holds_the_places_that_another_has_seen(rem, db_url):
    def held(store, *ues):
        return store.map.complete("n", read_report(request(list(ues)))).wake[1]

    with Rem.open(db_url) as replica, Rem.open(db_url) as restarted:
        assert not held(replica, outdoors())
        held(rem, outdoors(), indoors())
        rem.sync()
        replica.sync()

        assert held(replica, outdoors()) and held(restarted, outdoors())


def test_past_the_bound_a_rare_cover_set_keeps_its_place(tell, monkeypatch):
    monkeypatch.setattr(places, "MAX_PLACES", 8)

    def visit(*ues):
        body = request(list(ues), muted=False)
        body["cells"].append(PICO | {"id": "other", "x_m": 900, "muted": False})
        return tell.map.visit("n", read_report(body)).complete()

    visit(ue("rare", (900, 5), other=70))
    for _ in range(3):
        report = visit(*(ue(i, (300, 10 * i), pico=70) for i in range(50)))

    assert report.wake.tolist() == [False, True, True]
    assert [len(each) for each in tell.map._places.values()] == [8]
