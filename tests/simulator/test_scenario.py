import numpy as np
import pytest

from remora.coverage import attach
from remora.errors import RemoraError
from remora.simulator.layout import backhaul_bps
from remora.simulator.own_rules import baseline
from remora.simulator.scenario import load_scenario, scenario_file, scenario_names
from remora.simulator.settings import Backhaul, Channel
from remora.simulator.statistical import line_of_sight_chance, rayleigh_gain, statistical_paths, urban_loss_db

URBAN = load_scenario("urban")


@pytest.mark.parametrize("name", scenario_names())
def test_every_bundled_scenario_repeats_under_a_seed_and_earns_a_reward(name):
    scenario = load_scenario(name)
    drop = scenario.drop(4)
    assert drop.request() == scenario.drop(4).request() != scenario.drop(4, "train").request()
    assert drop.reward(drop.measure(baseline(drop))) > 0


def test_no_traced_position_is_in_both_splits():
    scenario = load_scenario("madrid").changed(ues={"count": 2000, "hotspot_share": 0.3})
    train, test = ({*map(tuple, scenario.drop(0, split).ue_position_m)} for split in ("train", "test"))
    assert len(test) > 500
    assert not train & test


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("urban", "count = 50", "cuont = 50", "ues.cuont: no such setting"),
        ("urban", "300e6", "300", "radio.bandwidth_hz: under 10 kHz looks like a wrong unit"),
        ("urban", "300e6", "nan", "radio.bandwidth_hz: Input should be a finite number"),
        ("urban", "300e6", "300 MHz", "is not TOML"),
        ("urban", "count = 50", "count = 1000000", "ues.count: Input should be less than or equal to 2000"),
        ("urban", "count = 5\n", "count = 128\n", "at most 128 cells"),
        ("urban", "count = 5\n", "count = 5\nx_m = 3\ny_m = 4\n", "cells.1: a position or `nci` is for one cell"),
        ("urban", "antenna_rows = 4", "antenna_rows = 3", "divides the 16 antennas"),
        ("urban", "y_m = 0", "", "half a position"),
        ("urban", '"macro"\ntier', '"pico-2"\ntier', "'pico-2' is repeated"),
        ("urban", "[reports]", '[crowd]\ncell = "p"\ncount = 3\n[reports]', "the crowd's cell 'p' is none of macro"),
        ("hetnet", "operating_power_w = 0.5", "", "operating_power_w"),
        ("hetnet", "subchannels = 3", "", "association needs it"),
        ("hetnet-mcs", "[0.1523,", "[", "rising lists of the same length"),
        ("madrid", "count = 5\n", "count = 4\n", "traced for 6 cells, and the scenario lists 5"),
        ("madrid", 'site = "madrid"', 'site = "paris"', "paris is neither"),
        ("madrid", 'tier = "macro"', 'tier = "macro"\nx_m = 1\ny_m = 2', "stand where they were traced"),
    ],
)
def test_a_wrong_setting_is_refused_with_its_place_and_cause(tmp_path, name, old, new, message):
    file = tmp_path / "lab.toml"
    file.write_text(scenario_file(name).read_text().replace(old, new, 1))
    with pytest.raises(RemoraError) as refusal:
        load_scenario(file)
    assert message in str(refusal.value)


def test_a_misspelt_name_gets_the_nearest_one():
    with pytest.raises(RemoraError, match="Did you mean madrid"):
        load_scenario("Madird")


