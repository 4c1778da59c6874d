import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from eigenstream_store.records import Status
from eigenstream_workers.recent import note_scores


@given(st.integers(1, 400), st.integers(1, 300))
def test_the_sparkline_has_the_peak_of_each_five_rows_however_they_came(rows, batch):
    scores, status = np.random.default_rng(rows).random(5 * rows), Status()
    scores[4::5] = np.nan
    for start in range(0, len(scores), batch):
        note_scores(status, start, scores[start : start + batch], now=1000.0)

    assert status.sparkline == np.nanmax(scores.reshape(-1, 5), axis=1).round(3).tolist()[-48:]
    assert (status.score, status.minute_peak(1000.0)) == (scores[-2], np.nanmax(scores))


def test_old_peaks_are_forgotten():
    status = Status()
    for second in range(200):
        note_scores(status, second, np.array([200.0 - second]), now=float(second))
    assert (len(status.recent_peaks), status.minute_peak(199.0)) == (7, 70.0)
