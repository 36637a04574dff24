import gzip
import json
import math

import pytest

from remora.errors import RemoraError
from remora.jobs.files.frame import east_north_m
from remora.jobs.files.measurements import Counts, LogReader, Source
from remora.jobs.import_logs import import_logs
from remora.reading import read_report
from remora.rem_store.rem import Rem
from remora.rem_store.upkeep import stats

POWER = ["reference_power_dbm=10"]
CELLS = "time,nrCellIdentity,x,y\n1,a/B2,0,0\n1,b/N77,500,0\n2,a/B2,0.0,0.0\n"
ROWS = """\
measTimeStampRf,nrCellIdentity,ue-id,x,y,rsrp,nbCellIdentity_0,rsrp_nb0,rsrq_nb0
2024-03-20T10:00:00.500,a/B2,Car 1,1100.5,20,-80.25,b/N77,-100,-11
2024-03-20T10:00:01.500,b/N77,00005,450,-20,-70,a/B2,-105.5,-11
"""
READINGS = [((1100.5, 20), {"a/B2": 90.25, "b/N77": 110}), ((450, -20), {"b/N77": 80, "a/B2": 115.5})]
DRIVE_TEST = """\
Timestamp,Longitude,Latitude,,CellID,RSRP,,Speed
2019.12.16_13.40.04,-8.3946,51.8862,,17.0,0.0,,0
2019.12.16_13.40.04,-8.3946,51.8862,,17.0,-99,,0
2019.12.16_13.40.05,-8.3946,51.8872,,17,-101,,-
2019.12.16_13.40.06,-8.3946,51.8882,,17,-,,3
2019.12.16_13.40.07,-8.3946,51.8892,,17,2147483647,,3
2019.12.16_13.40.08,-,-,,17,-90,,3
2019.12.16_13.40.09,0,0,,17,-90,,3
2019.12.16_13.40.10,-8.3946,51.8892,,-,-90,,3
2019.12.16_13.40.11,-8.3946,51.8892,,17,-9"""


