import numpy as np
import pytest

from benchmarks.judging import Run, judge
from benchmarks.series import load_sets


def test_a_folder_of_series_is_judged_from_n_train_on(tmp_path):
    (tmp_path / "smd").mkdir()
    labels = np.array([1, 0, 0, 0, 1, 1, 0, 0, 1, 0])
    causes = "[[4, 6, [0, 2]], [8, 9, [1]]]"
    np.savez(tmp_path / "smd/a", X=np.zeros((10, 3)), y=labels, n_train=3, names=list("abc"), causes=causes)
    [series] = load_sets(tmp_path)["smd"]
    score = np.array([0, 9, 9, 0, 0, 2, 0, 0, 0, 0.0])
    measures = judge([series], [Run(score, score > 1, np.array([[1, 3], [5, 6]]), ["b", "cba"])])
    assert np.diff(series.batch.timestamps).tolist() == [60] * 9
    assert measures.auc_pr == pytest.approx(1 / 3 + 2 / 3 * 3 / 7)
    assert (measures.alerts.recall, measures.alerts.precision, measures.alerts.delays) == (0.5, 1, (1,))
    assert (measures.cause_hits, measures.events_with_causes) == ([0.5], 2)
