import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eigenstream.evaluation.measures import AlertCounts, RowCounts, auc_pr, cause_hit_rate, runs


def flags(picture):
    return np.array([mark == "#" for mark in picture], bool)


def count(picture, *incidents):
    return AlertCounts.of(runs(flags(picture)), np.array(incidents, int).reshape(-1, 2), len(picture))


def test_auc_pr_is_the_mean_precision_at_each_labelled_row():
    assert auc_pr(np.array([4.0, 3, 2, 1]), flags("#.#.")) == pytest.approx((1 + 2 / 3) / 2)


def test_a_row_without_a_score_counts_as_zero():
    assert auc_pr(np.array([np.nan, 3, 2, 1]), flags("#...")) == pytest.approx(1 / 4)


def test_auc_pr_needs_a_labelled_row():
    assert math.isnan(auc_pr(np.ones(3), flags("...")))


def test_runs_reach_both_ends():
    assert runs(flags("##..#.#")).tolist() == [[0, 2], [4, 5], [6, 7]]


def test_alert_f1_on_a_worked_example():
    # Early for the first event, a second page for it, late for the second, and a false alarm.
    counts = count("..####....###...#...", (1, 3), (4, 6), (12, 14), (18, 19))
    precision = 2 / 4 * (12 - 3) / 12
    assert (counts.recall, counts.precision) == pytest.approx((2 / 3, precision))
    assert counts.f1 == pytest.approx(0.48)
    assert (counts.delays, counts.median_delay) == ((0, 2), 1)


def test_an_incident_that_never_ends_earns_nothing():
    counts = count("..#..#..", (0, 8))
    assert (counts.recall, counts.useful_incidents, counts.f1) == (1, 1, 0)


def test_incidents_before_the_judged_rows_are_left_out_or_cut():
    counts = count(".#..", (-9, 0), (-3, 2))
    assert (counts.incidents, counts.normal_rows_in_incidents) == (1, 1)


def test_counts_are_pooled_and_not_averaged():
    pooled = count("#.#.#.", (0, 1), (2, 3), (4, 5)) + count("#.....")
    assert (pooled.recall, pooled.precision) == (3 / 4, 1)


@given(st.text("#.", min_size=30, max_size=30), st.lists(st.tuples(st.integers(0, 29), st.integers(1, 12))))
def test_alert_counts_match_a_count_row_by_row(picture, starts_and_lengths):
    incidents = [range(start, min(start + length, 30)) for start, length in starts_and_lengths]
    events = [range(*span) for span in runs(flags(picture))]
    earliest_first = sorted(enumerate(incidents), key=lambda each: each[1].start)
    touching = [[n for n, rows in earliest_first if set(rows) & set(event)] for event in events]
    counts = count(picture, *[(rows.start, rows.stop) for rows in incidents])
    assert counts.events_found == sum(map(bool, touching))
    assert counts.useful_incidents == len({each[0] for each in touching if each})
    assert counts.normal_rows_in_incidents == len(
        {r for rows in incidents for r in rows if picture[r] == "."}
    )


def test_row_counts_on_a_worked_example():
    counts = RowCounts.of(flags("###....#.."), flags("#####....."))
    assert (counts.f1, counts.false_alarm_rate, counts.missed_alarm_rate) == pytest.approx((2 / 3, 0.2, 0.4))
    assert counts + counts == RowCounts(hits=6, false_alarms=2, misses=4, quiet=8)


def test_cause_hit_rate_looks_at_as_many_features_as_were_labelled():
    assert cause_hit_rate(["a", "b"], ["b", "c", "a"]) == 0.5
    assert cause_hit_rate(["a", "b", "c", "d"], ["d"]) == 0.25
