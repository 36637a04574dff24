import numpy as np
import pytest
from numba import njit

from remora.models import simd
from remora.models.muting.edge import edges_bps
from remora.models.sorting import sort_rows


@njit
def each(values, results):
    for place, value in enumerate(values):
        results[0, place], results[1, place], results[2, place] = simd.log(value), simd.log1p(value), simd.exp(value)


def all_three(values):
    results = np.empty((3, len(values)), np.float32)
    each(np.float32(values), results)
    return results


def test_the_simd_logarithms_and_exponential_match_numpys():
    positive, exponents = np.float32(np.geomspace(1e-37, 1e37, 20_001)), np.float32(np.linspace(-86, 87, 20_001))
    np.testing.assert_allclose(all_three(positive)[0], np.log(positive, dtype=float), rtol=3e-7, atol=2e-7)
    np.testing.assert_allclose(all_three(positive)[1], np.log1p(positive, dtype=float), rtol=1e-5)
    np.testing.assert_allclose(all_three(exponents)[2], np.exp(exponents, dtype=float), rtol=4e-7)
    assert np.isnan(all_three([np.nan, np.inf])).all()


def test_rows_sort_as_numpy_sorts_them():
    rng, sort = np.random.default_rng(0), njit(lambda keys, order: sort_rows(keys, order))
    for count in (0, 1, 2, 9, 10, 100, 2000):
        keys, order = rng.choice([-np.inf, 0, 1, 2, np.inf, np.nan], (count, 3)), np.zeros(count, np.int64)
        sort(keys, order)
        assert order.tolist() == np.lexsort(keys.T[::-1]).tolist()


@pytest.mark.parametrize("count", [1, 2, 10, 11, 12, 50, 400])
def test_the_sure_edge_is_numpys_10th_percentile_of_the_assigned_ues(count):
    rng = np.random.default_rng(count)
    rate_bps, serving = rng.integers(0, 300, (4, count + 3)) * 1e4, np.zeros((4, count + 3), np.int64)
    serving[:, :3] = -1
    assert edges_bps(rate_bps, serving) == pytest.approx(np.percentile(rate_bps[:, 3:], 10, axis=1))
