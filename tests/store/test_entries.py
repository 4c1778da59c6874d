"""Rows come out of the log's entries bit for bit, however they are packed."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from eigenstream.batch import Batch
from eigenstream_store.entries import Entry, NewEntry, row_entries

ODD = [np.nan, -0.0, np.inf, 5e-324, 1e308, -(2.0**31), 2.0**31, 2.0**53, 0.1 + 0.2]


def share_stored(values, timed=False, history=False, name="x"):
    """The entry's size against the readings' own, once they have been found intact."""
    times = np.arange(len(values)) + 0.5 if timed else None
    batch = Batch(tuple(f"{name}{n}" for n in range(values.shape[1])), values, times)

    (new,) = row_entries(batch, history)
    entry = Entry(len(batch), 1, "rows", 0.0, new.shrunk().data)
    opened = entry.batch()

    assert opened.features == entry.features == batch.features
    assert opened.values.shape == values.shape
    assert opened.values.tobytes() == values.tobytes()
    assert len(entry.history) == history * len(values)
    np.testing.assert_array_equal(opened.timestamps, times)
    return len(entry.data) / values.nbytes


@given(arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=20)), st.booleans(), st.text(max_size=5))
def test_any_batch_survives_packing(values, timed, name):
    share_stored(np.asfortranarray(values), timed, name=name)


@given(
    st.integers(1, 300),
    st.lists(st.tuples(st.integers(-12, 12), st.integers(0, 10)), min_size=1, max_size=12),
    st.lists(st.tuples(st.integers(0, 10**6), st.sampled_from(ODD) | st.floats()), max_size=20),
    st.booleans(),
    st.booleans(),
)
def test_decimals_of_any_scale_survive_among_other_readings(rows, features, others, timed, history):
    noise = np.random.default_rng(rows).normal(size=rows)
    values = np.column_stack(
        [
            (noise * 10.0**digits).round() * 10 ** max(-places, 0) / 10 ** max(places, 0)
            for places, digits in features
        ]
    )
    for place, value in others:
        values.flat[place % values.size] = value
    share_stored(values, timed, history)


def test_short_readings_take_half_the_room_despite_gaps_and_spikes():
    noise = np.random.default_rng(0).normal(size=(1000, 4))
    values = np.column_stack(
        [
            (20 + noise[:, 0]).round(2),
            (noise[:, 1] * 1e6).round(),
            (noise[:, 2] / 1e4).round(9),
            noise[:, 3] > 0,
        ]
    )
    values[1 : len(ODD) + 1, 0] = ODD
    assert share_stored(values) == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("short_every", [1000, 32], ids=["all", "but the sampled rows"])
def test_long_readings_take_no_more_room_than_their_own(short_every):
    values = np.random.default_rng(0).normal(size=(1000, 4))
    values[::short_every] = 1.5
    assert share_stored(values) == pytest.approx(1, abs=0.01)


def test_an_order_is_stored_as_it_is():
    assert NewEntry("settings", b"{}" * 1000).shrunk().data == b"{}" * 1000
