import json
from functools import partial

import numpy as np
import pytest
from typer.testing import CliRunner

from remora.cli.main import build_app
from remora.jobs.parallel import parallel_map
from remora.jobs.reproduce import builders, pdqn, rem_dqn
from remora.jobs.reproduce.pdqn_methods import DQN, NEAREST, PDQN, RANDOM_LEVELS
from remora.jobs.reproduce.weights import obtain
from remora.jobs.sweep import Sweep
from remora.models import catalog
from remora.models.model import Training
from remora.models.papers.q_learning import Settings


def reproduce(paper, folder):
    result = CliRunner().invoke(build_app(), ["reproduce", paper, "--out", str(folder), "--json"])
    assert result.exit_code == 0, result.exception
    summary = json.loads(result.stdout)
    assert summary == json.loads((folder / "results.json").read_text())
    return {(row["quantity"], row["method"]): row for table in summary["tables"] for row in table["rows"]}


def test_the_shipped_pdqn_beats_the_published_one_and_the_baselines_land_on_the_papers(tmp_path, monkeypatch):
    monkeypatch.setattr(pdqn, "reproduce", partial(pdqn.reproduce, episodes=100))
    monkeypatch.setattr(pdqn, "STEPS", 10)
    rows = reproduce("pdqn", tmp_path)
    efficiency = {method: row for (quantity, method), row in rows.items() if quantity == pdqn.TABLE_5["efficiency"]}
    assert efficiency[PDQN]["ours"] >= efficiency[PDQN]["published"] == pytest.approx(46.04, abs=0.01)
    assert efficiency[RANDOM_LEVELS]["ours"] == pytest.approx(efficiency[DQN]["published"], abs=1.5)
    assert efficiency[DQN]["ours"] > efficiency[RANDOM_LEVELS]["ours"] + 10
    assert rows[pdqn.TABLE_5["z_score"], NEAREST]["ours"] == pytest.approx(2.6, abs=0.25)
    assert rows[pdqn.TABLE_6["qos_percent"], NEAREST]["ours"] == pytest.approx(45, abs=4)
    written = {"table-5.md", "table-6.md", "results.json", *(f"figure-{number}.png" for number in (3, 4, 5, 6))}
    assert {file.name for file in tmp_path.iterdir()} == written


def test_the_shipped_rem_dqn_knows_its_training_drops_on_todays_simulator(tmp_path, monkeypatch):
    monkeypatch.setattr(rem_dqn, "reproduce", partial(rem_dqn.reproduce, drops=3))
    monkeypatch.setattr(rem_dqn, "parallel_map", partial(parallel_map, jobs=1))
    rows = reproduce("rem-dqn", tmp_path)
    assert rows[rem_dqn.OF_THROUGHPUT, "DQN"]["ours"] > 95
    assert rows[rem_dqn.EDGE_GAIN, "DQN"]["published"] == 20.6
    assert rows[rem_dqn.CUT_OFF, "DQN, guarded"]["held_out"] == 0
    assert {file.stem for file in tmp_path.glob("*.png")} == {f"figure-{number}" for number in (2, 3, 4, 5)}


@pytest.mark.parametrize("name", ["pdqn-paper-unlimited", "dqn-paper", "rem-dqn-paper"])
def test_retraining_repeats_under_a_seed_and_leaves_the_shipped_weights(name, tmp_path, monkeypatch):
    monkeypatch.setattr(builders, "Settings", partial(Settings, updates=4, batch=4, replay=16))
    monkeypatch.setattr(builders, "CURVE_POINTS", 2)
    monkeypatch.setattr(builders, "Sweep", partial(Sweep, drops=1, draws=1))
    monkeypatch.setattr(builders.rem_dqn, "STEPS", 1500)
    shipped, shares = catalog.shipped_bytes(name), []
    first, again = (obtain([name], Training(progress=shares.append), tmp_path)[0][name].version for _ in range(2))
    assert first == again == catalog.version_of((tmp_path / f"{name}.safetensors").read_bytes())
    assert catalog.shipped_bytes(name) == shipped
    assert np.max(shares) == pytest.approx(1)
