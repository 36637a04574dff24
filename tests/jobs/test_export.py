import csv

import pytest
from pyarrow import parquet

from remora.errors import RemoraError
from remora.jobs.export import COLUMNS, export
from remora.reading import read_report
from remora.rem_store.rem import Rem
from support.records import feedback, request, row, ue

FORMULAS = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "a;=1"]


@pytest.fixture
def rem(tmp_path):
    with Rem.open(f"sqlite:///{tmp_path}/rem.db") as rem:
        odd = request([ue(id_, (-5, 0), macro=90) for id_ in FORMULAS], network="=odd")
        rem.log.write([told := row(), row(), row(odd)])
        rem.log.add_feedback(feedback(told, b=None, applied={"muted_cells": ["pico"]}))
        rem.map.complete("default", read_report(request()))
        rem.sync()
        yield rem


def exported(rem, path, table, network="default"):
    rows = export(rem, table, path, network, None)
    with path.open(newline="") as file:
        found = list(csv.DictReader(file)) if path.suffix == ".csv" else parquet.read_table(path).to_pylist()
    assert len(found) == rows
    return found


@pytest.mark.parametrize(("table", "rows"), [("decisions", 2), ("ues", 4), ("links", 8), ("map", 4)])
def test_both_formats_hold_the_same_table(rem, tmp_path, table, rows):
    typed, text = (exported(rem, tmp_path / f"out.{suffix}", table) for suffix in ("parquet", "csv"))

    assert len(typed) == rows and list(typed[0]) == list(COLUMNS[table])
    assert text == [{name: "" if value is None else str(value) for name, value in each.items()} for each in typed]


def test_the_applied_action_is_exported_and_a_missing_reward_stays_missing(rem, tmp_path):
    told, silent = exported(rem, tmp_path / "decisions.parquet", "decisions")
    ues = exported(rem, tmp_path / "ues.parquet", "ues")

    assert (told["reward"], told["muted_cells"], told["applied_muted_cells"]) == (1e6, "[]", '["pico"]')
    assert (silent["reward"], silent["applied_muted_cells"]) == (None, None)
    assert [(each["cell"], each["path_loss_db"], each["throughput_bps"], each["connected"]) for each in ues[:3]] == [
        ("macro", 110, 1e6, True),
        ("macro", 80, None, True),
        ("pico", 70, None, None),
    ]


def test_no_id_becomes_a_formula_in_csv_and_none_is_changed_in_parquet(rem, tmp_path):
    text, typed = (exported(rem, tmp_path / f"out.{suffix}", "ues", "=odd") for suffix in ("csv", "parquet"))

    assert [each["ue"] for each in text] == ["'=1+1", "'+1", "'-1", "'@SUM(A1)", "' =1", "a;=1"]
    assert (text[0]["network"], text[0]["x_m"]) == ("'=odd", "-5.0")
    assert '"a;=1"' in (tmp_path / "out.csv").read_text()
    assert [each["ue"] for each in typed] == FORMULAS


def test_a_failed_export_spoils_no_file(rem, tmp_path):
    (path := tmp_path / "out" / "kept.csv").parent.mkdir()
    path.write_text("precious")

    with pytest.raises(RemoraError, match="--overwrite"):
        export(rem, "decisions", path, None, None)
    with pytest.raises(RemoraError, match="no decisions of that network"):
        export(rem, "decisions", path, "mistyped", None, overwrite=True)

    assert [(each.name, each.read_text()) for each in path.parent.iterdir()] == [("kept.csv", "precious")]
