"""The one shape that all input takes before it is stored, scored or transformed."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True, slots=True)
class Batch:
    """Rows of readings.

    `values` is rows by features, with NaN for a missing reading. `timestamps` is in Unix seconds, with NaN
    for a row that has none, or is None if no row has one.
    """

    features: tuple[str, ...]
    values: Floats
    timestamps: Floats | None = None

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice) -> Batch:
        timestamps = None if self.timestamps is None else self.timestamps[rows]
        return Batch(self.features, self.values[rows], timestamps)
