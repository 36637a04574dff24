import tracemalloc

import numpy as np
import pytest
from sqlalchemy import func, select

from remora.reading import read_report
from remora.rem_store import layers, map_memory, radio_map, recent
from remora.rem_store.errors import Unavailable
from remora.rem_store.rem import Rem
from remora.rem_store.schema import map_chunks, map_layers
from support.memory_map import wakes
from support.records import PICO, request, ue

NEAR_PICO = (290, 0)


def test_a_muted_cells_link_comes_from_the_map_with_a_doubt(tell):
    tell(ue("a", NEAR_PICO, macro=110, pico=70))

    report = tell(ue("another", NEAR_PICO, macro=111), muted=True)

    assert report.path_loss_db.tolist() == [[111, 70]]
    assert report.doubt_db[0, 0] == 0 < report.doubt_db[0, 1] < 3
    assert not report.wake.any()


def test_a_reported_link_wins_and_an_absent_one_to_a_live_cell_stays_absent(tell):
    tell(ue("a", NEAR_PICO, macro=110, pico=70))

    assert tell(ue("a", NEAR_PICO, macro=110, pico=90), muted=True).path_loss_db.tolist() == [[110, 90]]
    assert tell(ue("a", NEAR_PICO, macro=110), muted=False).path_loss_db.tolist() == [[110, np.inf]]


def test_a_position_alone_gets_all_its_links_and_a_far_one_none(tell):
    tell(ue("a", NEAR_PICO, macro=110, pico=70))

    report = tell(ue("here", NEAR_PICO), ue("far", (900, 900)), ue("a"))

    assert report.path_loss_db.tolist() == [[110, 70], [np.inf] * 2, [np.inf] * 2]


def test_doubt_grows_with_distance_and_with_disagreement(tell):
    tell(ue("a", (200, 0), macro=100, pico=90), ue("b", (200, 200), macro=90), ue("c", (200.5, 200), macro=110))

    on_the_spot, further, disputed = tell(ue(1, (200, 0)), ue(2, (200, 15)), ue(3, (200, 200))).doubt_db[:, 0]

    assert on_the_spot < further < disputed


def test_angles_come_from_the_nearest_spot_unless_reported(tell):
    aimed = [ue(i, (100, 4 * i), macro=90) | {"azimuth_deg": {"macro": angle}} for i, angle in enumerate((170, -60))]
    tell(*aimed)

    report = tell(ue(1, (100, 1)), ue(2, (100, 3), macro=95), ue(3, (100, 3), macro=95) | {"azimuth_deg": {"macro": 5}})

    assert report.azimuth_deg[:, 0].tolist() == [170, -60, 5]


@pytest.mark.parametrize("change", [{"x_m": 305}, {"carrier": "n78"}, {"x_m": None, "y_m": None}])
def test_a_new_layout_under_old_ids_starts_clean(tell, change):
    tell(ue("a", NEAR_PICO, macro=110, pico=70))

    report = tell(ue("a", NEAR_PICO, macro=110), muted=True, pico=PICO | change)

    assert not report.heard[0, 1] and report.wake[1]


def test_networks_share_nothing(tell):
    tell(ue("a", NEAR_PICO, macro=110, pico=70))

    assert not tell(ue("a", NEAR_PICO), network="other").heard.any()


def test_a_cell_with_no_position_is_mapped_too(tell):
    nowhere = PICO | {"x_m": None, "y_m": None}
    tell(ue("a", NEAR_PICO, macro=110, pico=70), pico=nowhere)

    assert tell(ue("b", (295, 0)), pico=nowhere).path_loss_db[0, 1] == 70


def test_inferred_links_are_never_written_back(tell):
    tell(ue("a", NEAR_PICO, macro=110, pico=70))

    heard = [tell(ue(step, (290, 10 * step), macro=110), muted=True).heard[0, 1] for step in range(6)]

    assert heard == [True, True, True, False, False, False]


def test_silence_from_a_cell_of_unknown_state_does_not_wipe_the_map(tell):
    tell(ue("a", NEAR_PICO, macro=110, pico=70))
    for _ in range(5):
        tell(ue("a", NEAR_PICO, macro=110))

    assert tell(ue("b", NEAR_PICO)).path_loss_db[0, 1] == 70


def test_the_map_follows_a_change_in_the_streets(tell):
    for loss_db in [70] * 200 + [90] * 60:
        tell(ue("a", NEAR_PICO, macro=110, pico=loss_db))

    assert tell(ue("b", NEAR_PICO)).path_loss_db[0, 1] == pytest.approx(90, abs=1)


def test_a_ues_last_report_serves_while_it_is_recent_and_the_ue_has_not_moved(tell):
    tell(ue("a", macro=110, pico=70), ue("b", macro=100, pico=95))
    tell(ue("someone else", macro=90))

    report = tell(ue("b", macro=101), ue("a", macro=110), muted=True)
    assert report.path_loss_db[:, 1].tolist() == [95, 70] and (report.doubt_db[:, 1] > 0).all()
    assert not report.wake[1]
    assert tell(ue("a", macro=90), muted=True).wake[1]
    tell.now_s = recent.RECENT_S + 1
    assert tell(ue("a", macro=110), muted=True).wake[1]


