import pytest

from remora.errors import RemoraError
from remora.jobs.files.measurements import Counts, Source
from remora.jobs.files.tables import Spelling
from remora.jobs.files.values import time_s
from remora.jobs.import_logs import import_logs
from remora.jobs.replay import Replay
from remora.rem_store.rem import Rem
from remora.rem_store.upkeep import stats

SETTINGS = ["reference_power_dbm=10", "max_power_dbm=40", "bandwidth_hz=10e6", "subchannels=50", "operating_power_w=20"]
SHUFFLED = """\
time,ue,x,y,cell,rsrp,neighbour_1,neighbour_rsrp_dbm_1
2024-03-20 10:00:01.3,car,30,0,b/B2,-70,a/B2,-95
2024-03-20 10:00:00.1,car,10,0,a/B2,-80,b/B2,-90
2024-03-20 10:00:00.9,car,20,0,a/B2,-85,,
2024-03-20 10:00:00.5,17.0,90,0,b/B2,-60,a/B2,-99
-,car,0,0,a/B2,-80,,
"""
NOON_S = 1710936000  # 2024-03-20 12:00 UTC


@pytest.fixture
def replay(tmp_path):
    def replay(text=SHUFFLED, task="muting", source=None, **more):
        (tmp_path / "trace.csv").write_text(text)
        return Replay(tmp_path / "trace.csv", source or Source(settings=SETTINGS), task, **more)

    return replay


def test_a_window_holds_each_ues_latest_reading(replay):
    counts = Counts()

    first, second = replay().windows(counts)

    assert second.start_s - first.start_s == 1
    assert first.request["ues"] == [
        {"id": "17", "x_m": 90, "y_m": 0, "serving_cell": "b/B2", "path_loss_db": {"b/B2": 70, "a/B2": 109}},
        {"id": "car", "x_m": 20, "y_m": 0, "serving_cell": "a/B2", "path_loss_db": {"a/B2": 95}},
    ]
    assert [cell["carrier"] for cell in first.request["cells"]] == ["B2", "B2"]
    assert counts.skipped_rows.counts == {"no time": 1}
    assert len(list(replay(window_s=0).windows(Counts()))) == 4


def test_rows_of_one_time_add_up_and_a_log_with_no_ue_column_says_so(replay):
    counts = Counts()

    (window,) = replay("time_ms,cell,path_loss_db\n100,a,90\n900,a,91\n900,b,99\n").windows(counts)

    assert window.request["ues"] == [{"id": "ue", "path_loss_db": {"a": 91, "b": 99}, "serving_cell": None}]
    assert "--column ue=" in counts.describe()["notes"][0]


@pytest.mark.parametrize(
    ("text", "time_format"),
    [
        ("2024-03-20T13:00:00+01:00", None),
        ("2024.03.20_12.00.00", None),
        ("20/03/2024 12:00", None),
        ("3/20/2024 12:00:00 PM", None),
        ("20 Mar 2024 12:00", None),
        ("20240320120000", None),
        (f"{NOON_S}", None),
        (f"{NOON_S}000", None),
        ("45371.5", "days"),
        ("12h 2024 20 03", "%Hh %Y %d %m"),
    ],
)
def test_times_are_read_in_their_usual_spellings(text, time_format):
    assert time_s(text, time_format) == NOON_S


@pytest.mark.parametrize("time", ["01/02/2024 10:00", "45371.41667"])
def test_a_time_with_two_readings_is_not_guessed(replay, time):
    with pytest.raises(RemoraError, match=r"line 2: .*--time-format"):
        list(replay(f"time,cell,rsrp\n{time},a,-80\n").windows(Counts()))


def test_what_a_trace_does_not_state_is_asked_for(replay):
    source = Source(settings=SETTINGS[:3], spelling=Spelling())

    with pytest.raises(RemoraError, match="--set subchannels=100 --set operating_power_w=100"):
        list(replay(task="association", source=source).windows(Counts()))


@pytest.mark.parametrize("task", ["muting", "association"])
def test_the_shipped_model_decides_each_window(replay, task):
    decisions = list(replay(task=task).decisions(Counts()))

    assert [each["time"] for each in decisions] == ["2024-03-20T10:00:00.100Z", "2024-03-20T10:00:01.100Z"]
    assert [(each["source"], len(each["assignments"])) for each in decisions] == [("model", 2), ("model", 1)]


def test_positions_alone_are_replayed_through_the_map_which_stays_as_it_was(replay, tmp_path):
    url, cells = f"sqlite:///{tmp_path}/rem.db", tmp_path / "cells.csv"
    cells.write_text("id;x;y;tier\na/B2;0;0;Macro\nb/B2;100;0;small\n")
    source = Source(cells, SETTINGS)
    import_logs(url, "default", [replay().path], source)

    with Rem.open(url) as rem:
        before = stats(rem.database)
        (decision,) = replay("time,ue,x,y\n0,near,91,0\n0,far,900,900\n", source=source, rem=rem).decisions(Counts())

        assert decision["assignments"] == [{"ue": "near", "cell": "b/B2"}]
        assert decision["unmet"] == [{"ue": "far", "reason": "no_links"}]
        assert stats(rem.database) == before


def test_settings_can_state_the_link(replay):
    stated = replay(source=Source(settings=[*SETTINGS, "efficiency=0.6", "max_bits_per_hz=4.4"]))
    assert next(stated.windows(Counts())).request["radio"]["link"] == {"efficiency": 0.6, "max_bits_per_hz": 4.4}
    assert [next(each.decisions(Counts()))["link"] for each in (stated, replay())] == ["stated", "unknown"]
