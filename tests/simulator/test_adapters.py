"""Short closed loops on the two outside emulators and the documented example, against a real controller."""

import json
import re
import runpy
import socket
import sys
from functools import partial
from itertools import islice
from pathlib import Path

import CRRM
import numpy as np
import pytest
from typer.testing import CliRunner

from remora.cli.main import build_app
from remora.client import Client
from remora.contract import Answer, Change
from remora.errors import RemoraError
from remora.reading import read_report
from remora.rem_store.rem import Rem
from remora.simulator.adapters import aimm, crrm
from remora.simulator.adapters.loop import control
from support.forked import ForkedController

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def controller(tmp_path_factory):
    with ForkedController(f"sqlite:///{tmp_path_factory.mktemp('rem') / 'rem.db'}") as controller:
        yield controller


@pytest.fixture
def client(controller):
    with Client(controller.url) as client:
        yield client


def logged(controller, network):
    with Rem.open(controller.db_url) as rem:
        return list(rem.log.stream(network, "muting"))


@pytest.mark.parametrize("emulator", ["crrm", "aimm"])
def test_a_closed_loop_mutes_cells_and_logs_every_reward(controller, emulator):
    result = CliRunner().invoke(build_app(), ["drive", emulator, "--url", controller.url, "--steps", "30", "--json"])
    summary, rows = json.loads(result.stdout), logged(controller, emulator)
    assert [row.source for row in rows] == ["model"] * 30
    assert any(row.muted_cells for row in rows) and not any(row.action.muted[0] for row in rows)
    assert all(row.outcome.propensity == 1 for row in rows)  # The emulator did just what it was told.
    assert summary["edge_throughput_bps"] == pytest.approx(np.mean([row.reward for row in rows]))
    assert summary["gain"] > 0


def test_a_crrm_report_gives_the_sinr_that_crrm_itself_computes_with_a_sector_muted():
    parameters = CRRM.Parameters(n_cell_locations=3, n_sectors=3, n_subbands=2, n_ues=10, smart_update=False)
    ran = crrm.CrrmRan(CRRM.Simulator(parameters), macros=[0])
    ran.mute(np.arange(9) == 4)
    report = read_report(ran.request())
    assert report.cells.is_macro.tolist() == [True] * 3 + [False] * 6
    assert not report.heard[:, 4].any()
    snr = 10 ** ((report.cells.max_power_dbm - report.path_loss_db - report.noise_dbm) / 10)
    assert snr.max(axis=1) / (1 + snr.sum(axis=1) - snr.max(axis=1)) == pytest.approx(ran.simulator.sinr.data[:, 0])


def test_a_crrm_simulator_that_would_miss_a_mute_is_refused():
    with pytest.raises(RemoraError, match="smart_update=False"):
        crrm.CrrmRan(CRRM.Simulator(CRRM.Parameters()))


def test_the_ric_runs_in_aimms_own_event_loop_and_reports_no_muted_cell(controller, client):
    aimm.example_network(0)  # Uses up the first numbers of AIMM's cells and UEs.
    sim = aimm.example_network(1)
    ric = aimm.RemoraRic(sim, client, "aimm-loop", macros=sim.cells[:1])
    ric.apply(Answer.model_construct(changes=[Change(action="mute", cell="cell-2")]))
    sim.add_ric(ric)
    sim.run(until=4)
    first, _, _, last = logged(controller, "aimm-loop")
    assert read_report(first.request).heard.any(axis=0).tolist() == [True, True, False, True, True, True]
    assert not first.action.muted[2]  # Nothing is known of it yet, so it is woken.
    assert [not cell.subband_mask.any() for cell in sim.cells] == last.action.muted.tolist()
    assert [sim.cells.index(ue.serving_cell) for ue in sim.UEs] == last.action.serving.tolist()
    true_db = [ue.pathloss(sim.cells[0].xyz, ue.xyz) for ue in sim.UEs]
    assert last.report.path_loss_db[:, 0] == pytest.approx(true_db)


def test_an_emulator_keeps_its_action_while_the_controller_is_away():
    [ran] = islice(crrm.snapshots(0), 1)
    ran.mute(np.arange(6) == 2)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        with Client(f"http://127.0.0.1:{unanswered.getsockname()[1]}", patience_s=0) as client:
            assert control(ran, client, "away") is None
    assert ran.simulator.get_power_matrix()[:, 0].astype(bool).tolist() == [True, True, False, True, True, True]


def test_the_example_on_the_own_ran_page_runs(controller, monkeypatch):
    example = ROOT / "examples" / "own_ran.py"
    assert example.read_text() in (ROOT / "docs" / "own-ran.md").read_text()
    monkeypatch.setattr(sys, "argv", [str(example), controller.url])
    runpy.run_path(str(example))
    rows = logged(controller, "toy")
    assert len(rows) == 20 and all(row.source == "model" and row.reward > 0 for row in rows)


def test_the_documented_snippets_for_both_emulators_run(controller, monkeypatch):
    monkeypatch.setattr("remora.client.Client", partial(Client, controller.url))
    for snippet in re.findall(r"```python\n(import .*?)```", (ROOT / "docs" / "own-ran.md").read_text(), re.DOTALL):
        exec(snippet, {})
    for network in ("my-crrm", "my-aimm"):
        assert [row.reward > 0 for row in logged(controller, network)] == [True] * 10