@pytest.mark.parametrize(
    "deaf",
    [
        lambda step: ue("deaf", (20, 0), macro=80),
        lambda step: ue("deaf", macro=80),
        lambda step: ue(step, (20, 0), macro=80),
        lambda step: ue("deaf", (5000, 0)),
        lambda step: ue("deaf"),
    ],
)
def test_a_cell_that_a_ue_cannot_hear_is_woken_once(tell, deaf):
    assert wakes(tell, lambda step: [deaf(step), ue("near", NEAR_PICO, macro=110, pico=70)], 40) == [0]


@pytest.mark.parametrize("links", [{"macro": 80}, {}])
def test_ever_new_ues_without_positions_wake_it_rarely_but_never_stop(tell, links):
    woken = wakes(tell, lambda step: [ue(step, **links)], 200)

    assert woken[0] == 0 and woken[-1] > 150 and len(woken) <= 6


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (lambda step, i: ue(i, (20, i), macro=80), lambda step, i: ue(i, (290, i), macro=110, pico=70)),
        (lambda step, i: ue(i, macro=80), lambda step, i: ue(i, macro=110, pico=70)),
        (lambda step, i: ue(f"{step}-{i}", (20, 90 * step), macro=80), lambda step, i: ue(i, (290, i), macro=110)),
        (lambda step, i: ue(step, macro=80) if i == 0 else None, lambda step, i: ue(f"{step}-{i}", macro=110)),
    ],
)
def test_a_muted_cell_wakes_at_once_when_a_crowd_moves_to_it(tell, before, after):
    def ues_at(step):
        return list(filter(None, ((before if step < 25 else after)(step, i) for i in range(10))))

    assert 25 in wakes(tell, ues_at, 26)


def test_after_a_wake_a_stray_ue_waits_but_one_that_may_need_the_cell_does_not(tell):
    def wakes_for(newcomer):
        tell(ue("known", (20, 0), macro=80), muted=False)
        return tell(newcomer, muted=True).wake[1]

    assert wakes_for(ue("first", (0, 400), macro=100))
    assert not wakes_for(ue("stray", (0, -400), macro=100))
    assert wakes_for(ue("at its foot", NEAR_PICO, macro=110))
    assert wakes_for(ue("uncovered", (0, 900), macro=190))


def test_a_wake_that_the_ran_ignores_is_asked_for_a_few_times(tell):
    assert [tell(ue("a", macro=80), muted=True).wake[1] for _ in range(5)] == [True, True, True, False, False]


def test_no_ues_wake_nothing(tell):
    assert not tell(muted=True).wake.any()


def test_memory_is_flat_under_ever_new_ids_layouts_and_networks(tell, monkeypatch):
    monkeypatch.setattr(map_memory, "MAX_LAYERS", 20)
    monkeypatch.setattr(radio_map, "MAX_LAYERS", 20)
    monkeypatch.setattr(recent, "MAX_BYTES", 50_000)

    def traced_after(steps):
        for step in steps:
            tell(ue(step, (step, 0), macro=90, pico=80), network=f"n{step}", pico=PICO | {"x_m": step})
        return tracemalloc.get_traced_memory()[0]

    traced_after(range(2))
    tracemalloc.start()
    try:
        warm = traced_after(range(300))
        assert traced_after(range(300, 700)) - warm < 50_000  # A step's own layers take over 4,000.
    finally:
        tracemalloc.stop()


def loss_at(rem, at):
    return rem.map.complete("n", read_report(request([ue("asker", at)]))).path_loss_db[0, 0]


def test_replicas_and_restarts_share_the_map_across_compactions(rem, db_url, monkeypatch):
    monkeypatch.setattr(layers, "COMPACT_EVERY", 4)
    with Rem.open(db_url) as replica, Rem.open(db_url) as idle, Rem.open(db_url) as restarted:
        assert loss_at(idle, (0, 0)) == np.inf
        for i in range(11):
            writer = (rem, replica)[i % 2]
            writer.map.complete("n", read_report(request([ue(i, (200 * i, 0), macro=80 + i)])))
            writer.sync()
        for reader in (rem, replica, idle):
            reader.sync()

        for reader in (rem, replica, idle, restarted):
            assert [loss_at(reader, (200 * i, 0)) for i in range(11)] == [80 + i for i in range(11)]
    with rem.database.reading() as connection:
        assert connection.scalar(select(func.count()).select_from(map_chunks)) == 4


def test_what_was_seen_while_the_database_was_away_is_stored_later(db_url):
    with Rem(db_url) as early:
        early.map.visit("n", read_report(request([ue("a", (50, 0), macro=88)]))).complete()
        with pytest.raises(Unavailable):
            early.sync()
        early.connect()
        early.sync()

    with Rem.open(db_url) as later:
        assert loss_at(later, (50, 0)) == 88


def test_passing_layouts_are_stored_only_when_they_come_back(rem):
    def report_at(x_m):
        rem.map.complete("n", read_report(request([ue("a", (0, 0), macro=80, pico=90)], pico=PICO | {"x_m": x_m})))

    for x_m in (*range(50), 7, *range(50, 60)):
        report_at(x_m)
    rem.sync()

    with rem.database.reading() as connection:
        assert set(connection.scalars(select(map_layers.c.x_m).filter_by(cell="pico"))) == {7, 56, 57, 58, 59}
