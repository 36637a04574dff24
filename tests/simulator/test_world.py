from dataclasses import replace

import numpy as np
import pytest

from remora.coverage import attach
from remora.simulator.own_rules import baseline, held, with_refusals
from remora.simulator.path_table import load_path_table
from remora.simulator.scenario import load_scenario
from remora.simulator.world import World

URBAN = load_scenario("urban")


def by_id(drop, values):
    return dict(zip(drop.ue_ids, values, strict=True))


def test_ues_walk_and_drive_at_their_speeds_and_those_that_leave_are_replaced():
    world = World(URBAN.changed(ues={"count": 1000}, motion={"mean_stay_s": 10}))
    before, after = by_id(world.drop, world.drop.ue_position_m), by_id(world.advance(), world.drop.ue_position_m)
    moved_m = np.array([np.linalg.norm(after[ue] - before[ue]) for ue in before.keys() & after.keys()])
    assert len(after) == 1000
    assert len(moved_m) == pytest.approx(1000 * np.exp(-0.1), abs=30)
    assert np.isclose(moved_m, 1.4).mean() == pytest.approx(0.8, abs=0.05)
    assert np.isclose(moved_m, 8.3).mean() == pytest.approx(0.2, abs=0.05)


def test_cars_keep_to_the_streets():
    world = World(load_scenario("madrid").changed(motion={"driving_share": 1, "mean_stay_s": 1e9}))
    start_m, (west, east, south, north, _) = world.drop.ue_position_m, load_path_table("madrid").buildings_m.T
    for _ in range(30):
        before_m = world.drop.ue_position_m
        x_m, y_m = world.advance().ue_position_m.T[..., None]
        assert not ((west < x_m) & (x_m < east) & (south < y_m) & (y_m < north)).any()
        assert np.linalg.norm(world.drop.ue_position_m - before_m, axis=1).max() < 25
    assert np.median(np.linalg.norm(world.drop.ue_position_m - start_m, axis=1)) > 20


def test_a_crowd_comes_to_its_cell_and_goes():
    world = World(URBAN.changed(crowd={"cell": "pico-2", "count": 30, "from_step": 2, "steps": 2}))
    drops = [world.drop, *(world.advance() for _ in range(4))]
    assert [len(drop.ue_ids) for drop in drops] == [50, 50, 80, 80, 50]
    assert (np.linalg.norm(drops[3].ue_position_m - drops[3].layout.position_m[2, :2], axis=1) <= 30).sum() >= 30


def test_the_next_report_has_the_state_and_no_link_to_a_muted_cell_and_the_baseline_is_unmoved():
    scenario = URBAN.changed(motion={"mean_stay_s": 5})
    world, untouched = World(scenario), World(scenario).advance()
    action = attach(world.drop.report, np.isin(range(6), [1, 3]))
    before, drop = by_id(world.drop, action.serving), world.advance(action)
    assert drop.report.ues.serving.tolist() == [before.get(ue, -1) for ue in drop.ue_ids]
    assert (drop.report.cells.muted == action.muted).all()
    assert (drop.report.heard.any(axis=0) == ~action.muted).all()
    assert (drop.measure(baseline(drop)).throughput_bps == untouched.measure(baseline(untouched)).throughput_bps).all()


def test_holding_a_pattern_wakes_only_what_a_ue_needs():
    drop = URBAN.drop(0)
    picos_off = replace(drop, present=attach(drop.report, np.arange(6) > 0))
    assert (held(picos_off).muted == picos_off.present.muted).all()
    weak = URBAN.changed(cells=[{"id": "p", "count": 4, "max_power_dbm": 10}]).drop(0)
    assert (held(replace(weak, present=attach(weak.report, np.arange(4) > 0))).assigned == weak.covered).all()


def test_holding_an_association_keeps_those_who_stay_and_serves_newcomers():
    world = World(load_scenario("hetnet-large").changed(motion={"mean_stay_s": 10}))
    drop = world.advance(baseline(world.drop))
    kept, stayed = held(drop), drop.present.assigned
    assert kept.assigned.all() and not stayed.all()
    assert (kept.serving[stayed] == drop.present.serving[stayed]).all()
    assert (kept.power_w[stayed] <= drop.present.power_w[stayed]).all()


def test_a_refused_handover_leaves_the_ue_on_its_cell_and_the_cell_on():
    first = URBAN.changed(motion={"refused_handovers": 1}).drop(0)
    drop = replace(first, present=first.all_on())
    applied = with_refusals(drop, attach(first.report, np.arange(6) > 0))
    assert (applied.serving == drop.present.serving).all()
    assert (applied.muted == ~np.isin(range(6), applied.serving)).all()
