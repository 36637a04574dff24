import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from remora.simulator.environment import make_env
from remora.simulator.own_rules import baseline
from remora.simulator.scenario import scenario_names


@pytest.mark.filterwarnings("error:.*WARN")
@pytest.mark.parametrize("name", scenario_names())
def test_every_scenario_passes_gymnasium_s_checker(name):
    check_env(make_env(name).unwrapped)


def test_muting_nothing_earns_the_all_on_edge_throughput_per_hertz():
    env = make_env("urban")
    seen, _ = env.reset(seed=0)
    drop = env.unwrapped.drop
    _, reward, ended, _, _ = env.step(np.array([1, 0, 0, 0, 0, 0], np.int8))  # The macro cannot be muted.
    assert seen["path_loss_db"] == pytest.approx(drop.report.path_loss_db)
    assert reward == pytest.approx(np.percentile(drop.measure(drop.all_on()).throughput_bps, 10) / 300e6)
    assert ended


def test_an_association_earns_its_efficiency_scaled_by_the_floors_met():
    env = make_env("hetnet")
    env.reset(seed=0)
    drop = env.unwrapped.drop
    action = baseline(drop)
    choice = {"cell": action.serving.copy(), "power": action.power_w / drop.report.cells.max_power_w[0]}
    assert env.step(choice)[4]["reward"] == pytest.approx(drop.reward(drop.measure(action)))
    choice["cell"][1:] = 3
    _, reward, _, _, info = env.step(choice)
    assert reward == pytest.approx(info["reward"] / 5 / 15e3)
