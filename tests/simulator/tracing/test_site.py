import numpy as np
import pytest

from remora.errors import RemoraError
from remora.simulator.path_table import SITES, load_path_table
from remora.simulator.tracing.site import load_site

SITE = """
frequency_hz = 3.5e9
cells = [{ id = "a", x_m = 5, y_m = 5, height_m = 6 }]
buildings = [{ x_m = [10, 20], y_m = [0, 30], height_m = 12 }]
[points]
x_m = [0, 30]
y_m = [0, 30]
spacing_m = 10
"""


def test_points_are_the_outdoor_centres_of_the_grid(tmp_path):
    (tmp_path / "site.toml").write_text(SITE, encoding="utf-8-sig")
    points = load_site(tmp_path / "site.toml").point_position_m
    assert points.tolist() == [[x, y, 1.5] for x in (5, 25) for y in (5, 15, 25)]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("x_m = 5,", "x_m = 15,", "cell 'a' is inside a building"),
        ("[10, 20]", "[20, 10]", "buildings.0.x_m.*lower bound first"),
        ("[10, 20]", "[0, 4], colour = 1", "buildings.0.colour"),
        ("3.5e9", "3.5", "frequency_hz"),
        ("x_m = [0, 30]", "x_m = [10, 20]", "no point of the grid is outdoors"),
        ("30]\ny_m = [0, 30]\nspacing_m = 10", "9000]\ny_m = [0, 9000]\nspacing_m = 0.1", "raise points.spacing_m"),
        ("[points]", "[points", "not TOML"),
    ],
)
def test_a_faulty_site_is_refused_with_its_cause(tmp_path, old, new, message):
    (tmp_path / "site.toml").write_text(SITE.replace(old, new))
    with pytest.raises(RemoraError, match=message):
        load_site(tmp_path / "site.toml")


@pytest.mark.parametrize("name", ["madrid", "oldtown", "midtown"])
def test_a_bundled_table_is_small_and_was_traced_from_its_site_file(name):
    site, table = load_site(name), load_path_table(name)
    assert (SITES / f"{name}.npz").stat().st_size <= 3e6
    np.testing.assert_array_equal(table.point_position_m, site.point_position_m)
    np.testing.assert_array_equal(table.cell_position_m, site.cell_position_m)
    np.testing.assert_array_equal(table.buildings_m, site.buildings_m)
    assert np.isfinite(table.path_loss_db).any(axis=1).all()
