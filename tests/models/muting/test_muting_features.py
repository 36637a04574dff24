import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import expit

from remora.coverage import attach
from remora.models.muting import column, forecast
from remora.models.muting.edge import log_edges
from remora.models.muting.features import describe
from remora.models.muting.patterns import Patterns
from remora.models.muting.scene import Scene
from remora.simulator.mimo import steering
from support.muting_networks import MACRO, network, pico, random_report

PANEL = {"antennas": 64, "antenna_rows": 4, "max_layers": 8, "azimuth_deg": 30}


def all_on_features(report):
    action = attach(report, report.kept_muted)
    return describe(Scene.of(report), action.muted[None], action.serving[None])[0][0]


def aimed(azimuth_deg, elevation_deg=-5.0, **links):
    return {
        "path_loss_db": {"macro": 100} | links,
        "azimuth_deg": {"macro": azimuth_deg},
        "elevation_deg": {"macro": elevation_deg},
    }


def test_the_overlap_of_two_beams_follows_the_arrays_response():
    rng = np.random.default_rng(0)
    for _ in range(200):
        azimuth_deg, elevation_deg = rng.uniform(-170, 170) + rng.normal(0, 4, 2), rng.uniform(-25, 0, 2)
        report = network([MACRO | PANEL], list(map(aimed, azimuth_deg.tolist(), elevation_deg.tolist())))
        first, second = steering(np.radians(azimuth_deg - 30), np.radians(elevation_deg), 4, 16)
        exact = abs(first.conj() @ second / 64) ** 2
        assert all_on_features(report)[0, column.OVERLAPS] - 0.1 == pytest.approx(exact, abs=0.2)


def test_a_beam_aimed_past_a_ue_interferes_more_than_one_aimed_away():
    def interference(azimuth_deg):
        report = network([MACRO | PANEL, pico("a")], [aimed(30.0, a=70), aimed(azimuth_deg)])
        return all_on_features(report)[0, column.INTERFERENCE]

    assert interference(31.0) > 20 * interference(80.0)


def test_with_single_antennas_both_formulas_are_shannons_rate_shared_evenly():
    cells = [MACRO, pico("a"), pico("other", carrier="b"), pico("idle")]
    report = network(cells, [{"macro": 100, "a": 94, "other": 90, "idle": 95}, {"macro": 90}, {"a": 80}, {"other": 80}])
    action = attach(report, report.kept_muted)
    noise_mw = 10 ** ((-174 + 7) / 10) * 20e6
    by_hand_bps = 20e6 * np.log2(1 + 10**-5.4 / (10**-6.4 + noise_mw)) / 2
    for formula in forecast.estimate, forecast.rule:
        rate_bps = formula(report)(action.muted[None], action.serving[None]).rate_bps
        assert rate_bps[0, 0] == pytest.approx(by_hand_bps, rel=1e-4)


def test_a_patterns_features_do_not_depend_on_those_described_before():
    for seed in range(30):
        report, rng = random_report(seed), np.random.default_rng(seed)
        patterns = Patterns(report)
        muted = patterns.all_on | patterns.free & (rng.random((12, len(report.cells))) < 0.5)
        muted = np.vstack([patterns.covering(muted), patterns.all_on])
        last = describe(Scene.of(report), muted, patterns.serving(muted))[0][-1]
        np.testing.assert_allclose(last[:, : column.RIVALS], all_on_features(report)[:, : column.RIVALS], rtol=2e-3)


@pytest.mark.parametrize("count", [1, 2, 11, 50, 400])
def test_the_edge_is_where_the_expected_count_below_is_the_percentiles_rank(count):
    rng = np.random.default_rng(count)
    centre, spread = rng.normal(15, 2, (3, count)).astype("f"), rng.uniform(0.05, 1, (3, count)).astype("f")
    rank = (count - 1) / 10 + 0.5
    expected = [
        brentq(lambda level, i=i: expit((level - centre[i]) / spread[i]).sum() - rank, -20, 50) for i in range(3)
    ]
    assert log_edges(centre.ravel(), spread.ravel(), count * np.arange(4)) == pytest.approx(expected, abs=1e-3)


def test_the_edge_of_sure_throughputs_is_their_10th_percentile():
    centre = np.random.default_rng(0).normal(15, 2, 51).astype("f")
    edge = log_edges(centre, np.full(51, 1e-3, "f"), np.array([0, 51]))
    assert edge == pytest.approx(np.percentile(centre, 10), abs=1e-2)
