import gzip
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from eigenstream.errors import InputError, LimitError
from eigenstream.formats.body import decode_body
from eigenstream.formats.files import FileOptions, read_file
from tests.support.needs import dataset

T = 1710513000  # 2024-03-15T14:30:00Z
CLEAN = (
    "time,flow,temp\n2024-03-15 14:30:00,1234.5,-2.25\n2024-03-15 14:31:00,7,\n2024-03-15 14:32:00,0.5,3\n"
)
VALUES = [[1234.5, -2.25], [7, np.nan], [0.5, 3]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
FRAME = pd.DataFrame(VALUES, columns=["flow", "temp"], index=pd.to_datetime([T, T + 60, T + 120], unit="s"))


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "pump [1]*'.csv"

    def read(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        with read_file(path, FileOptions(**options)) as recording:
            [read.part], read.notes = recording.parts(10**6), " ".join(recording.notes)
            return read.part.batch

    return read


def assert_clean(batch):
    assert batch.features == ("flow", "temp")
    assert_array_equal(batch.values, VALUES)
    assert_array_equal(batch.timestamps, [T, T + 60, T + 120])


SPELLINGS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", " | "),
    "spaces": CLEAN.replace(" ", "T").replace(",\n", ",nan\n").replace(",", "   "),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1234", "1.234"),
    "thousands spaces": GERMAN.replace("1234", "1\u202f234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "windows": "\ufeffsep=;\r\n" + GERMAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "title": "Pump 7 report,,\n,,\n" + CLEAN,
    "details": "Site,North\nInterval,60,60\nExported,2024-03-16\n" + CLEAN,
    "groups": "When,Values,\n" + CLEAN,
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "empty rows": CLEAN.replace("7,\n", "7,\n\n  \n") + ",,\n",
    "joined": HEADER + ROWS[0] + HEADER + ROWS[1] + ROWS[2],
    "not available": CLEAN.replace("7,", "7,#N/A"),
    "minus sign": CLEAN.replace("-2.25", "\u22122.25"),
    "brackets": CLEAN.replace("-2.25", "(2.25)"),
    "date and time apart": CLEAN.replace("time", "Date Time").replace(" ", ","),
}
FILE_SPELLINGS = {
    "units row": HEADER + "UTC,m3/h,°C\n" + "".join(ROWS),
    "units in cells": CLEAN.replace("-2.25", "-2.25 °C").replace(",3\n", ",3 °C\n"),
    "totals": CLEAN + "Total,1242,0.75\n",
    "newest first": HEADER + "".join(reversed(ROWS)),
    "repeats": CLEAN + ROWS[1],
    "remarks": CLEAN.replace("\n", ',"fine,\nthanks"\n'),
    "row numbers": FRAME.reset_index(names="time").to_csv(),
    "gzip": gzip.compress(CLEAN.encode()),
    "json lines": FRAME.reset_index(names="ts").to_json(orient="records", lines=True, date_format="iso"),
    "json lines, remark": "// pump\n"
    + FRAME.reset_index(names="ts").to_json(orient="records", lines=True, date_format="iso"),
    "days under Time": "Time,flow,temp\n45366.604166667,1234.5,-2.25\n45366.604861111,7,\n45366.605555556,0.5,3",
    "json array": FRAME.reset_index(names="ts").to_json(orient="records", date_format="iso", indent=2),
    "parquet": FRAME.assign(site="north", tags=[[1], [], None]).to_parquet(),
    "parquet with a zone": FRAME.tz_localize("UTC").tz_convert("Asia/Tokyo").to_parquet(),
    "parquet, filtered": FRAME.reset_index().set_axis([1, 5, 6]).to_parquet(),
}


@pytest.mark.parametrize("name", SPELLINGS | FILE_SPELLINGS)
def test_files_as_people_save_them(read, name):
    assert_clean(read((SPELLINGS | FILE_SPELLINGS)[name]))


@pytest.mark.parametrize("name", SPELLINGS)
def test_bodies_are_read_like_files(name):
    assert_clean(decode_body(SPELLINGS[name].encode(), "text/csv"))


@pytest.mark.parametrize(
    "time",
    [
        "2024-03-15T16:00:00+01:30",
        "2024-03-15 09:30:00 -0500",
        "2024-03-15 14:30:00,000 UTC",
        "2024/3/15 14:30",
        "15/03/2024 14:30:00",
        "3/15/24 2:30 PM",
        "15.03.24 14:30",
        "15-Mar-24 14:30:00.000",
        "March 15th, 2024 at 2:30 p.m.",
        "Fri Mar 15 14:30:00 UTC 2024",
        "Fri, 15 Mar 2024 15:30:00 +0100",
        "14:30 15.03.2024",
        "20240315143000",
        "20240315T143000Z",
        "2024年3月15日 14:30",
        "45366.6041666667",
        str(T),
        str(T * 10**9),
    ],
)
def test_times(read, time):
    assert read(f'Date;a\n"{time}";1\n').timestamps == [T]


@pytest.mark.parametrize(
    ("content", "message", "options", "values", "time"),
    [
        ("t,a\n01/02/2024,1\n", "line 2.*--date-order dmy or", {"date_order": "mdy"}, [[1]], 1704153600),
        ("a;b\n1,234;5\n", '"1,234" could be 1234 or 1.234.*--decimal', {"decimal": ","}, [[1.234, 5]], None),
        ("a;b\n1.234;5\n", "could be 1.234 or 1234", {"decimal": "."}, [[1.234, 5]], None),
        ("a\n1,5\n2,5\n", "--decimal ,", {"decimal": ","}, [[1.5], [2.5]], None),
        (
            "a,b\n1,2\nBad,3\n",
            'line 3, column "a".*--missing "Bad"',
            {"missing": ("bad",)},
            [[1, 2], [np.nan, 3]],
            None,
        ),
        ("a,b\n1,2\n3,inf\n", 'line 3, column "b"', {"missing": ("inf",)}, [[1, 2], [3, np.nan]], None),
        ("a,b\nc,d\n1,2\n", "lines 1 and 2.*--header-line", {"header_line": 2}, [[1, 2]], None),
        ("time,a\n2024w11d5,1\n", "--time-format", {"time_format": "%Gw%Vd%u"}, [[1]], T - 52200),
        ("°C\n1\n".encode("cp1252"), "--encoding", {"encoding": "cp1252"}, [[1]], None),
        ("a\tb\n1\t2\n".encode("utf-16"), "--encoding", {"encoding": "utf-16"}, [[1, 2]], None),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(read, content, message, options, values, time):
    with pytest.raises(InputError, match=message):
        read(content)
    batch = read(content, **options)
    assert_array_equal(batch.values, values)
    assert batch.timestamps == (time and [time])


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "no rows"),
        (HEADER, {}, "no rows"),
        (CLEAN[:-3], {}, "line 4: expected 3 cells, got 2"),
        (CLEAN.replace("7,", "7,1,2"), {}, "line 3: expected 3 cells, got 4"),
        (CLEAN.replace("7,", '7,"'), {}, "line 3: this is not valid CSV"),
        (CLEAN.replace("1234.5,-2.25", "ERR,ERR"), {}, 'line 2, column "flow"'),
        (CLEAN.replace("2024-03-15 14:31:00", ""), {}, "line 3.*has no time"),
        (CLEAN.replace("03-15 14:31", "02-30 14:31"), {}, "line 3.*expected a time"),
        (CLEAN.replace("temp", "flow"), {}, '2 columns are named "flow"'),
        (CLEAN, {"exclude": ("tmp",)}, 'no column "tmp". The columns are "time", "flow", "temp"'),
        (CLEAN, {"time_zone": "../Berlin"}, "no time zone"),
        ("name\nAda\n", {}, "no column of numbers"),
        ('{"a": 1}\n{"a": \n', {}, "line 2: this is not valid JSON"),
        (FRAME.to_parquet()[:-9], {}, "not a whole Parquet file"),
        (gzip.compress(CLEAN.encode())[:-9], {}, "cannot be read"),
        (b"PK\x03\x04", {}, "Save the table as CSV"),
    ],
    ids=lambda value: str(value)[:15],
)
def test_a_bad_file_is_refused(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


def test_evidence_may_come_late(read):
    batch = read("day;a\n" + "01/02/2024;1,234\n" * 25_000 + "13/02/2024;0,5\n")
    assert (batch.timestamps[0], batch.values[0, 0]) == (1706745600, 1.234)


def test_a_bad_cell_far_down_is_found(read):
    with pytest.raises(InputError, match='line 25002, column "b"'):
        read("a,b\n" + "1,2\n" * 25_000 + "1,2x\n")


def test_it_says_what_it_chose_and_left_out(read):
    batch = read(
        "id,At,a,on,void,b,y\np1,2024-03-15,-9999.0,TRUE,,1,0\np1,2024-03-16,2,off,,1,1\n",
        exclude=("B",),
        label="Y",
        missing=("-9999",),
    )
    assert batch.features == ("a", "on")
    assert_array_equal(batch.values, [[np.nan, 1], [2, 0]])
    assert read.part.labels.tolist() == [0, 1]
    for note in ('time from "At"', 'as text: "id"', 'as empty: "void"', 'as asked: "b"', "taken as UTC"):
        assert note in read.notes


@pytest.mark.parametrize(
    ("content", "features", "rows", "timed"),
    [
        ("1,\n2,3\n4,5\n", ("x0", "x1"), 3, False),
        ("nan,nan\n2,3\n4,5\n", ("x0", "x1"), 3, False),
        ("1,5;2,5\n3,5;4,5\n", ("x0", "x1"), 2, False),
        (f"{T},1\n{T + 1},1\n{T + 2},1\n", ("x1",), 3, True),
        ("# a b\n1.0e+00 2.0e+00\n3.0e+00 4.0e+00\n", ("a", "b"), 2, False),
        (pd.DataFrame(np.eye(2)).to_csv(), ("0", "1"), 2, False),
        ("time,400,401\n2024-03-15,1,2\n", ("400", "401"), 1, True),
        ("5V,12V\n5.1,11.9\n", ("5V", "12V"), 1, False),
        ("Flow rate\n1.5\n", ("Flow rate",), 1, False),
        ("time,size\n0.3,1\n0.1,2\n0.2,3\n", ("time", "size"), 3, False),
        ("version,a\n1.2.10,1\n", ("a",), 1, False),
        ('{"a": 1}\n{"disk": {"free": "2"}, "A": true}\n', ("a", "disk.free", "A"), 2, False),
    ],
)
def test_headers(read, content, features, rows, timed):
    batch = read(content)
    assert (batch.features, len(batch), batch.timestamps is not None) == (features, rows, timed)


@pytest.mark.parametrize(
    ("name", "options"),
    [("skab-valve1-14", {"sep": ";", "index_col": 0}), ("jumpstarter-service0", {"header": None})],
)
def test_published_files_read_as_in_pandas(read, name, options):
    path = dataset(f"raw/{name}.csv")
    frame, batch = pd.read_csv(path, **options), read(path.read_bytes())
    assert_array_equal(batch.values, frame)
    if "index_col" in options:
        assert_array_equal(batch.timestamps, pd.to_datetime(frame.index).as_unit("s").astype(int))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            "a,site\n1,north\n",
            'Row 0, feature "site": expected a number or an empty cell, got "north" on line 2',
        ),
        ("a,b\n1,2\n\n3,ERR\n", 'Row 1, feature "b".*line 4'),
        ("a,b\nERR,ERR\n1,2\n", 'Row 0, feature "a"'),
        ("a,b\nkW,°C\n1,2\n", 'Row 0, feature "a"'),
        ("timestamp,a,b\n,-,-\n2024-03-10,1,2\n", "Line 2: this may be a row of units"),
        ("a,b\n1,2\nTotal,2\n", 'Row 1, feature "a"'),
        ("a,b\n1,2 kW\n", 'Row 0, feature "b"'),
        ("a,b\n1\n", "Line 2: expected 2 cells, got 1"),
        ("a,b\n1,1e999\n", 'feature "b"'),
        (",a\n0,1\n", "Feature 0 has an empty name"),
        ("timestamp,a\n01/02/2024,1\n", "different days.*ISO 8601"),
        ("timestamp,a\n14:30,1\n", 'feature "timestamp"'),
    ],
)
def test_a_body_leaves_nothing_out(body, message):
    with pytest.raises(InputError, match=message):
        decode_body(body.encode(), "text/csv")


