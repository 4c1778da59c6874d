import gzip
import io
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from eigenstream.batch import Batch
from eigenstream.errors import InputError, LimitError, StateError
from eigenstream.formats.body import decode_body, decode_many, gunzip
from eigenstream.formats.containers import has_more_containers
from eigenstream.formats.matrix import parse_table
from eigenstream.formats.state import decode_state, encode_state
from eigenstream.limits import MAX_BODY_BYTES, MAX_FEATURES, MAX_ROWS

JSON, NDJSON, NPY, CSV = "application/json", "application/x-ndjson", "application/x-npy", "text/csv"
NAMES_WITH_MARKS = st.text('[{}]"\\é')
T = 1798884000  # 2027-01-02T10:00:00Z


def decode(document):
    return decode_body(json.dumps(document).encode(), JSON)


def npy(array):
    np.save(buffer := io.BytesIO(), array, allow_pickle=True)
    return buffer.getvalue()


OBJECTS = [{"timestamp": "2027-01-02T10:00:00Z", "cpu": 0.31, "on": True}, {"cpu": 2, "timestamp": T + 1}]
TABLE = {"features": ["cpu", "on"], "rows": [[0.31, 1], [2, None]], "timestamps": [T * 1000, (T + 1) * 10**9]}
RECORDS = np.array([(0.31, T, 1), (2, T + 1, np.nan)], [("cpu", ">f8"), ("timestamp", "i8"), ("on", "f4")])


@pytest.mark.parametrize(
    ("data", "media_type"),
    [
        (json.dumps(OBJECTS).encode(), JSON),
        (json.dumps(OBJECTS).encode("utf-8-sig"), "application/x-www-form-urlencoded"),
        (json.dumps({"rows": OBJECTS}).encode(), ""),
        (json.dumps(TABLE).encode(), "Application/JSON; charset=utf-8"),
        (json.dumps(TABLE).replace("null", "NaN").encode(), JSON),
        (b'{"features":["cpu","timestamp","on"],"rows":[[0.31,%d,1],[2,%d,null]]}' % (T, T + 1), JSON),
        ("\r\n\r\n".join(map(json.dumps, OBJECTS)).encode(), NDJSON),
        (npy(RECORDS), NPY),
    ],
)
def test_every_form_gives_the_same_batch(data, media_type):
    batch = decode_body(data, media_type)
    assert batch.features == ("cpu", "on")
    assert_array_equal(batch.values, [[0.31, 1], [2, np.nan]])
    assert_array_equal(batch.timestamps, [T, T + 1])


def test_features_match_by_name():
    assert decode([{"a": 1, "b": 2}, {"b": 4, "a": 3}]).values.tolist() == [[1, 2], [3, 4]]


def test_a_feature_may_be_called_rows():
    batch = decode({"rows": 5, "features": 2})
    assert (batch.features, batch.values.tolist(), batch.timestamps) == (("rows", "features"), [[5, 2]], None)


