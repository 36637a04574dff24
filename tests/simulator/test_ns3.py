"""ns-3's LTE stack under a real controller, and the adapter's promises as ns-3 measures them."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.special import j0
from typer.testing import CliRunner

from remora.cli.main import build_app
from remora.errors import RemoraError
from remora.reading import read_report
from remora.rem_store.rem import Rem
from remora.simulator.adapters.ns3 import fading, hetnet
from remora.simulator.adapters.ns3.build import build
from remora.simulator.adapters.ns3.process import MUTED_DBM, Ns3Process
from remora.simulator.adapters.ns3.ran import Ns3Ran
from support.forked import ForkedController

pytestmark = pytest.mark.usefixtures("ns3_cache")

ROOT = Path(__file__).parents[2]
LAYOUT = hetnet.Layout.draw(np.random.default_rng(0))
PICOS = ~hetnet.IS_MACRO
PEAK_BPS = 17_568e3  # TS 36.213's largest transport block for the 24 blocks that ns-3 schedules, every millisecond.


@pytest.fixture(scope="module")
def controller(tmp_path_factory):
    with ForkedController(f"sqlite:///{tmp_path_factory.mktemp('rem') / 'rem.db'}") as controller:
        yield controller


@pytest.fixture
def ran():
    with hetnet.start(LAYOUT, 1, LAYOUT.strongest) as ns3:
        yield Ns3Ran(ns3, period_s=0.2)


def drive(controller, network, steps, *flags):
    arguments = ["drive", "ns3", "--url", controller.url, "--steps", str(steps), "--json", *flags]
    summary = json.loads(CliRunner().invoke(build_app(), arguments, catch_exceptions=False).stdout)
    with Rem.open(controller.db_url) as rem:
        return summary, list(rem.log.stream(network, "muting"))


def test_the_example_network_runs_on_from_step_to_step_and_does_as_it_is_told(controller):
    summary, rows = drive(controller, "ns3", 3)
    assert [row.source for row in rows] == ["model"] * 3
    assert all(row.outcome.propensity == 1 for row in rows)  # `applied` was the answer.
    assert all(row.outcome.measurement.connected.all() for row in rows)
    assert summary["edge_throughput_bps"] == pytest.approx(np.mean([row.reward for row in rows]))
    assert 0.5 < summary["edge_throughput_bps"] / summary["all_on_bps"] < 2
    _, before, after = rows
    assert after.report.cells.muted.tolist() == before.action.muted.tolist()
    assert after.report.ues.serving.tolist() == before.action.serving.tolist()
    walked_m = np.linalg.norm(after.report.ues.position_m - before.report.ues.position_m, axis=1)
    assert ((walked_m > 1) & (walked_m < 3)).all()


def test_the_documented_scenario_runs_under_the_controller(controller):
    example = ROOT / "examples" / "ns3_scenario.cc"
    [snippet] = re.findall(r"```cpp\n(.*?)```", (ROOT / "docs" / "ns3.md").read_text(), re.DOTALL)
    assert all(line.strip() in example.read_text() for line in snippet.splitlines() if line.strip() != "// ...")
    _, rows = drive(controller, "ns3-ns3_scenario", 2, "--scenario", str(example))
    assert [row.source for row in rows] == ["model"] * 2
    assert all(row.reward > 0 and row.outcome.propensity == 1 for row in rows)
    assert rows[0].report.cells.is_macro.tolist() == [True, False, False]


def test_more_ues_than_a_cell_admits_at_once_all_arrive_before_their_cells_are_muted(ran):
    assert np.count_nonzero(LAYOUT.strongest) > 12
    ran.change(PICOS, dict.fromkeys(range(hetnet.UES), 0))
    feedback, report = ran.feedback(), read_report(ran.request())
    assert feedback["applied"]["muted_cells"] == [f"cell-{cell}" for cell in range(1, 6)]
    assert [each["cell"] for each in feedback["applied"]["assignments"]] == ["cell-0"] * hetnet.UES
    throughput_bps = [ue["throughput_bps"] for ue in feedback["ues"]]
    assert min(throughput_bps) > 0 and 0.9 * PEAK_BPS < sum(throughput_bps) <= PEAK_BPS * 1.01
    assert (report.heard == hetnet.IS_MACRO).all()

    ran.change(np.zeros_like(PICOS), dict(enumerate(LAYOUT.strongest.tolist())))
    period = ran.measure()
    assert period.serving.tolist() == LAYOUT.strongest.tolist()
    assert period.throughput_bps.min() > 0 and period.throughput_bps.sum() > 2 * PEAK_BPS


@pytest.mark.parametrize("targets", [{}, dict.fromkeys(range(hetnet.UES), 0)], ids=["untold", "unconfirmed"])
def test_a_cell_that_still_has_a_ue_stays_on_and_the_feedback_says_so(ran, targets, monkeypatch):
    monkeypatch.setattr("remora.simulator.adapters.ns3.ran.HANDOVER_PATIENCE_S", 0)
    ran.change(PICOS, targets)
    feedback, empty = ran.feedback(), set(range(6)) - set(LAYOUT.strongest.tolist())
    assert empty and feedback["applied"]["muted_cells"] == [f"cell-{cell}" for cell in empty]
    assert all(ue["connected"] for ue in feedback["ues"])


def test_rsrp_gives_the_path_loss_less_what_averaging_fades_in_db_takes(ran):
    request = ran.request()
    assert "link" not in request["radio"]
    report = read_report(request)
    error_db = (report.path_loss_db - LAYOUT.loss_db)[report.heard]
    assert report.heard.mean() > 0.9
    assert 0 < error_db.mean() < 2.51  # The mean of Rayleigh fading in dB, were the band flat.
    assert 0.5 < error_db.std() < 3


def test_one_seed_gives_every_action_the_same_fading():
    def macro_rsrp_dbm(seed, serving, power_dbm):
        with hetnet.start(LAYOUT, seed, serving, power_dbm) as ns3:
            return ns3.run(0.21).rsrp_dbm[:, 0]

    all_on_dbm, alone = macro_rsrp_dbm(1, LAYOUT.strongest, hetnet.MAX_POWER_DBM), np.where(PICOS, MUTED_DBM, 43)
    assert macro_rsrp_dbm(1, 0 * LAYOUT.strongest, alone) == pytest.approx(all_on_dbm, abs=0.01)
    assert macro_rsrp_dbm(2, 0 * LAYOUT.strongest, alone) != pytest.approx(all_on_dbm, abs=1)


def test_the_fading_is_rayleigh_and_changes_as_clarke_says():
    gain = 10 ** (fading.epa_gain_db(np.random.default_rng(0)) / 10)
    assert np.mean(gain < 0.1) == pytest.approx(1 - np.exp(-0.1), abs=0.02)
    for lag in (10, 30, 65):
        expected = j0(2 * np.pi * fading.DOPPLER_HZ * lag * 1e-3) ** 2
        assert np.corrcoef(gain[:, lag:].ravel(), gain[:, :-lag].ravel())[0, 1] == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (["ns3", "--task", "association"], "cannot be pinned to a subchannel"),
        (["crrm", "--scenario", __file__], "--scenario is for ns3"),
    ],
)
def test_what_an_emulator_cannot_do_is_refused_with_the_reason(controller, flags, reason):
    with pytest.raises(RemoraError, match=reason):
        CliRunner().invoke(build_app(), ["drive", *flags, "--url", controller.url], catch_exceptions=False)


@pytest.mark.parametrize("has_compiler", [False, True])
def test_a_machine_without_ns3_is_told_what_to_install(has_compiler, tmp_path, monkeypatch):
    if has_compiler:  # g++ repeats the bare name of a library that it cannot find.
        (tmp_path / "g++").write_text("#!/bin/sh\necho libns3-lte.so\n")
        (tmp_path / "g++").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(RemoraError, match="apt-get install libns3-dev g"):
        build(ROOT / "examples" / "ns3_scenario.cc")


def test_a_program_is_built_again_only_when_its_source_or_a_header_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    source, header = tmp_path / "my scenario.cc", tmp_path / "status.h"
    source.write_text('#include "status.h"\nint main() { return STATUS; }\n')
    header.write_text("#define STATUS 3\n")
    program = build(source)
    assert program.is_relative_to(tmp_path / "remora") and program.stat().st_ino == build(source).stat().st_ino
    with Ns3Process(program) as ns3, pytest.raises(RemoraError, match="ended with status 3"):
        ns3.run(1)
    header.write_text("#define STATUS unknown\n")
    with pytest.raises(RemoraError, match=r"(?s)did not compile.*unknown"):
        build(source)


def test_a_program_that_never_hands_over_control_is_told_to():
    with Ns3Process(Path(shutil.which("true"))) as ns3, pytest.raises(RemoraError, match="must call remora::Run"):
        ns3.run(1)
