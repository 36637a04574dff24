from dataclasses import replace

import numpy as np
import pytest
import torch

from remora.errors import RemoraError
from remora.models import catalog
from remora.models.association.promises import breaches
from remora.models.decide import decide
from remora.models.model import Training
from remora.models.papers.dqn import PaperDqn
from remora.models.papers.layers import seeded
from remora.models.papers.pdqn import PaperPdqn
from remora.models.papers.q_learning import Settings, learn
from remora.models.papers.rate_agent import associations
from remora.simulator.scenario import load_scenario

NAMES = ["pdqn-paper", "pdqn-paper-unlimited", "dqn-paper"]


class Planted:
    """The best action: UE 0 on cell 1 at a tenth of its power, and UE 1 on cell 0 at a thousandth."""

    def respond(self, serving, power_share):
        reward = (serving == [1, 0]).sum(axis=1) - 0.5 * np.abs(np.log10(power_share) - [-1, -3]).sum(axis=1)
        return np.ones(serving.shape), reward, np.zeros(len(serving), dtype=bool)


@pytest.mark.parametrize("kind", [PaperPdqn, PaperDqn])
def test_a_learner_finds_a_planted_association_and_powers(kind):
    with seeded(0):
        agent = kind([[100, 100], [100, 100]], None)
    learn(
        agent, Planted(), Settings(updates=400, batch=32, discount=0.5, critic_rate=3e-3, actor_rate=1e-3), Training()
    )
    (serving,), (share,) = catalog.from_bytes(catalog.to_bytes(agent, "planted")).act(np.ones((1, 2)))
    assert serving.tolist() == [1, 0]
    assert np.log10(share) == pytest.approx([-1, -3], abs=0.5)


def test_the_cluster_size_limit_leaves_210_of_243_associations():
    assert (len(associations(3, 5, 3)), len(associations(3, 5, None))) == (210, 243)


@pytest.mark.parametrize("name", NAMES)
def test_the_per_ue_cap_keeps_every_cell_within_its_power(name):
    agent = catalog.shipped(name)
    count = len(agent.associations)
    serving, share = agent.act(np.random.default_rng(0).uniform(0, 50, (count, 5)), np.eye(count, dtype=bool))
    assert max(np.bincount(cells, shares).max() for cells, shares in zip(serving, share, strict=True)) <= 1 + 1e-9


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("subchannels", ["fixed", "free"])
def test_a_served_answer_keeps_every_promise_in_any_order(name, subchannels):
    scenario, model = load_scenario("hetnet").changed(ues={"subchannels": subchannels}), catalog.shipped(name)
    for seed in range(8):
        report = scenario.drop(seed).report
        decision = decide(report, model)
        assert decision.source == "model"
        assert breaches(report, decision.action) == []
        shuffled = report.reordered(np.array([3, 0, 4, 1, 2]), np.array([2, 0, 1]))
        assert decide(shuffled, model).value == pytest.approx(decision.value)


def test_the_authors_layout_gets_the_learnt_association_however_it_is_listed():
    model, report = catalog.shipped("pdqn-paper"), load_scenario("hetnet").drop(0).report
    report = replace(report, path_loss_db=model.path_loss_db, ues=replace(report.ues, subchannel=np.full(5, -1)))
    ues, cells = np.array([4, 2, 0, 1, 3]), np.array([1, 2, 0])
    proposed = model.rank(report.reordered(ues, cells)).proposed
    assert cells[proposed.serving].tolist() == model.act(np.zeros((1, 5)))[0][0][ues].tolist()


def test_another_size_gets_the_fallback_and_the_reason():
    decision = decide(load_scenario("hetnet").changed(ues={"count": 4}).drop(0).report, catalog.shipped("pdqn-paper"))
    assert decision.source == "fallback"
    assert "only 3 cells and 5 UEs" in decision.warnings[-1]


def test_weights_that_give_nan_get_the_fallback():
    broken = PaperDqn.from_state(*catalog.shipped("dqn-paper").state())
    torch.nn.init.constant_(next(broken.networks.parameters()), np.nan)
    assert "NaN" in decide(load_scenario("hetnet").drop(0).report, broken).warnings[-1]


def test_refitting_from_a_log_is_refused_with_the_remedy():
    with pytest.raises(RemoraError, match="reproduce pdqn --retrain"):
        catalog.shipped("pdqn-paper").refit(list, Training())
