import numpy as np
import pytest

from remora.errors import RemoraError
from remora.simulator.path_table import PathTable, load_path_table, save_path_table


@pytest.fixture
def table():
    rng, shape = np.random.default_rng(0), (20, 2, 3)
    gain = 10 ** rng.uniform(-18, -5, shape) * (np.arange(20) > 0)[:, None, None]
    phase, azimuth = rng.uniform(-np.pi, np.pi, (2, *shape))
    positions = rng.random((2, 3)), rng.random((20, 3)), np.zeros((0, 5))
    return PathTable(3.5e9, ["a", "b"], *positions, gain, phase, rng.uniform(0, 2e-5, shape), azimuth, azimuth / 2)


def test_a_table_comes_back_to_half_a_step(table, tmp_path):
    save_path_table(table, tmp_path / "t.npz")
    back = load_path_table(tmp_path / "t.npz")
    assert back.cell_ids == ["a", "b"]
    assert np.isinf(back.path_loss_db[0]).all()
    np.testing.assert_allclose(back.gain, table.gain, rtol=0.012)
    for name, within in {"phase_rad": 0.05, "delay_s": 0.13e-9, "azimuth_rad": 0.002, "elevation_rad": 0.002}.items():
        np.testing.assert_allclose(getattr(back, name)[1:], getattr(table, name)[1:], rtol=0, atol=within)


@pytest.mark.parametrize("kept", [0, 3, 500])
def test_a_damaged_file_is_refused(table, tmp_path, kept):
    file = tmp_path / "t.npz"
    save_path_table(table, file)
    file.write_bytes(file.read_bytes()[:kept])
    with pytest.raises(RemoraError, match="not a path table"):
        load_path_table(file)


def test_a_table_from_a_newer_release_is_refused(tmp_path):
    np.savez(tmp_path / "t.npz", format_version=2)
    with pytest.raises(RemoraError, match="newer release"):
        load_path_table(tmp_path / "t.npz")


def test_an_unknown_site_gets_the_bundled_names():
    with pytest.raises(RemoraError, match="madrid, midtown, oldtown"):
        load_path_table("paris")
