import numpy as np
import pytest

from remora.jobs.reproduce.authors_network import MAX_POWER_W, AuthorsNetwork


def step(serving, power_w, episodes=2000):
    network = AuthorsNetwork.published(episodes, np.random.default_rng(0))
    return network.step(np.tile(serving, (episodes, 1)), np.full((episodes, 5), power_w / MAX_POWER_W))


def test_the_papers_association_at_5_mw_scores_as_in_the_authors_formulas():
    result = step([1, 2, 1, 1, 2], 0.005)
    assert result.efficiency.mean() == pytest.approx(55.8, abs=0.1)
    assert result.floors_hold.all() and result.backhaul_holds.all()


def test_ues_of_one_cell_interfere_only_when_they_outnumber_its_subchannels():
    free = step([0, 0, 0, 0, 0], 0.001).interference_w == 0
    assert (free.sum(axis=1) == 1).all()
    assert free.mean(axis=0) == pytest.approx(0.2, abs=0.03)


def test_a_cell_over_its_backhaul_is_scaled_down_and_ends_the_episode():
    network = AuthorsNetwork.published(500, np.random.default_rng(0))
    rate, _, ended = network.respond(np.tile([1, 1, 1, 1, 2], (500, 1)), np.full((500, 5), 0.2))
    assert ended.any()
    assert rate[ended, :4].sum(axis=1) == pytest.approx(network.backhaul_bits_per_hz[0, 1])


def test_unseen_layouts_fill_the_disc_evenly():
    radius_m = np.linalg.norm(AuthorsNetwork.unseen(2000, np.random.default_rng(0)).ues_m, axis=-1)
    assert radius_m.max() <= 500
    assert (radius_m < 250).mean() == pytest.approx(0.25, abs=0.02)
