import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eigenstream.evaluation import charts
from eigenstream.evaluation.envelope import Envelope
from eigenstream.evaluation.summary import reading


def envelope_of(values, points=900):
    envelope = Envelope(range(len(values)), points)
    envelope.add(0, np.array(values, float))
    return envelope


def heights(chart):
    return [float(y) for y in re.findall(r",([^ Z]+)", chart.path)]


@given(st.integers(0, 99), st.integers(1, 100), st.integers(1, 40), st.integers(1, 70))
def test_an_envelope_holds_the_extremes_of_each_stretch(start, length, points, batch_rows):
    values = np.random.default_rng(start).normal(size=200)
    envelope = Envelope(range(start, start + length), points)
    for row in range(0, 200, batch_rows):
        envelope.add(row, values[row : row + batch_rows])
    edges = [envelope.first_row_of(point) for point in range(len(envelope.low) + 1)]
    stretches = np.split(values, edges)[1:-1]
    assert (edges[0], edges[-1]) == (start, start + length)
    assert envelope.low.tolist() == [each.min() for each in stretches]
    assert envelope.high.tolist() == [each.max() for each in stretches]


def test_one_high_score_in_a_million_is_drawn_above_the_threshold():
    score = np.full(1_000_000, 0.2)
    score[654_321] = 1.5
    chart = charts.score_chart(envelope_of(score))
    assert sum(height < chart.level for height in heights(chart)) == 1


def test_missing_readings_leave_a_gap():
    assert charts.reading_chart(envelope_of([1, 2, np.nan, 3])).path.count("M") == 2


@pytest.mark.parametrize("values", [[5, 5], [0, 1e-300], [-1.7e308, 1.7e308]])
def test_any_readings_stay_inside_the_plot(values):
    assert [0 < height < 100 for height in heights(charts.reading_chart(envelope_of(values)))] == [True] * 4


def test_the_axis_names_rows_that_have_no_time():
    ticks = charts.row_axis(envelope_of([np.nan] * 4000, 100), 2)
    assert [text for _, text in ticks] == ["row 1,000", "row 3,000"]


@pytest.mark.parametrize(
    ("value", "other", "text"),
    [
        (0.123456, 5, "0.1235"),
        (101325.31, 101325.92, "101,325.31"),
        (8_123_456.7, 0, "8,123,457"),
        (0, 0, "0"),
    ],
)
def test_a_reading_has_the_digits_that_set_it_apart(value, other, text):
    assert reading(value, other) == text
