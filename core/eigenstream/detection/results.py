"""What a detector gives back."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from eigenstream.batch import Floats

Verdict = Literal["normal", "fault"]
Resolution = Literal["recovered", "verdict", "accepted", "reset"]


class Reason(IntEnum):
    """Why a row has no score. The numbers are stored, so they never change."""

    SCORED = 0
    WARMING_UP = 1
    NO_READINGS = 2
    INACTIVE = 3
    MAINTENANCE = 4
    FAILED = 5


@dataclass(frozen=True, slots=True)
class Scores:
    """One entry per row. A score of 1 is the alert threshold; NaN means no score, and `reason` says why."""

    score: Floats
    pca_error: Floats
    autoencoder_error: Floats
    anomalous: NDArray[np.bool_]
    reason: NDArray[np.uint8]


@dataclass(frozen=True, slots=True)
class Cause:
    """A feature's share of an incident's error, with its reading and the expected one in its own units."""

    feature: str
    share: float
    observed: float
    expected: float


@dataclass(frozen=True, slots=True)
class Incident:
    """One fault. `number` counts a detector's incidents from 0. Times are the sender's, in Unix seconds."""

    number: int
    kind: Literal["anomaly", "drift"]
    state: Literal["open", "resolved"]
    first_row: int
    last_row: int
    peak_row: int
    peak_score: float
    causes: tuple[Cause, ...]
    started_at: float | None = None
    last_anomalous_at: float | None = None
    resolved_at: float | None = None
    resolution: Resolution | None = None
    verdict: Verdict | None = None


@dataclass(frozen=True, slots=True)
class Result:
    """The scores of a batch, and the latest state of each incident that it opened, changed or resolved."""

    first_row: int
    scores: Scores
    incidents: tuple[Incident, ...]
