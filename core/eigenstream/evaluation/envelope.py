"""Thinning for charts, which keeps every peak and every dip."""

import numpy as np

from eigenstream.batch import Floats


class Envelope:
    """The lowest and highest value in each of at most `points` stretches of `rows`; NaN where it has none."""

    def __init__(self, rows: range, points: int) -> None:
        self.rows = rows
        self.low = np.full(min(points, len(rows)), np.nan)
        self.high = self.low.copy()

    def add(self, first_row: int, values: Floats) -> None:
        """Take the values of consecutive rows. Those outside `rows` are passed over."""
        start, stop = max(first_row, self.rows.start), min(first_row + len(values), self.rows.stop)
        if start < stop:
            points = (np.arange(start, stop) - self.rows.start) * len(self.low) // len(self.rows)
            inside = values[start - first_row : stop - first_row]
            np.fmin.at(self.low, points, inside)
            np.fmax.at(self.high, points, inside)

    def first_row_of(self, point: int) -> int:
        return self.rows.start - (-point * len(self.rows) // len(self.low))
