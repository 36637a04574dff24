"""Actions and reports as users make them in Python."""

from dataclasses import replace

import numpy as np
import pytest

from remora.action import Action, BadAction
from remora.coverage import attach
from remora.models.catalog import shipped
from remora.models.muting.guard import guard
from remora.simulator.scenario import load_scenario


@pytest.fixture(scope="module")
def report():
    return load_scenario("madrid").drop(0, "test").report


@pytest.mark.parametrize(
    "spelt", [np.ndarray.tolist, lambda values: values.astype(np.int32), lambda values: 1 * values]
)
def test_lists_and_zeros_and_ones_mean_what_the_usual_arrays_do(report, spelt):
    model = shipped("rem-dqn")
    action = model.propose(report)
    own = Action(spelt(action.muted), spelt(action.serving))
    assert guard(report, action).muted.any()
    np.testing.assert_equal(vars(guard(report, own)), vars(guard(report, action)))
    np.testing.assert_equal(vars(attach(report, own.muted)), vars(action))
    np.testing.assert_equal(model.predict(report, own), model.predict(report, action))


@pytest.mark.parametrize(("name", "scenario"), [("rem-dqn", "madrid"), ("rem-dqn-paper", "madrid"), ("pdqn", "hetnet")])
def test_an_action_for_another_network_is_refused(name, scenario):
    model, report = shipped(name), load_scenario(scenario).drop(0, "test").report
    action = model.propose(report)
    for field, wrong in ("serving", action.serving[:-1]), ("serving", action.serving + 6), ("muted", action.muted[:2]):
        with pytest.raises(BadAction, match=f"bad `{field}`"):
            model.predict(report, replace(action, **{field: wrong}))


def test_a_report_whose_arrays_do_not_fit_each_other_is_refused(report):
    with pytest.raises(ValueError, match=r"\(50, 6\)"):
        replace(report, path_loss_db=report.path_loss_db.T)
    with pytest.raises(ValueError, match="each of the 6 ids"):
        replace(report.cells, antennas=np.ones(5, int))
