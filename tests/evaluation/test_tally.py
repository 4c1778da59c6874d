import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from eigenstream.detection.results import Result, Scores
from eigenstream.evaluation.measures import RowCounts, runs
from eigenstream.evaluation.tally import Tally


def tally_of(score, labels, batch_rows, first_row=0):
    tally = Tally(first_row)
    for row in range(0, len(score), batch_rows):
        part = score[row : row + batch_rows]
        scores = Scores(part, part, part, part > 1, np.zeros(len(part), np.uint8))
        tally.add(Result(row, scores, ()), labels[row : row + batch_rows])
    return tally


@given(st.integers(1, 300), st.integers(0, 150))
def test_batches_do_not_change_the_measures(batch_rows, first_row):
    rng = np.random.default_rng(batch_rows)
    labels = np.repeat(rng.random(60) < 0.4, 5)
    score = np.where(rng.random(300) < 0.1, np.nan, rng.exponential(1 + labels).round(1))
    tally = tally_of(score, labels, batch_rows, first_row)
    score, labels = score[first_row:], labels[first_row:]
    assert tally.auc_pr == pytest.approx(average_precision_score(labels, np.nan_to_num(score)))
    assert tally.events.tolist() == (runs(labels) + first_row).tolist()
    assert tally.row_counts == RowCounts.of(score > 1, labels)


def test_counting_scores_by_value_keeps_auc_pr_to_four_places():
    rng = np.random.default_rng(0)
    labels = rng.random(200_000) < 0.02
    score = rng.lognormal(0.3 * labels, 0.2)
    exact = average_precision_score(labels, score)
    assert tally_of(score, labels, 5000).auc_pr == pytest.approx(exact, abs=1e-4)
