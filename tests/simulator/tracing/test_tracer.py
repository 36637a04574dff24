import numpy as np
import pytest

from remora.simulator.tracing.site import Site

rt = pytest.importorskip("sionna.rt")

from remora.simulator.tracing import tracer  # noqa: E402
from remora.simulator.tracing.scene import build_scene  # noqa: E402

LIGHT_M_PER_S = 299_792_458.0
STREET = Site(
    frequency_hz=3.5e9,
    rays=20_000,
    max_depth=2,
    paths=32,
    points={"x_m": (0, 60), "y_m": (0, 60), "spacing_m": 10},
    cells=[{"id": "a", "x_m": 4, "y_m": 27, "height_m": 8}],
    buildings=[{"x_m": (10, 40), "y_m": y_m, "height_m": 20} for y_m in [(0, 20), (30, 50)]],
)


@pytest.fixture(scope="module")
def table():
    return tracer.trace(STREET)


def test_a_line_of_sight_has_the_loss_angles_and_phase_of_free_space(table):
    point = table.point_position_m.tolist().index([35, 25, 1.5])
    east, north, up = way_m = table.point_position_m[point] - table.cell_position_m[0]
    waves = np.linalg.norm(way_m) * STREET.frequency_hz / LIGHT_M_PER_S
    direct = point, 0, 0
    assert table.gain[direct] == pytest.approx((4 * np.pi * waves) ** -2, rel=1e-3)
    assert table.delay_s[direct] == 0
    assert table.azimuth_rad[direct] == pytest.approx(np.arctan2(north, east), abs=1e-4)
    assert table.elevation_rad[direct] == pytest.approx(np.arctan2(up, np.hypot(east, north)), abs=1e-4)
    assert np.exp(1j * table.phase_rad[direct]) == pytest.approx(np.exp(-2j * np.pi * waves), abs=0.01)


def test_shared_chains_give_the_paths_of_sionnas_own_solver(table):
    scene = build_scene(STREET)
    scene.add(rt.Transmitter("a", STREET.cell_position_m[0].tolist()))
    scene.add([rt.Receiver(f"r{i}", point.tolist()) for i, point in enumerate(STREET.point_position_m)])
    paths = rt.PathSolver(deterministic=True)(scene, 2, samples_per_src=20_000, refraction=False, diffraction=True)
    gain = (np.array(paths.a[0]) ** 2 + np.array(paths.a[1]) ** 2)[:, 0, 0, 0]
    # Sionna weakens a diffracted path that leaves a slot unused, so those are left out.
    first, second = np.array(paths.interactions)[:, :, 0]
    compared = (gain > 0) & ~((first == rt.InteractionType.DIFFRACTION) & (second == rt.InteractionType.NONE))
    strongest = np.where(compared, gain, 0).max(axis=1)
    assert np.count_nonzero(strongest < 1e-10) >= 3, "some points must be in deep shadow"
    for point in np.flatnonzero(strongest):
        assert np.isclose(table.gain[point, 0], strongest[point], rtol=0.01, atol=0).any()


def test_a_path_diffracted_once_is_as_strong_as_with_a_depth_of_one(table):
    shallow = tracer.trace(STREET.model_copy(update={"max_depth": 1}))
    strongest = shallow.gain[:, 0, 0]
    assert np.count_nonzero((strongest > 0) & (strongest < 1e-10)) >= 3
    for point in np.flatnonzero(strongest):
        assert np.isclose(table.gain[point, 0], strongest[point], rtol=0.01, atol=0).any()


def test_probes_and_fewer_paths_leave_the_loss_nearly_as_it_is(table, monkeypatch):
    monkeypatch.setattr(tracer, "PROBES", 20)
    monkeypatch.setattr(tracer, "PAIRS_A_BATCH", 2000)
    pruned = tracer.trace(STREET.model_copy(update={"paths": 2}))
    np.testing.assert_allclose(pruned.path_loss_db, table.path_loss_db, atol=0.5)
