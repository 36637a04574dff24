import numpy as np
import pytest

from remora.action import Action
from remora.simulator.ofdma import bits_per_hz
from remora.simulator.own_rules import baseline, strongest_cell
from remora.simulator.scenario import load_scenario

HETNET = load_scenario("hetnet")


def two_links(power_w, **cell):
    cells = [{"id": "s", "count": 2, "max_power_dbm": 30, "operating_power_w": 0.5, **cell}]
    drop = HETNET.changed(cells=cells, ues={"count": 2}, backhaul=None, radio={"rate_margin_db": 3}).drop(0)
    return drop, drop.measure(Action(np.zeros(2, bool), np.arange(2), np.zeros(2, int), np.array(power_w)))


def test_two_ues_on_one_subchannel_get_shannon_s_rate_with_each_other_s_interference():
    drop, measurement = two_links([0.1, 0.2])
    received_w, noise_w = 10 ** (-drop.report.path_loss_db / 10) * [0.1, 0.2], 10**-20.4 * 15e3
    by_hand = [15e3 * np.log2(1 + received_w[ue, ue] / (received_w[ue, 1 - ue] + noise_w)) for ue in (0, 1)]
    assert measurement.throughput_bps == pytest.approx(by_hand)
    assert drop.reward(measurement) == pytest.approx(sum(by_hand) / 1.3)


def test_a_cell_sends_no_more_than_its_power_and_carries_no_more_than_its_backhaul():
    _, measurement = two_links([50.0, 50.0], backhaul_bps=0.01)
    assert measurement.power_w == pytest.approx(2 * (0.5 + 1), rel=1e-5)
    assert measurement.throughput_bps == pytest.approx([0.01, 0.01])


def test_a_modulation_table_gives_its_highest_reached_step():
    sinr = 10 ** (np.array([-20, 2.3, 4.0, 4.1, 60]) / 10)
    assert bits_per_hz(sinr, load_scenario("hetnet-mcs").modulation).tolist() == [0, 0.877, 1.1758, 1.1758, 5.5547]


@pytest.mark.parametrize("subchannels", ["fixed", "free"])
def test_the_ran_s_own_rule_seats_everyone_without_a_clash_and_tunes_its_power(subchannels):
    for drop in map(HETNET.changed(ues={"subchannels": subchannels}).drop, range(10)):
        action = baseline(drop)
        assert len({*zip(action.serving, action.subchannel, strict=True)}) == action.assigned.sum() == 5
        assert (action.muted == ~np.isin(range(3), action.serving)).all()
        met = [(drop.measure(each).throughput_bps >= 15e3 - 0.01).sum() for each in (action, *strongest_cell(drop))]
        assert met[0] == max(met)
