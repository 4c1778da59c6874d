"""What the client writes, read by the service's own decoder."""

from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from eigenstream.errors import InputError
from eigenstream.formats.body import decode_body
from eigenstream_client import InvalidInputError, encoding
from eigenstream_client.encoding import JSON, NPY, Table

T = 1798884000
TIMES = pd.to_datetime([T, T + 1], unit="s")
NAMES = ["a", "温度 '°C'"]
VALUES = np.array([[1, 1], [2, np.nan]])
FRAME = pd.DataFrame(VALUES, columns=NAMES)
ROWS = [
    {"a": np.float32(1), NAMES[1]: np.True_, "timestamp": datetime.fromtimestamp(T, UTC)},
    {"a": Decimal(2), NAMES[1]: pd.NA, "timestamp": TIMES[1]},
]


@pytest.mark.parametrize(
    ("table", "media_type"),
    [
        (Table.of(ROWS), JSON),
        (Table.of(iter(VALUES), NAMES, list(TIMES.to_numpy())), JSON),
        (Table.of(VALUES, NAMES, TIMES.astype(str)), JSON),
        (Table.of(np.ma.masked_invalid(VALUES), NAMES, TIMES), JSON),
        (Table.of(np.asfortranarray(VALUES, np.float32), NAMES, range(T, T + 2)), NPY),
        (Table.of(FRAME.set_index(TIMES)), NPY),
        (Table.of(FRAME.assign(at=TIMES.tz_localize("UTC").tz_convert("Asia/Tokyo"))), NPY),
        (Table.of(FRAME.astype({NAMES[1]: "boolean"}), None, pd.Series(TIMES)), JSON),
        (Table.of(FRAME.assign(timestamp=TIMES).to_records(index=False)), NPY),
        (Table.of(pd.DataFrame(VALUES, TIMES), NAMES), NPY),
    ],
)
@pytest.mark.parametrize("is_bulk", [False, True])
def test_every_table_arrives_the_same(table, media_type, is_bulk, monkeypatch):
    monkeypatch.setattr(encoding, "_NPY_CELLS", 0 if is_bulk else 100)
    [body] = table.bodies()
    batch = decode_body(*body)
    assert (body[1], list(batch.features)) == (media_type if is_bulk else JSON, NAMES)
    assert_array_equal(batch.values, VALUES)
    assert_array_equal(batch.timestamps, [T, T + 1])


@pytest.mark.parametrize("row", [[1, 2], np.array([1, 2]), {"x0": 1, "x1": 2}, pd.Series({"x0": 1, "x1": 2})])
def test_one_row(row):
    batch = decode_body(*Table.of(row, None, T).body())
    assert (batch.features, batch.values.tolist(), batch.timestamps) == (("x0", "x1"), [[1, 2]], [T])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((FRAME.assign(site="1.5"),), 'feature "site"'),
        ((VALUES, ["a"]), "expected 1 readings"),
        ((VALUES, ["a", "a"]), "used 2 times"),
        ((np.empty((0, 2)), NAMES), "no rows"),
    ],
)
def test_the_service_can_name_what_is_wrong(arguments, message, monkeypatch):
    monkeypatch.setattr(encoding, "_NPY_CELLS", 0)
    with pytest.raises(InputError, match=message):
        decode_body(*Table.of(*arguments).body())


@pytest.mark.parametrize(
    "arguments",
    [
        ({"a": float("inf")},),
        ({"a": object()},),
        ("text",),
        (5,),
        (VALUES, None, [T]),
        (np.zeros((1, 1, 1)),),
    ],
)
def test_what_cannot_be_sent(arguments):
    with pytest.raises(InvalidInputError):
        Table.of(*arguments).body()


def test_a_table_past_the_limits_is_split():
    values = np.arange(250_001.0)[:, np.newaxis]
    batches = [decode_body(*body) for body in Table.of(values, ["a"], values[:, 0]).bodies()]
    assert_array_equal(np.concatenate([batch.values for batch in batches]), values)
    assert_array_equal(np.concatenate([batch.timestamps for batch in batches]), values[:, 0])
