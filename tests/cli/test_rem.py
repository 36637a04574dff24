import json

import pytest
from typer.testing import CliRunner

from remora.cli.main import build_app
from remora.errors import RemoraError
from remora.rem_store.rem import Rem
from support.records import row

SETTINGS = ["--set", "reference_power_dbm=10", "--set", "max_power_dbm=40", "--set", "bandwidth_hz=1e7"]


@pytest.fixture
def remora(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("REMORA_DB", raising=False)
    (tmp_path / "log.csv").write_text(
        "time,ue,x,y,cell,rsrp\n0,a,5,5,[b]c1,-80\n2,a,9,5,[b]c1,-81\n3,a,9,5,[b]c1,0.0\n"
    )
    app = build_app()

    def run(*arguments):
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout) if "--json" in arguments else result.stdout

    return run


def test_a_log_goes_in_is_counted_and_comes_out(remora):
    printed = remora("rem", "import", "log.csv", *SETTINGS)

    assert "2 of 3 rows used" in printed and "sentinel" in printed and "[b]c1" in printed
    assert "adds nothing" in remora("rem", "import", "log.csv", *SETTINGS)
    assert remora("rem", "stats", "--json")["maps"][0]["links"] == 2
    assert "1 imported files" in remora("rem", "stats")
    assert remora("rem", "export", "map.csv", "--table", "map", "--json")["rows"] == 2
    assert remora("rem", "import", "map.csv", "--network", "copy", "--json")["files"][0]["links"] == 2
    assert remora("rem", "backup", "copy.db", "--json")["file"] == "copy.db"
    assert (
        remora("rem", "stats", "--db", "sqlite:///copy.db", "--json")["maps"]
        == remora("rem", "stats", "--json")["maps"]
    )


def test_replay_prints_a_table_json_or_requests_and_makes_no_database(remora, tmp_path):
    result = remora("replay", "log.csv", *SETTINGS, "--json")

    assert [each["assignments"] for each in result["decisions"]] == [[{"ue": "a", "cell": "[b]c1"}]] * 2
    assert result["skipped_rows"][0]["count"] == 1
    assert "1970-01-01T00:00:02.000Z" in remora("replay", "log.csv", *SETTINGS)
    assert json.loads(remora("replay", "log.csv", *SETTINGS, "--window", "5", "--requests"))["ues"][0]["x_m"] == 9
    assert not (tmp_path / "remora.db").exists()


def test_prune_says_what_would_go_and_drops_it_only_on_a_yes(remora):
    with Rem.open("sqlite:///remora.db") as rem:
        rem.log.write([row(created_at_s=0.0), row()])

    assert "1 decisions and 0 map layers would go" in remora("rem", "prune", "--older-than", "30d")
    assert not remora("rem", "prune", "--older-than", "2020-01-01", "--json")["dropped"]
    assert remora("rem", "stats", "--json")["decisions"] == 2
    assert "Dropped" in remora("rem", "prune", "--older-than", "30d", "--yes")
    assert remora("rem", "stats", "--json")["decisions"] == 1


@pytest.mark.parametrize(
    "command",
    ["rem stats", "rem export out.csv", "rem backup copy.db", "rem prune --older-than 1d --yes", "replay log.csv"],
)
def test_a_mistyped_path_is_an_error_and_no_new_database(remora, tmp_path, command):
    with pytest.raises(RemoraError, match=r"there is no REM at .*typo\.db"):
        remora(*command.split(), "--db", "sqlite:///typo.db")

    assert [path.name for path in tmp_path.iterdir()] == ["log.csv"]
