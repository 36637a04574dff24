from dataclasses import replace

import pytest

from remora.action import Outcome
from remora.link_model import POOREST
from remora.models.catalog import DEFAULT_MODEL, shipped
from remora.models.units import wrong_unit
from remora.simulator.scenario import load_scenario

RANS = {name: load_scenario(name) for name in ("hetnet", "hetnet-mcs", "urban", "oldtown-other-ran")}
RANS |= {f"poor {name}": RANS[name].changed(radio={"link": vars(POOREST)}) for name in ("hetnet", "urban")}


def verdicts(scenario, unit_bps=1, unit_w=1, state_link=False):
    for seed in range(10):
        drop = scenario.drop(seed)
        report = drop.report if state_link else replace(drop.report, link=None)
        action = shipped(DEFAULT_MODEL[scenario.task]).propose(report)
        told = drop.measure(action)
        power_w = told.power_w and told.power_w / unit_w
        told = replace(told, throughput_bps=told.throughput_bps / unit_bps, power_w=power_w)
        yield wrong_unit(report, Outcome(action, told, None))


@pytest.mark.parametrize("name", RANS)
def test_bits_a_second_pass_on_any_ordinary_ran_and_other_units_are_named(name):
    assert not any(verdicts(RANS[name]))
    for unit, unit_bps in {"bytes/s": 8, "kbit/s": 1e3, "Mbit/s": 1e6}.items():
        assert all(f"looks like {unit}" in verdict for verdict in verdicts(RANS[name], unit_bps))
    assert all("running total" in verdict for verdict in verdicts(RANS[name], 1e-3))


def test_a_very_poor_link_passes_where_it_is_stated():
    poor = RANS["urban"].changed(radio={"link": {"efficiency": 0.05}})
    assert all(verdicts(poor)) and not any(verdicts(poor, state_link=True))


@pytest.mark.parametrize(("unit", "unit_w"), [("milliwatts", 1e-3), ("kilowatts", 1e3)])
def test_a_wrong_unit_of_power_is_named(unit, unit_w):
    assert all(unit in verdict for verdict in verdicts(RANS["hetnet"], unit_w=unit_w))
