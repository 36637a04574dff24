import numpy as np
import pytest
import torch

from remora.action import Experience, Measurement, Outcome
from remora.coverage import attach
from remora.errors import RemoraError
from remora.jobs import pretrain_muting
from remora.models import catalog
from remora.models.decide import decide
from remora.models.model import Training
from remora.models.muting import learner
from remora.models.muting.edge import log_edges
from remora.models.muting.examples import gather
from remora.models.muting.features import describe
from remora.models.muting.network import predict, weights
from remora.models.muting.rem_dqn import RemDqn
from remora.models.muting.scene import Scene
from remora.models.muting.seen import CAUTION, Seen
from remora.models.parameters import load
from remora.simulator.scenario import load_scenario
from support.muting_networks import MACRO, network, pico, random_report

CELLS = [MACRO, pico("a"), pico("b")]


def drop(rng):
    return network(CELLS, [{"macro": rng.uniform(95, 110), "a": rng.uniform(75, 105), "b": 100.0} for _ in range(20)])


def other_ran_bps(report, action):
    """Its macro shares a narrow link evenly, whatever the signal; its small cells give everyone the same."""
    return np.where(action.serving == 0, 2e6 / max(1, np.count_nonzero(action.serving == 0)), 4e6)


def logged(count, seed=0, measure=other_ran_bps):
    rng = np.random.default_rng(seed)
    for _ in range(count):
        report = drop(rng)
        action = attach(report, np.append(False, rng.random(2) < 0.5))
        throughput_bps = np.where(rng.random(20) < 0.1, np.nan, measure(report, action))
        yield Experience(report, [Outcome(action, Measurement(throughput_bps, action.assigned), None)])


def error(model, experiences):
    errors = [
        np.log(model.predict(each.report, outcome.action) / outcome.measurement.throughput_bps)
        for each in experiences
        for outcome in each.outcomes
    ]
    return np.sqrt(np.nanmean(np.concatenate(errors) ** 2))


def test_refitting_learns_another_ran_from_single_decisions_and_leaves_its_parent_alone():
    parent = catalog.shipped("rem-dqn")
    before = catalog.to_bytes(parent, "parent")
    child = parent.refit(lambda: logged(300), Training())
    assert error(child, logged(30, seed=1)) < error(parent, logged(30, seed=1)) / 3
    assert catalog.to_bytes(parent, "parent") == before


def test_refitting_repeats_under_a_seed_and_survives_saving():
    parent = catalog.shipped("rem-dqn")
    first, again, other = (parent.refit(lambda: logged(5), Training(seed)) for seed in (1, 1, 2))
    weights = catalog.to_bytes(first, "child")
    assert weights == catalog.to_bytes(again, "child") != catalog.to_bytes(other, "child")
    assert error(catalog.from_bytes(weights), logged(3)) == error(first, logged(3))


def test_refitting_stays_finite_on_extreme_networks_and_measurements():
    def read():
        for seed in range(40):
            report, rng = random_report(seed), np.random.default_rng(seed)
            throughput_bps, outcomes = rng.choice([0, 1e-9, 1e6, 1e15, np.nan], len(report.ues)), []
            for chance in 0, 0.3, 0.6:
                action = attach(report, rng.random(len(report.cells)) < chance)
                outcomes.append(Outcome(action, Measurement(throughput_bps, rng.random(len(report.ues)) < 0.9), None))
            yield Experience(report, outcomes)

    child = catalog.shipped("rem-dqn").refit(read, Training())
    assert all(np.isfinite(tensor).all() for tensor in child.state()[0].values())


def test_refitting_on_nothing_measured_says_so():
    with pytest.raises(RemoraError, match="no decision has a measured throughput"):
        catalog.shipped("rem-dqn").refit(lambda: logged(5, measure=lambda *_: np.nan), Training())


def test_a_long_log_is_sampled_evenly_into_a_fixed_number_of_rows():
    numbers = iter(range(1, 301))
    examples = gather(logged(300, measure=lambda *_: 20e6 * next(numbers)), 1500, np.random.default_rng(0))
    assert 900 < sum(made.measured.size for made in examples) <= 1500
    assert 110 < np.mean([np.exp(np.nanmax(made.measured)) for made in examples]) < 190


def test_the_compiled_network_serves_what_torch_trains():
    model = catalog.shipped("rem-dqn")
    trained = weights({name: torch.tensor(tensor) for name, tensor in model.tensors.items()})
    for experience in logged(5):
        report, action = experience.report, experience.outcomes[0].action
        features, rival = describe(Scene.of(report), action.muted[None], action.serving[None])
        rows = torch.tensor(np.log(features[0])), torch.tensor(action.serving), torch.tensor(rival[0])
        centre, spread, blur = (each.numpy() for each in predict(trained, *rows, len(CELLS)))
        served = Seen(report, weights(model.tensors), ()).forecast(action.muted[None], action.serving[None])
        assert served.rate_bps[0] == pytest.approx(20e6 * np.exp(centre), rel=1e-4)
        assert served.low_bps[0] == pytest.approx(20e6 * np.exp(centre - spread - CAUTION), rel=1e-4)
        assert served.edge_bps == pytest.approx(20e6 * np.exp(log_edges(centre, blur, np.array([0, 20]))), rel=1e-3)


def test_a_network_that_gives_nan_leads_to_the_fallback():
    broken = catalog.shipped("rem-dqn").tensors | {"out.bias": np.full(3, np.nan)}
    decision = decide(drop(np.random.default_rng(0)), RemDqn(broken))
    assert decision.source == "fallback" and "NaN" in decision.warnings[0] and not decision.action.muted.any()


def test_a_small_build_from_nothing_predicts_better_than_the_estimate_that_it_starts_from():
    trained, manifest = pretrain_muting.build(Training(), 12, learner.Settings(steps=60, learning_rate=4e-3))
    untrained, _ = pretrain_muting.build(Training(), 2, learner.Settings(steps=0, learning_rate=0))
    seen = [experience for number in range(12) for experience in pretrain_muting.experiences(0, number)[:1]]
    rng = np.random.default_rng(0)
    (batch,) = learner.sample(gather(seen, 10**6, rng), rng)[:1]
    losses, module = [], learner.UeNetwork(trained.width)
    for model in (trained, untrained):
        load(module, model.tensors)
        losses.append(learner.loss(module, batch, pretrain_muting.SETTINGS))
    after, before = losses
    assert after < 0.9 * before and manifest["drops"] == 12


def test_the_shipped_model_raises_the_edge_on_held_out_madrid_drops():
    model, rewards = catalog.shipped("rem-dqn"), []
    for seed in range(25):
        each = load_scenario("madrid").drop(seed)
        actions = each.all_on(), model.propose(each.report)
        rewards.append([each.reward(each.measure(action, draws=4)) for action in actions])
    all_on, muted = np.mean(rewards, axis=0)
    assert muted > 1.03 * all_on