def timed_body(name, times):
    return (f"{name},a\n" + "".join(f"{time:.10f},1\n" for time in times)).encode()


@pytest.mark.parametrize("name", ["timestamp", "Date"])
def test_a_body_in_a_spreadsheets_days_is_refused(name):
    with pytest.raises(InputError, match=f'"{name}": these times are a spreadsheet\'s count of days'):
        decode_body(timed_body(name, 45361 + np.arange(20) / 144), "text/csv")


@pytest.mark.parametrize("step", [1, 0.001, 1 / 64, 0.123457])
def test_a_body_in_seconds_is_not_taken_for_days(step):
    times = 45361 + step * np.arange(20)
    assert decode_body(timed_body("timestamp", times), "text/csv").timestamps == pytest.approx(
        times, abs=1e-6
    )


@pytest.mark.parametrize(
    "body", [b"1\n" * 100_001, b"1," * 10_000 + b"1", b"," * 10**6, b"a" + b"\n" * 10**7], ids=len
)
def test_a_body_has_limits(body):
    with pytest.raises(LimitError):
        decode_body(body, "text/csv")


PIECES = [
    *',,,;\t "\n\n\n\r#.-(',
    "1",
    "2.5",
    "a",
    "time",
    "timestamp",
    "tag",
    "value",
    "2024-03-15",
    "1/2/24",
    "14:30",
    "1e999",
    "on",
    "°C",
    "sep=",
    "Total",
    "# ",
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)


@settings(max_examples=500)
@given(TEXTS)
def test_any_csv_body_gives_a_batch_or_an_input_error(text):
    try:
        batch = decode_body(text.encode(), "text/csv")
    except InputError:
        return
    assert batch.values.size
    assert not np.isinf(batch.values).any()


@settings(max_examples=30)
@given(
    st.lists(st.lists(st.floats(allow_infinity=False), min_size=2, max_size=2), min_size=1, max_size=5),
    st.sampled_from([{}, {"sep": ";", "decimal": ","}, {"sep": "\t", "quoting": 1}]),
)
def test_what_pandas_writes_comes_back_exactly(read, rows, dialect):
    frame = pd.DataFrame(rows, columns=["a", "b"]).assign(c=0.5)
    text = frame.to_csv(index=False, **dialect)
    assert_array_equal(read(text).values, frame.dropna(axis=1, how="all"))
    assert_array_equal(decode_body(text.encode(), "text/csv").values, frame)


def test_keys_may_appear_late(read):
    batch = read("".join(json.dumps(row) + "\n" for row in [{"a": 1}] * 12_000 + [{"b": 2}]))
    assert_array_equal(batch.values[-2:], [[1, np.nan], [np.nan, 2]])