@pytest.fixture
def write(tmp_path):
    def write(text, name="log.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


def read(path, settings=POWER, **source):
    counts = Counts()
    readings = LogReader(Source(settings=settings, **source), replaying=False).read(path, counts)
    return [(reading.position_m, reading.loss_db) for reading in readings], counts


def nested(serving, x, y, rsrp, neighbour, neighbour_rsrp):
    heard = [{"nbCellIdentity": neighbour, "nbCellRfReport": {"rsrp": neighbour_rsrp}}]
    return {
        "nrCellIdentity": serving,
        "servingCellRfReport": {"rsrp": rsrp},
        "neighbourCellList": heard,
        "x": x,
        "y": y,
    }


SEMICOLONS = ROWS.replace(",", ";")
REPORT = [nested("a/B2", 1100.5, 20, -80.25, "b/N77", -100), nested("b/N77", 450, -20, -70, "a/B2", -105.5)]
SPELLINGS = {
    "as it is": ROWS,
    "from Windows": "\ufeff" + ROWS.replace("\n", "\r\n"),
    "tabs": ROWS.replace(",", "\t"),
    "decimal commas": SEMICOLONS.replace(".", ",").replace("1100", "1.100"),
    "thousands": ROWS.replace("1100.5", '"1,100.5"'),
    "a title and empty rows": "Drive test, March\n\n" + ROWS.replace("\n", "\n,,,\n\n"),
    "capitals and units": ROWS.replace("x,y,rsrp,", "X (m), Y [m] ,RSRP (dBm),").replace("-70", "−70 dBm"),
    "pasted twice": ROWS + ROWS.splitlines()[0],
    "nested JSON": json.dumps({"ueMeasReport": {"du-id": 1, "ueMeasReportList": REPORT}}),
    "a UE a line": "\n".join(map(json.dumps, REPORT)),
    "a request": json.dumps(
        {
            "cells": [{"id": "a/B2", "x_m": 0, "y_m": 0}],
            "ues": [{"x_m": x, "y_m": y, "path_loss_db": links} for (x, y), links in READINGS],
        }
    ),
}


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_a_file_reads_the_same_however_it_was_saved(write, text):
    assert read(write(text))[0] == READINGS


def test_a_compressed_file_is_read(write):
    assert read(write(gzip.compress(ROWS.encode()), "log.csv.gz"))[0] == READINGS


def test_a_mapping_names_other_columns(write):
    path = write("E,N,Server,Level,N1,Lev1,PL c7\n5,6,1,-80,2,-90,120\n")
    mapping = ["x_m=E", "y_m=N", "cell=Server", "rsrp_dbm=Level", "neighbour=N*", "neighbour_rsrp_dbm=Lev*"]

    assert read(path, columns=[*mapping, "path_loss_db_by_cell=PL *"])[0] == [((5, 6), {"1": 90, "2": 100, "c7": 120})]


def test_a_drive_tests_skipped_rows_are_counted_by_cause(write):
    readings, counts = read(write(DRIVE_TEST))

    (first_m, first), (second_m, second) = readings
    assert (first, second) == ({"17": 109}, {"17": 111})
    assert (second_m[0] - first_m[0], second_m[1] - first_m[1]) == pytest.approx((0, 111.27), abs=0.02)
    assert counts.skipped_rows.counts == {
        "a sentinel in place of a measurement": 2,
        "no measurement": 1,
        "no position": 2,
        "no cell id": 1,
        "a last line that is cut short": 1,
    }


def test_degrees_become_metres_as_in_the_tables_for_wgs_84():
    assert east_north_m((45.01, 7), (45, 7)) == pytest.approx((0, 1111.32), abs=0.01)
    assert east_north_m((45, 7.01), (45, 7))[0] == pytest.approx(788.47, abs=0.01)
    assert east_north_m((0, -179.995), (0, 179.995))[0] == pytest.approx(6_378_137 * math.radians(0.01))


@pytest.mark.parametrize(
    ("text", "source", "message"),
    [
        (ROWS, {"settings": []}, "--set reference_power_dbm="),
        (ROWS, {"settings": ["power=3"]}, "NAME is one of"),
        (ROWS, {"settings": ["tier=huge"]}, "'small' or 'macro'"),
        (ROWS, {"settings": [*POWER, "*/B3:tier=macro"]}, r"no cell's id matches '\*/B3'"),
        (ROWS, {"columns": ["rsrp_dbm=Level"]}, "no column is named 'Level'"),
        (ROWS.replace("rsrq_nb0", "RSRP"), {}, "more than one column"),
        (ROWS.replace(",-", ","), {}, "RSRP out of range"),
        (ROWS.replace("Car 1", '"Car 1'), {}, "quotation mark"),
        (ROWS.encode("utf-16"), {}, "--encoding"),
        ("x;y;cell;rsrp\n1,100;5;a;-80\n", {}, "line 2: in '1,100' the comma.*--decimal"),
        ("x,y,cell,rsrp\n-8.39,51.88,a,-80\n-8.4,51.89,a,-80\n", {}, "look like degrees"),
        ("lat,lon,cell,rsrp\n139.7,35.7,a,-80\n", {}, "swapped"),
        ('{"x": 1, "y": 2}\n', {}, "no column holds the cell's id"),
        (CELLS, {}, "a list of cells goes after --cells"),
        ("", {}, "empty"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused_by_cause_and_leaves_no_database(
    write, tmp_path, text, source, message
):
    with pytest.raises(RemoraError, match=message):
        import_logs(f"sqlite:///{tmp_path}/new.db", "n", [write(text)], Source(**{"settings": POWER} | source))

    assert not (tmp_path / "new.db").exists()


def test_a_cell_listed_in_two_places_is_refused(write):
    with pytest.raises(RemoraError, match="line 5: cell 'a/B2' had another x_m"):
        read(write(ROWS), cells=write(CELLS + "3,a/B2,9,0\n", "cells.csv"))


def test_an_import_reaches_a_running_controllers_map_once_or_not_at_all(write, db_url):
    source = Source(write(CELLS, "cells.csv"), POWER)
    cell = {"id": "b/N77", "x_m": 500, "y_m": 0, "carrier": "N77", "max_power_dbm": 40}
    ues = [{"id": "u", "x_m": 450, "y_m": -20}]
    asking = read_report({"task": "muting", "radio": {"bandwidth_hz": 1e7}, "cells": [cell], "ues": ues})
    with Rem.open(db_url) as running:
        assert not running.map.complete("n", asking).heard.any()

        with pytest.raises(RemoraError):
            import_logs(db_url, "n", [write(ROWS), write("nothing,useful\n", "bad.csv")], source)
        assert stats(running.database)["maps"] == []
        first = import_logs(db_url, "n", [write(ROWS)], source)
        again = import_logs(db_url, "n", [write(SPELLINGS["nested JSON"], "same.jsonl")], source)
        running.sync()

        assert [result["files"][0]["stored"] for result in (first, again)] == [True, False]
        assert first["cells"][1] == {"id": "b/N77", "x_m": 500, "y_m": 0, "carrier": "N77"}
        assert stats(running.database)["maps"][0]["links"] == 4
        assert running.map.complete("n", asking).path_loss_db.tolist() == [[80]]


def test_a_network_keeps_the_origin_of_its_first_import(write, tmp_path):
    url, further = f"sqlite:///{tmp_path}/rem.db", write("lat,lon,cell,rsrp\n52.3,-8.1,17,-80\n", "further.csv")

    origins = [import_logs(url, "n", [path], Source(settings=POWER))["origin"] for path in (write(DRIVE_TEST), further)]

    assert origins == [{"latitude": 51.89, "longitude": -8.39}] * 2
    with pytest.raises(RemoraError, match=r"has the origin 51\.89,-8\.39"):
        import_logs(url, "n", [further], Source(settings=POWER, origin="52,-8"))
