from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from eigenstream.errors import InputError
from eigenstream.formats.frames import as_batch
from eigenstream.formats.timestamps import parse_timestamp

T = 1798884000
TIMES = pd.to_datetime([T, T + 1], unit="s")
VALUES = np.array([[1, 1], [2, np.nan]])
FRAME = pd.DataFrame(VALUES, columns=["a", "b"])


@pytest.mark.parametrize(
    ("rows", "arguments"),
    [
        (FRAME.set_index(TIMES), {}),
        (FRAME.set_index(TIMES.tz_localize("UTC").tz_convert("Asia/Tokyo")), {}),
        (FRAME.assign(when=TIMES), {}),
        (FRAME.assign(timestamp=TIMES.astype(str)), {}),
        (FRAME.astype({"a": "Int64", "b": "boolean"}), {"timestamps": TIMES}),
        (pd.DataFrame(VALUES), {"features": ["a", "b"], "timestamps": pd.Series(TIMES)}),
        (np.asfortranarray(VALUES), {"features": ["a", "b"], "timestamps": np.array([T, T + 1])}),
        (np.ma.masked_equal([[1, 1], [2, -9]], -9), {"features": ["a", "b"], "timestamps": range(T, T + 2)}),
        ([(1, np.True_), (np.int8(2), None)], {"features": ["a", "b"], "timestamps": list(TIMES)}),
    ],
)
def test_every_table_gives_the_same_batch(rows, arguments):
    batch = as_batch(rows, **arguments)
    assert batch.features == ("a", "b")
    assert_array_equal(batch.values, VALUES)
    assert_array_equal(batch.timestamps, [T, T + 1])


@pytest.mark.parametrize("row", [[1, 2], np.array([1, 2]), {"x0": 1, "x1": 2}, pd.Series({"x0": 1, "x1": 2})])
def test_one_row(row):
    batch = as_batch(row, T)
    assert (batch.features, batch.values.tolist(), batch.timestamps) == (("x0", "x1"), [[1, 2]], [T])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (FRAME.assign(site="north"), 'Row 0, feature "site"'),
        (FRAME.assign(start=TIMES, end=TIMES), 'Row 0, feature "start"'),
        (FRAME.set_axis(["a", "a"], axis=1), "used 2 times"),
        (np.array([[0, 0], [0, np.inf]]), 'Row 1, feature "x1"'),
        (None, "Expected a DataFrame"),
    ],
)
def test_errors_name_the_place(rows, message):
    with pytest.raises(InputError, match=message):
        as_batch(rows)


@pytest.mark.parametrize(
    "value",
    [
        *(T * 1000**unit for unit in range(4)),
        str(T * 1000),
        "2027-01-02T10:00:00Z",
        "2027-01-02 10:00",
        "2027-01-02t11:00:00.000000000+01:00",
        datetime(2027, 1, 2, 10, tzinfo=UTC),
        np.datetime64("2027-01-02T10"),
    ],
)
def test_timestamps(value):
    assert parse_timestamp(value) == T


@pytest.mark.parametrize("value", ["soon", "nan", None, float("inf"), 10**400, "9999-01-01", [T]])
def test_what_is_no_timestamp(value):
    with pytest.raises(InputError, match="Expected a timestamp"):
        parse_timestamp(value)