def test_columns_without_names_take_the_given_ones():
    assert decode([[1, 2]]).features == ("x0", "x1")
    assert decode_body(npy(np.eye(2)), NPY, ["a", "b"]).features == ("a", "b")


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (
            [{"temp": 1}] * 3 + [{"temp": "ERR"}],
            'Row 3, feature "temp": expected a number or null, got "ERR".',
        ),
        ({"temp": "1.5"}, 'got "1.5"'),
        ({"a": None, "b": {"x": 1}}, 'feature "b": expected a number or null, got an object. Give each'),
        ({"a": 10**400}, "a huge number"),
        ({"a": 1, "b": float("inf")}, 'Row 0, feature "b": the reading is infinite'),
        ({"time": "2027-01-02", "a": 1}, 'name it "timestamp"'),
        ({"timestamp": "noon", "a": 1}, "Row 0: expected a timestamp"),
        ({"timestamp": True, "a": 1}, "got true"),
        ({"timestamp": 1e21, "a": 1}, "expected a timestamp"),
        ({"timestamp": T}, "no features"),
        ([], "no rows"),
        ([1, 2], "Row 0: expected an object or an array"),
        ([{"a": 1}, 5], "Row 1: expected an object"),
        ("text", "Expected an object of readings"),
        ({"features": ["a", "b"], "rows": [[1, 2], [3]]}, "Row 1: expected 2 readings"),
        ({"features": ["a", "b"], "rows": [[1, 2], "ab"]}, "Row 1: expected an array"),
        ({"features": ["a", "a"], "rows": [[1, 2]]}, 'Feature "a": this name is used 2 times'),
        ({"features": ["a", " "], "rows": [[1, 2]]}, "Feature 1 has an empty name"),
        ({"features": ["a", 7], "rows": [[1, 2]]}, "Feature 1: expected a name"),
        ({"features": ["a"], "rows": [{"b": 1}]}, 'Leave "features" out'),
        ({"features": ["a"], "rows": [[1]], "timestamps": [1, 2]}, "1 rows and 2 timestamps"),
        ({"features": ["a"], "rows": [[1]], "timestamp": [1]}, 'but no "timestamp"'),
        ({"a\nb": 1}, "control character"),
        ({"\ud800": 1}, "control character"),
    ],
)
def test_errors_name_the_place(document, message):
    with pytest.raises(InputError) as caught:
        decode(document)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("data", "media_type", "message"),
    [
        (b" \n", JSON, "The body is empty"),
        (b'{"a": 1,\n "b": }', JSON, "line 2, column 7"),
        (b"a,b\n1,2\n", "text/plain", "set Content-Type"),
        (b"[" * 100_000, JSON, "nested too deeply"),
        (b'{"a": 1e999}', JSON, "infinite"),
        (b'{"a": 1}\n\n{"a": \n', NDJSON, "Row 1: this line is not valid JSON"),
        (npy(np.array([{"a": 1}])), NPY, "not a whole .npy"),
        (npy(np.eye(3))[:-1], NPY, "not a whole .npy"),
        (npy(np.eye(3)) * 2, NPY, "one array"),
        (npy(np.array([["1"]])), NPY, "expected a number"),
        (npy(np.array([[1j]])), NPY, "expected a number"),
        (npy(np.zeros((1, 1, 1))), NPY, "shape"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_bytes_are_explained(data, media_type, message):
    with pytest.raises(InputError, match=message):
        decode_body(data, media_type)


@pytest.mark.parametrize(
    "make",
    [
        lambda: {"x" * 513: 1},
        lambda: {f"f{i}": 1 for i in range(MAX_FEATURES + 1)},
        lambda: [[1]] * (MAX_ROWS + 1),
        lambda: [{f"f{i}": 1} for i in range(5000)],  # 60 KB that would fill 25 million cells
        lambda: [[]] * 3_000_000,
        lambda: {"rows": [[[{}] * 300_000, [[]] * 300_000]]},
    ],
)
def test_limits(make):
    with pytest.raises(LimitError):
        decode(make())


@given(
    st.recursive(
        NAMES_WITH_MARKS,
        lambda inner: st.lists(inner) | st.dictionaries(NAMES_WITH_MARKS, inner),
        max_leaves=20,
    )
)
def test_containers_are_counted_without_the_brackets_in_strings(document):
    def count(value):
        if isinstance(value, str):
            return 0
        return 1 + sum(map(count, value.values() if isinstance(value, dict) else value))

    data, containers = json.dumps(document).encode(), count(document)
    assert has_more_containers(data, containers - 1)
    assert not has_more_containers(data, containers)


def test_a_saved_state_of_a_million_parts_is_not_parsed():
    with pytest.raises(StateError, match="not an Eigenstream snapshot"):
        decode_state("snapshot", encode_state("snapshot", {"parts": [{}] * 1_000_000}))


NUMBERS = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(2**70), 2**70)
ODD_CELLS = st.sampled_from([None, True, "1", [], [1], [1, 2], {}])


@st.composite
def tables(draw):
    names = draw(st.lists(NAMES_WITH_MARKS | st.just("timestamp"), min_size=1, max_size=3))
    cells = draw(st.sampled_from([NUMBERS, NUMBERS, NUMBERS | ODD_CELLS]))
    row = st.lists(cells, min_size=len(names), max_size=len(names) + draw(st.sampled_from([0, 0, 1])))
    rows = draw(st.lists(row, max_size=3))
    times = st.lists(st.integers(0, 2**63) | cells, min_size=len(rows), max_size=len(rows))
    return draw(
        st.fixed_dictionaries(
            {"rows": st.just(rows)}, optional={"features": st.just(names), "timestamps": times}
        )
    )


def outcome(data):
    try:
        batch = decode_body(data, JSON)
    except InputError as error:
        return str(error)
    return (
        batch.features,
        batch.values.tobytes(),
        None if batch.timestamps is None else batch.timestamps.tobytes(),
    )


@settings(max_examples=600, derandomize=True, deadline=None)
@given(tables(), st.booleans())
def test_numbers_taken_as_arrays_give_what_lists_give(table, is_ascii):
    data = json.dumps(table, ensure_ascii=is_ascii).encode()
    assert outcome(data) == outcome(b" " + data)  # only a body that starts with its brace is taken so


@pytest.mark.parametrize(
    ("data", "wanted"),
    [
        (b'{"rows": [[1]], "rows": [[2]]}', [[2]]),
        (b'{"features": ["t[C]"], "rows": [[1.5], [2]]}', [[1.5], [2]]),
        (b'{"features": ["\\u005b"], "rows": [[[1]]]}', "expected a number"),
        (b'{"rows": [[1, [2, 3]], [[], 4]]}', "expected a number"),
    ],
)
def test_brackets_and_repeated_keys_in_a_table(data, wanted):
    if isinstance(wanted, str):
        assert wanted in outcome(data)
    else:
        assert decode_body(data, JSON).values.tolist() == wanted


def test_an_object_of_many_keys_is_not_searched_for_a_table():
    assert parse_table(b'{"rows": [[1]], "a": [], "b": [], "c": []}') is None


def test_gunzip_is_bounded():
    assert gunzip(gzip.compress(b"ab") + gzip.compress(b"c")) == b"abc"
    with pytest.raises(LimitError):
        gunzip(gzip.compress(bytes(MAX_BODY_BYTES + 1), 1))
    with pytest.raises(InputError, match="gzip"):
        gunzip(gzip.compress(b"abc")[:-3])


def test_many_streams_are_answered_one_by_one():
    batches = [
        {"stream": "a", **TABLE},
        {"stream": "b", "rows": [{"x": "?"}]},
        {"stream": "c", "rows": OBJECTS},
    ]
    (a, first), (b, error), (c, last) = decode_many(json.dumps({"batches": batches}).encode())
    assert (a, b, c, error.row, error.feature) == ("a", "b", "c", 0, "x")
    assert_array_equal(first.values, last.values)


def test_many_sparse_batches_share_one_limit():
    sparse = {"stream": "a", "rows": [{f"f{i}": 1} for i in range(1500)]}
    with pytest.raises(LimitError):
        decode_many(json.dumps({"batches": [sparse] * 2}).encode())


def assert_sound(data, media_type):
    try:
        batch = decode_body(data, media_type)
    except InputError as error:
        str(error).encode()
        return
    assert isinstance(batch, Batch)
    assert batch.values.shape == (len(batch), len(set(batch.features)))
    assert batch.values.size
    assert not np.isinf(batch.values).any()
    assert batch.timestamps is None or batch.timestamps.shape == (len(batch),)


KEYS = st.sampled_from(["features", "rows", "timestamps", "timestamp", "a", "b", ""])
DOCUMENTS = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | KEYS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
)


@settings(max_examples=300)
@given(DOCUMENTS)
def test_any_json_gives_a_batch_or_an_input_error(document):
    assert_sound(json.dumps(document).encode(), JSON)
    assert_sound(json.dumps({"features": ["a", "timestamp"], "rows": [document]}).encode(), JSON)


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=300)
@given(
    st.sampled_from([(json.dumps(TABLE).encode(), JSON), (b'{"a":1}\n{"b":2}', NDJSON), (npy(RECORDS), NPY)]),
    st.integers(0, 200),
    st.binary(max_size=4),
)
def test_damaged_bytes_give_a_batch_or_an_input_error(sample, at, damage):
    data, media_type = sample
    assert_sound(data[:at] + damage + data[at + len(damage) :], media_type)
