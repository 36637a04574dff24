import numpy as np
import pytest

from remora.action import Action
from remora.contract import Applied, Feedback
from remora.coverage import attach
from remora.efficiency import rates_bps
from remora.errors import BadInput
from remora.reading import read_report
from remora.reward import reward
from remora.simulator.own_rules import baseline
from remora.simulator.scenario import load_scenario
from remora.wire import read_action, read_measurement, write_changes


def network(task, **second_cell):
    cells = [{"id": name, "max_power_dbm": 30, "operating_power_w": 2} for name in "abc"]
    cells[1] |= second_cell
    ues = [
        {"id": "u", "serving_cell": "c", "path_loss_db": {"a": 100, "b": 110}},
        {"id": "v", "serving_cell": "b", "path_loss_db": {"a": 120, "b": 100}},
        {"id": "w", "serving_cell": "a", "path_loss_db": {"a": 100}},
    ]
    radio = {"bandwidth_hz": 2e6, "subchannels": 2, "noise_figure_db": 4}  # −110 dBm, 1e-14 W, on a subchannel.
    return read_report({"task": task, "radio": radio | {"link": {"efficiency": 1}}, "cells": cells, "ues": ues})


POWERED = Action(np.array([False, False, True]), np.array([0, 1, 0]), np.array([0, 0, 1]), np.array([0.1, 0.2, 0.3]))


def rewarded(report, action, ues, **fields):
    feedback = Feedback.model_validate({"decision_id": "d", "ues": ues} | fields)
    return reward(report, action, read_measurement(report, feedback))


def told(**throughput_bps):
    return [{"id": ue, "throughput_bps": bps} for ue, bps in throughput_bps.items()]


def test_rates_match_a_hand_calculation():
    sinr = [1e-11 / (2e-12 + 1e-14), 2e-11 / (1e-13 + 1e-14), 3e-11 / 1e-14]
    assert rates_bps(network("association"), POWERED) == pytest.approx(1e6 * np.log2(1 + np.array(sinr)))


def test_another_carrier_does_not_interfere():
    assert rates_bps(network("association", carrier="n78"), POWERED)[0] == pytest.approx(1e6 * np.log2(1001))


def test_association_is_rewarded_in_bits_per_joule_at_the_measured_power_or_else_the_formulas():
    report, ues = network("association"), told(u=1e6, v=2e6, w=1.6e6)
    assert rewarded(report, POWERED, ues) == pytest.approx(4.6e6 / 4.6)
    assert rewarded(report, POWERED, ues, power_w=10) == pytest.approx(4.6e5)


@pytest.mark.parametrize(
    ("ues", "expected"),
    [
        (told(u=10, v=20, w=40), 12),
        (told(u=10, v=20, w=None), 11),
        (told(u=10), None),
        ([], None),
        ([*told(u=10, v=20), {"id": "w", "connected": False}], 0),
    ],
)
def test_muting_is_rewarded_with_the_tenth_percentile(ues, expected):
    report = network("muting")
    assert rewarded(report, attach(report, np.zeros(3, dtype=bool)), ues) == expected


def test_feedback_for_an_unknown_ue_is_refused():
    with pytest.raises(BadInput, match=r"ues\.0\.id: 'x' was not in"):
        rewarded(network("association"), POWERED, told(x=1))


def test_changes_come_as_wake_hand_over_mute():
    changes = write_changes(network("association", muted=True), POWERED)
    assert [tuple(change.values()) for change in changes] == [("wake", "b"), ("hand_over", "u", "a"), ("mute", "c")]


def test_a_refused_handover_changes_only_that_ue_and_keeps_its_cell_on():
    applied = read_action(network("association"), Applied(assignments=[{"ue": "u", "cell": "c"}]), POWERED)
    assert (applied.serving.tolist(), applied.muted.any()) == ([2, 1, 0], False)
    assert applied.power_w.tolist() == POWERED.power_w.tolist()


def test_ues_follow_another_applied_pattern_to_their_strongest_cell():
    report = network("muting")
    answered = attach(report, np.array([False, True, False]))
    assert answered.serving.tolist() == [0, 0, 0]
    assert read_action(report, Applied(muted_cells=[]), answered).serving.tolist() == [0, 1, 0]


@pytest.mark.parametrize("last", [{"connected": False}, {"throughput_bps": 0}, {}])
def test_a_ue_that_the_applied_pattern_cuts_off_earns_nothing(last):
    report = network("muting")
    applied = read_action(report, Applied(muted_cells=["a"]), attach(report, np.zeros(3, dtype=bool)))
    assert applied.assigned.tolist() == [True, True, False]
    assert rewarded(report, applied, [*told(u=10, v=20), {"id": "w"} | last]) == 0


def test_a_ue_that_the_ran_carries_against_our_estimate_counts():
    report = network("muting")
    assert rewarded(report, attach(report, np.array([True, False, False])), told(u=10, v=20, w=40)) == 12


@pytest.mark.parametrize("name", ["hetnet", "urban"])
def test_the_simulator_and_the_service_give_one_reward(name):
    scenario, rewards = load_scenario(name).changed(radio={"min_rx_dbm": -75}), []
    for seed in range(12):
        drop = scenario.drop(seed)
        action = drop.apply(attach(drop.report, drop.report.cells.can_mute)) if name == "urban" else baseline(drop)
        measurement = drop.measure(action)
        assert reward(drop.report, action, measurement) == drop.reward(measurement)
        rewards.append(drop.reward(measurement))
    assert any(rewards) and (name == "hetnet" or not all(rewards))
