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
    numbered = heard(rng.normal(offset_m, 100, (3000, 2)), 90, azimuth_deg=0)
    numbered[:, spots.ELEVATION_DEG] = np.arange(3000)  # With all azimuths alike, the nearest spot gives the angles.
    mapped.add(numbered)
    asked_m, rows = rng.normal(offset_m, 200, (300, 2)), mapped.rows()
    distance_m = np.linalg.norm(asked_m[:, None] - rows[:, :2], axis=2)
    in_reach = distance_m.min(axis=1) < spots.REACH_M[0]

    found = mapped.estimate(asked_m, NOWHERE)[3]

    np.testing.assert_array_equal(
        found, np.where(in_reach, rows[distance_m.argmin(axis=1), spots.ELEVATION_DEG], np.nan)
    )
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


def test_a_layer_that_outgrows_its_room_gets_coarser_and_loses_no_area():
    position_m, mapped = np.random.default_rng(2).uniform(0, 2000, (5000, 2)), Spots(256)
    mapped.add(heard(position_m, 100))

    assert len(mapped.rows()) <= 256 and mapped.links() == 5000
    assert (mapped.estimate(position_m, NOWHERE)[0] == 100).all()


def test_one_stray_angle_is_outvoted_and_none_is_averaged():
    mapped = Spots()
    mapped.add(heard([(1, 0), (-2.5, 0), (0, 2.5), (0, -2.5)], 90, azimuth_deg=[20, 178, -179, -177]))

    assert mapped.estimate(np.zeros((1, 2)), NOWHERE)[2, 0] == -179


def test_places_where_a_cell_is_not_heard_make_room_before_its_links_blur():
    rng, mapped = np.random.default_rng(3), Spots(1024)
    links, deaf = (
        heard(np.arange(200).reshape(-1, 2) * 3.0, np.arange(100.0)),
        heard(rng.uniform(-900, -5, (9000, 2)), 0),
    )
    deaf[:, spots.HEARD], deaf[:, spots.MISSED] = 0, 1
    mapped.add(np.concatenate((links, deaf)))

    np.testing.assert_array_equal(mapped.rows()[:100], links)
    assert np.isinf(mapped.estimate(deaf[:500, :2].copy(), np.array([500.0, 500]))[0]).mean() > 0.99


@pytest.mark.parametrize(("mapped_deg", "expected_deg"), [(0, (36.9, -38.7)), (40, (40, -45))])
def test_a_direct_ray_turns_with_the_ue_and_a_reflected_one_stays(mapped_deg, expected_deg):
    mapped, row = Spots(), heard([(120, 50)], 90, mapped_deg)
    row[:, spots.ELEVATION_DEG] = -45
    mapped.add(row)

    assert tuple(mapped.estimate(np.array([[120.0, 65]]), np.array([100.0, 50]))[2:, 0]) == expected_deg