def test_a_copy_saved_on_windows_beside_its_own_site_gives_the_same_drops(tmp_path):
    bundled = scenario_file("madrid")
    (tmp_path / "city.npz").write_bytes((bundled.parents[1] / "sites" / "madrid.npz").read_bytes())
    text = bundled.read_text().replace('site = "madrid"', 'site = "city.npz"')
    (tmp_path / "lab.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    copy = load_scenario(tmp_path / "lab.toml")
    assert copy.name == "lab"
    assert copy.drop(0).request() == load_scenario("madrid").drop(0).request()


@pytest.mark.parametrize(
    ("is_macro", "in_sight", "ground_m", "by_hand_db"),
    [
        (True, True, 100, 83.14),  # 28 + 22 log10(102.72) + 20 log10(3.5)
        (True, False, 100, 103.04),  # 13.54 + 39.08 log10(102.72) + 20 log10(3.5)
        (False, True, 100, 85.31),  # 32.4 + 21 log10(100.36) + 20 log10(3.5)
        (False, True, 400, 103.24),  # Past the 210 m breakpoint: 43.28 + 40 log10(400.09) − 9.5 log10(210² + 8.5²)
        (False, False, 100, 104.64),  # 22.4 + 35.3 log10(100.36) + 21.3 log10(3.5)
    ],
)
def test_path_loss_is_that_of_tr_38_901(is_macro, in_sight, ground_m, by_hand_db):
    loss_db = urban_loss_db(ground_m, 25 if is_macro else 10, is_macro, in_sight, 3.5e9)
    assert loss_db == pytest.approx(by_hand_db, abs=0.01)


def test_shadowing_has_the_stated_spread_and_barely_changes_over_a_step():
    rng, cell_m, small = np.random.default_rng(0), np.array([[0, 0, 10.0]]), np.array([False])
    turn = rng.uniform(0, 2 * np.pi, 3000)
    ue_m = 2000 * np.column_stack([np.cos(turn), np.sin(turn)])
    here, a_step_on = (statistical_paths(Channel(), cell_m, small, at, True).loss_db() for at in (ue_m, ue_m + 0.5))
    assert line_of_sight_chance(2000, False) < 0.01
    assert np.median(here) == pytest.approx(urban_loss_db(2000, 10, False, False, 3.5e9), abs=1)
    assert np.diff(np.percentile(here, [15.87, 84.13])) / 2 == pytest.approx(7.82, rel=0.1)
    assert np.median(abs(here - a_step_on)) < 0.3


def test_slow_fading_is_rayleigh():
    rng = np.random.default_rng(0)
    gain = rayleigh_gain(Channel(), rng.uniform(-500, 500, (50, 3)), rng.uniform(-500, 500, (200, 2)))
    assert gain.mean() == pytest.approx(1, abs=0.04)
    assert (gain < 0.1).mean() == pytest.approx(1 - np.exp(-0.1), abs=0.015)


def test_backhaul_follows_the_paper_s_formula_in_metres():
    snr = 10 ** ((43 - 19.77 - 39.1 * np.log10(300) + 174 - 10 * np.log10(15e3)) / 10)
    assert backhaul_bps(Backhaul(bandwidth_hz=15e3), 300, 0) == pytest.approx(15e3 * np.log2(1 + 81 / 20 * snr))


def test_reports_carry_the_errors_and_gaps_that_the_scenario_sets():
    told = {"neighbours": 3, "link_error_db": 2, "position_error_m": 3, "angle_error_deg": 4}
    drop = URBAN.changed(ues={"count": 600}, reports=told).drop(0)
    report, heard = drop.report, drop.report.heard
    assert (heard.sum(axis=1) == 3).all()
    assert (report.path_loss_db[heard] - drop.truth.path_loss_db[heard]).std() == pytest.approx(2, rel=0.1)
    assert ((report.ues.position_m - drop.ue_position_m) ** 2).sum(axis=1).mean() == pytest.approx(3**2, rel=0.15)
    assert (report.elevation_deg - drop.paths.strongest_deg()[1])[heard].std() == pytest.approx(4, rel=0.1)
    assert np.isnan(report.azimuth_deg[~heard]).all()


def test_with_positions_alone_the_ran_attaches_its_ues_itself():
    drop, muted = URBAN.changed(reports={"links": False}).drop(0), np.arange(6) == 2
    assert {key for ue in drop.request()["ues"] for key in ue} == {"id", "x_m", "y_m"}
    assert (drop.apply(attach(drop.report, muted)).serving == attach(URBAN.drop(0).report, muted).serving).all()


def test_a_pattern_that_cuts_off_a_ue_earns_nothing():
    drop = URBAN.changed(cells=[{"id": "p", "count": 2, "max_power_dbm": 10}]).drop(0)
    measurement = drop.measure(attach(drop.report, np.array([True, False])))
    assert 0 < measurement.connected.sum() < drop.covered.sum() < 50
    assert drop.reward(measurement) == 0 < drop.reward(drop.measure(drop.all_on()))


@pytest.mark.parametrize("seed", range(12))
def test_any_mix_of_sizes_bands_and_arrays_gives_finite_rates_to_covered_ues_only(seed):
    rng = np.random.default_rng(seed)
    cells = [
        {"id": str(i), "count": int(rng.integers(1, 8)), "max_power_dbm": rng.uniform(0, 50), "carrier": str(i % 2)}
        | {"antennas": int(rng.choice([1, 2, 7, 64, 128])), "max_layers": int(rng.integers(1, 20))}
        for i in range(rng.integers(1, 4))
    ]
    scheduler = {"orthogonality": rng.choice([0.01, 0.5, 1]), "subbands": int(rng.integers(1, 9))}
    radio, ues = {"bandwidth_hz": rng.choice([15e3, 20e6, 400e6])}, {"count": int(rng.choice([1, 2, 30, 120]))}
    drop = URBAN.changed(cells=cells, radio=radio, ues=ues, scheduler=scheduler).drop(seed)
    measurement = drop.measure(drop.all_on(), draws=2)
    assert np.isfinite(measurement.throughput_bps).all()
    assert ((measurement.throughput_bps > 0) == drop.covered).all()
