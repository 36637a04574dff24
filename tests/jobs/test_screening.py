from dataclasses import replace

import numpy as np
import pytest

from remora.action import Experience
from remora.jobs.screening import Fault, Screen
from support.planted import Planted, log, throughput_bps


def with_values(experience, throughput_bps, **changes):
    [outcome] = experience.outcomes
    measurement = replace(outcome.measurement, throughput_bps=np.array(throughput_bps, dtype=float))
    return Experience(experience.report, [replace(outcome, measurement=measurement, **changes)])


def values(experience):
    return experience.outcomes[0].measurement.throughput_bps


def renamed(experience, prefix):
    ues = experience.report.ues
    ues = replace(ues, ids=[prefix + id_ for id_ in ues.ids])
    return Experience(replace(experience.report, ues=ues), experience.outcomes)


def faults(experiences):
    return list(map(Screen().fault, experiences))


def test_each_fault_is_named_and_sound_rows_pass():
    rows = log(5, Planted())
    rows[1] = Experience(rows[1].report, [])
    rows[2] = with_values(rows[2], [0] * 11 + [np.nan])
    rows[3] = with_values(rows[3], [1e6] + [np.nan] * 11, reward=None)
    assert faults(rows) == [None, Fault.no_feedback, Fault.all_zero, Fault.mostly_unmeasured, None]


def test_a_stuck_feed_keeps_its_first_row_and_is_trusted_again_once_it_moves():
    rows = log(5, Planted())
    rows[2:4] = [with_values(row, values(rows[1])) for row in rows[2:4]]
    assert faults(rows) == [None, None, Fault.stuck, Fault.stuck, None]


def test_a_stuck_feed_is_found_when_ue_ids_are_ever_new():
    rows = [renamed(with_values(row, [1e6] * 12), f"{i}/") for i, row in enumerate(log(3, Planted()))]
    assert faults(rows) == [None, Fault.stuck, Fault.stuck]


def test_one_stuck_feed_is_found_between_the_reports_of_a_sound_one():
    first, second, third, fourth = log(4, Planted())
    rows = [first, renamed(second, "du2/"), with_values(third, values(first)), renamed(fourth, "du2/")]
    assert faults(rows) == [None, None, Fault.stuck, None]


def test_a_still_network_may_repeat_itself():
    assert faults(log(1, Planted()) * 3) == [None] * 3


def test_rates_from_a_table_may_repeat_for_most_ues():
    first, second = log(2, Planted())
    assert faults([with_values(first, [1e6] * 12), with_values(second, [1e6] * 11 + [2e6])]) == [None, None]


def test_rates_from_a_table_may_all_repeat_once_by_chance_but_not_twice():
    steps = [[1e6, 2e6] * 6, [2e6, 1e6] * 6, *[[1e6] * 12] * 3]
    rows = [with_values(row, rates) for row, rates in zip(log(5, Planted()), steps, strict=True)]
    assert faults(rows) == [None] * 4 + [Fault.stuck]


@pytest.mark.parametrize("unit_bps", [8, 1e3, 1e6])
def test_rows_in_a_wrong_unit_are_left_out_with_those_among_them_that_pass_by_chance(unit_bps):
    rows = log(40, Planted(leak=1), measure=lambda report, action, rng: throughput_bps(report, action, leak=1))
    wrong = [2, 3, 4, 5, 6, 8, 9]
    rows = [with_values(row, values(row) / unit_bps) if i in wrong else row for i, row in enumerate(rows)]
    found = faults(rows)
    assert found[:2] + found[-10:] == [None] * 12
    assert found[2:10] == [Fault.wrong_unit] * 8
