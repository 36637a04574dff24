import numpy as np
import pytest

from remora.rem_store import spots
from remora.rem_store.spots import Spots

NOWHERE = np.array([np.nan, np.nan])


def heard(position_m, loss_db, azimuth_deg=np.nan):
    rows = np.zeros((len(position_m), spots.COLUMNS))
    rows[:, :2], rows[:, spots.HEARD], rows[:, spots.LOSS_DB] = position_m, 1, loss_db
    rows[:, spots.AZIMUTH_DEG] = azimuth_deg
    return rows


def test_a_spot_holds_the_mean_and_variance_of_its_reports():
    loss_db, mapped = np.array([80, 83, 91, 85.5]), Spots()
    mapped.add(heard(np.full((4, 2), -0.5), loss_db))

    (spot,) = mapped.rows()

    assert (spot[spots.LOSS_DB], spot[spots.VARIANCE_DB2]) == pytest.approx((loss_db.mean(), loss_db.var()))


@pytest.mark.parametrize("offset_m", [0, -9e7])
def test_the_index_finds_the_same_nearest_spot_as_a_full_search(offset_m):
    rng, mapped = np.random.default_rng(0), Spots()
    mapped.add(heard(rng.normal(offset_m, 100, (3000, 2)), 90, azimuth_deg=np.arange(3000)))
    asked_m, rows = rng.normal(offset_m, 200, (300, 2)), mapped.rows()
    distance_m = np.linalg.norm(asked_m[:, None] - rows[:, :2], axis=2)
    in_reach = distance_m.min(axis=1) < spots.REACH_M[0]

    found = mapped.estimate(asked_m, NOWHERE)[2]

    np.testing.assert_array_equal(found, np.where(in_reach, rows[distance_m.argmin(axis=1), spots.AZIMUTH_DEG], np.nan))
    assert 50 < in_reach.sum() < 250


def test_estimates_follow_a_distance_law_and_the_doubt_covers_their_errors():
    def true_db(position_m):
        return 40 + 35 * np.log10(np.hypot(*position_m.T) + 10) + 5 * np.sin(position_m / 15).sum(axis=1)

    rng, mapped = np.random.default_rng(1), Spots()
    seen_m, asked_m = rng.uniform(-200, 200, (2000, 2)), rng.uniform(-190, 190, (500, 2))
    mapped.add(heard(seen_m + rng.normal(0, 2, seen_m.shape), true_db(seen_m)))

    loss_db, doubt_db, *_ = mapped.estimate(asked_m, np.zeros(2))

    assert np.abs(loss_db - true_db(asked_m)).mean() < 1.5
    assert (loss_db + doubt_db >= true_db(asked_m)).mean() > 0.99


def test_a_layer_that_outgrows_its_room_gets_coarser_and_loses_no_area(monkeypatch):
    monkeypatch.setattr(spots, "MAX_SPOTS", 256)
    position_m, mapped = np.random.default_rng(2).uniform(0, 2000, (5000, 2)), Spots()
    mapped.add(heard(position_m, 100))

    assert len(mapped.rows()) <= 256 and mapped.links() == 5000
    assert (mapped.estimate(position_m, NOWHERE)[0] == 100).all()
