import numpy as np
import pytest
from sklearn.cluster import KMeans

from remora.kmeans import kmeans_state
from remora.reading import read_report


def state(cells_m, ues_m):
    def placed(positions_m, **fields):
        return [{"id": i, "x_m": x, "y_m": y} | fields for i, (x, y) in enumerate(positions_m)]

    cells, ues = placed(cells_m, max_power_dbm=30), placed(ues_m)
    return kmeans_state(read_report({"task": "muting", "radio": {"bandwidth_hz": 1e7}, "cells": cells, "ues": ues}))


@pytest.mark.parametrize("seed", range(3))
def test_it_agrees_with_scikit_learn_where_no_cluster_is_empty(seed):
    ues_m = np.random.default_rng(seed).uniform(0, 500, (200, 2))
    cells_m = np.array([[100.0, 100], [400, 100], [250, 250], [100, 400], [400, 400]])
    reference = KMeans(5, init=cells_m, n_init=1, tol=0).fit(ues_m)
    ours = state(cells_m, ues_m)
    np.testing.assert_allclose(ours.centres_m, reference.cluster_centers_)
    assert ours.counts.tolist() == np.bincount(reference.labels_).tolist()


def test_an_empty_cluster_stays_at_its_cell():
    ours = state([(0, 0), (100, 0), (900, 900)], [(90, 10), (None, None)])
    assert (ours.centres_m.tolist(), ours.counts.tolist()) == ([[0, 0], [90, 10], [900, 900]], [0, 1, 0])


def test_with_no_ues_every_cluster_is_empty():
    assert state([(3, 4)], []).counts.tolist() == [0]


def test_there_is_no_state_without_positions():
    assert state([(0, 0)], [(None, None)]) is None
    assert state([(0, 0), (None, None)], [(1, 1)]) is None
