"""How well each model, at each code size, reconstructs rows that it never saw."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.neighbors import KNeighborsClassifier

from eigenstream.batch import Floats
from eigenstream.errors import InputError, LimitError
from eigenstream.formats.state import encode_state
from eigenstream.models.arrays import fill_missing
from eigenstream.models.autoencoder import Autoencoder
from eigenstream.models.base import Reducer
from eigenstream.models.moments import Moments
from eigenstream.models.registry import model_class

COMPARABLE = ("pca", "ica", "kernel_pca", "curvilinear", "autoencoder", "conv_autoencoder")
"""Not CCA, which needs to be told its groups, nor t-SNE, which cannot place new rows."""

FEWEST_ROWS = 10
MOST_FEATURES = 2000
MOST_CLASSES = 100
_WINDOWED_ROWS = 1000  # with fewer, most windows would span a gap left by held-out rows
_LONGEST_RUN = 200


@dataclass(frozen=True)
class Comparison:
    """Errors are mean squares of standardised readings, so always guessing the mean scores about 1."""

    model: str
    size: int
    mean_error: float
    worst_error: float
    worst_row: int
    learn_seconds: float
    encode_seconds_per_row: float
    state_bytes: int
    accuracy: float | None


def held_out_rows(n_rows: int) -> NDArray[np.bool_]:
    """Every fifth run of rows. Runs, because a row is much like the one before it; spread out, in case of sorting."""
    run = min(max(n_rows // 50, 1), _LONGEST_RUN)
    return np.equal(np.arange(n_rows) // run % 5, 2)


def default_sizes(n_features: int) -> list[int]:
    """Up to four powers of two below the number of features."""
    powers = [2**power for power in range(6) if 2**power < max(n_features, 2)]
    return powers if len(powers) <= 4 else [2, 4, 8, powers[-1]]


def compare(
    rows: Floats, labels: Floats | None = None, models: Sequence[str] = (), sizes: Sequence[int] = ()
) -> Iterator[Comparison]:
    """Fit each model with its defaults on four fifths of the rows, and judge it on the rest.

    Missing readings are filled with means and not judged. With `labels`, a nearest-neighbour classifier is
    fitted and judged on the codes of the same rows.
    """
    _check(rows, labels, models, sizes)
    held_out = held_out_rows(len(rows))
    filled = fill_missing(rows, rows[~held_out])
    with np.errstate(over="ignore", invalid="ignore"):
        moments = Moments.empty(rows.shape[1]).merge(filled[~held_out], None, 1.0)[0]
        scaled = ((filled - moments.mean) / moments.scale).clip(-1e100, 1e100)
    trial = _Trial(scaled, ~np.isnan(rows), held_out, labels)
    names = models or [
        name for name in COMPARABLE if name != "conv_autoencoder" or len(rows) >= _WINDOWED_ROWS
    ]
    if any("autoencoder" in name for name in names):
        Autoencoder(fit_steps=0).fit(np.eye(2))  # loads torch, which is no model's cost
    return (trial.run(name, size) for size in sizes or default_sizes(rows.shape[1]) for name in names)


def _check(rows: Floats, labels: Floats | None, models: Sequence[str], sizes: Sequence[int]) -> None:
    n_rows, n_features = rows.shape
    if n_rows < FEWEST_ROWS:
        raise InputError(f"A comparison needs at least {FEWEST_ROWS} rows, got {n_rows}.")
    if n_features > MOST_FEATURES:
        raise LimitError(
            f"A comparison takes up to {MOST_FEATURES} features, got {n_features}. Exclude some."
        )
    if unknown := [name for name in models if name not in COMPARABLE]:
        raise InputError(f'Model "{unknown[0]}" cannot be compared. Choose from: {", ".join(COMPARABLE)}.')
    if wrong := [size for size in sizes if not 1 <= size < max(n_features, 2)]:
        raise InputError(f"A code size must be from 1 to {max(n_features - 1, 1)} here, got {wrong[0]}.")
    if labels is not None and (classes := len(np.unique(labels))) > MOST_CLASSES:
        raise InputError(
            f"The labels have {classes} different values. Expected classes, up to {MOST_CLASSES}."
        )


@dataclass(frozen=True)
class _Trial:
    rows: Floats
    observed: NDArray[np.bool_]
    held_out: NDArray[np.bool_]
    labels: Floats | None

    def run(self, name: str, size: int) -> Comparison:
        model: Reducer = model_class(name)(n_components=size)
        started = time.process_time()
        model.fit(self.rows[~self.held_out])
        model.encode(self.rows[:1])  # PCA decomposes when it is first read
        learned = time.process_time()
        codes = model.encode(self.rows)
        encoded = time.process_time()
        observed = self.observed[self.held_out]
        squares = np.square(model.decode(codes[self.held_out]) - self.rows[self.held_out]) * observed
        errors = squares.sum(axis=1) / np.maximum(observed.sum(axis=1), 1)
        return Comparison(
            model=name,
            size=size,
            mean_error=float(squares.sum() / max(observed.sum(), 1)),
            worst_error=float(errors.max()),
            worst_row=int(np.flatnonzero(self.held_out)[errors.argmax()]),
            learn_seconds=learned - started,
            encode_seconds_per_row=(encoded - learned) / len(self.rows),
            state_bytes=len(encode_state("model", model.get_state())),
            accuracy=self._accuracy(codes),
        )

    def _accuracy(self, codes: Floats) -> float | None:
        if self.labels is None:
            return None
        labelled, classes = ~np.isnan(self.labels), np.unique(self.labels, return_inverse=True)[1]
        known, asked = labelled & ~self.held_out, labelled & self.held_out
        if not known.any() or not asked.any():
            return None
        classifier = KNeighborsClassifier(1).fit(codes[known], classes[known])
        return float(classifier.score(codes[asked], classes[asked]))
