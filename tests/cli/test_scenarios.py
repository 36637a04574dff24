import json

import pytest
from typer.testing import CliRunner

from remora.cli.main import build_app
from remora.errors import RemoraError


def remora(*arguments):
    return CliRunner().invoke(build_app(), list(map(str, arguments)), catch_exceptions=False).stdout


def test_a_listed_scenario_can_be_copied_changed_and_checked_and_the_copy_is_never_overwritten(tmp_path):
    listed = {row["name"]: row for row in json.loads(remora("scenarios", "list", "--json"))}
    assert (listed["dense"]["cells"], listed["dense"]["ues"]) == (21, 300)
    file = tmp_path / "lab.toml"
    remora("scenarios", "copy", "dense", file)
    file.write_text(file.read_text().replace("count = 300", "count = 7"))
    with pytest.raises(RemoraError, match="already there"):
        remora("scenarios", "copy", "dense", file)
    shown = json.loads(remora("scenarios", "show", file))
    assert (shown["name"], shown["ues"]["count"], shown["scheduler"]["subbands"]) == ("lab", 7, 8)
