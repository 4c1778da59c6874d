"""What a stream had learned at one moment: for queries, downloads and warm starts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from eigenstream.batch import Batch, Floats
from eigenstream.detection.components import Components
from eigenstream.detection.counters import Counters
from eigenstream.detection.errors import MEAN
from eigenstream.detection.exact import TILE
from eigenstream.detection.expectation import expect, own_share
from eigenstream.detection.features import LARGEST_READING, Layout, bounded, medians, unread
from eigenstream.detection.normal import Normal
from eigenstream.detection.results import Reason, Scores
from eigenstream.detection.scoring import row_errors
from eigenstream.detection.settings import Settings
from eigenstream.detection.spread import ROW_VIEWS
from eigenstream.detection.subspace import Subspace
from eigenstream.errors import InputError, StateError
from eigenstream.formats.checks import check_features
from eigenstream.formats.frames import as_batch, default_features
from eigenstream.formats.state import State, decode_state, encode_state
from eigenstream.limits import MAX_FEATURES
from eigenstream.models.arrays import shaped
from eigenstream.models.base import Reducer
from eigenstream.models.pca import IncrementalPCA

DAMAGE = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
"""What opening a state that does not fit can raise."""

_KIND = "snapshot"
_CELLS_AT_ONCE = 2**15
_UNSMOOTHED = np.array([[0.33], [0.6]], np.float32)  # one row strays farther than the average of several
_SAVED_SETTINGS = {"sensitivity", "n_components", "solver", "use_autoencoder", "models", "feature_rules"}


@dataclass(frozen=True, slots=True)
class Explanation:
    """Rows by the snapshot's features, in their own units. Only `observed` has NaN, where a reading is missing."""

    observed: Floats
    expected: Floats
    errors: Floats


class Snapshot:
    """A stream's models, to use without changing them.

    >>> snapshot = eigenstream.load("pump.safetensors")
    >>> codes = snapshot.transform(frame)

    Rows are matched by feature name; an array without names is taken in the order of `features`. A counter
    is given as its readings, and becomes a rate between consecutive rows, so that its first is missing.
    """

    def __init__(self, state: State) -> None:
        self.version: int | None = None if state["version"] is None else int(state["version"])
        self._state, self._settings, saved = (
            state,
            Settings.model_validate(state["settings"]),
            state["normal"],
        )
        self.features: tuple[str, ...] = tuple(saved["features"])
        self.is_counter = shaped(state["counters"], len(self.features), dtype=np.bool_)
        self.rows_learned = int(saved["rows_learned"])
        pca = Components.from_state(saved["components"], len(self.features))
        self.mean, self.scale = pca.covariance.mean, shaped(saved["scale"], len(self.features))
        self._spectrum, served = pca.spectrum, pca.spectrum.leading(pca.served(self._settings))
        self.components, self.explained_variance = served.directions, served.variances
        self.explained_variance_ratio = np.minimum(served.variances / (served.total or 1.0), 1.0)

    @cached_property
    def _normal(self) -> Normal:
        """Built on first use, as most snapshots are only saved."""
        return self.normal()

    @property
    def model_names(self) -> list[str]:
        """The keys of `models`, without building them."""
        saved = self._state["normal"]
        return ["pca", *["autoencoder"] * bool(saved["network"]["model"]), *saved["extras"].get("models", ())]

    @classmethod
    def of(cls, normal: Normal, counters: Counters) -> Snapshot:
        settings = normal.settings.model_dump(mode="json", include=_SAVED_SETTINGS, exclude_defaults=True)
        state = {"version": None, "settings": settings, "counters": counters.is_counter}
        return cls(state | {"normal": normal.get_state(training=False)})

    def normal(self) -> Normal:
        """A copy of the models, for a detector to go on from."""
        return Normal.from_state(self._state["normal"], self._settings)

    def get_state(self) -> State:
        return self._state | {"version": self.version}

    def to_bytes(self) -> bytes:
        return encode_state(_KIND, self.get_state())

    @cached_property
    def models(self) -> dict[str, Reducer]:
        """Estimators that take complete rows in the features' own units, with rates for counters."""
        count = len(self.components)
        pca = IncrementalPCA.from_spectrum(self.mean, self.scale, self._spectrum, count, self.rows_learned)
        models: dict[str, Reducer] = {"pca": pca}
        if self._normal.network.model is not None:
            models["autoencoder"] = self._normal.network.model.with_scaling(self.mean, self.scale)
        for model in models.values():
            model.name_features(self.features)
        return models | self._normal.extras.fitted

    @property
    def quality(self) -> dict[str, dict[str, Any]]:
        """Each model's mean squared error on standardised rows before it learned them, beside PCA's."""
        quality, network = {}, self._normal.network.model
        for name, (rows, error, pca_error) in zip(("pca", "autoencoder"), self._normal.held_out, strict=True):
            if rows > 0 and (name == "pca" or network is not None):
                size = network.n_components_ if network and name != "pca" else len(self.components)
                quality[name] = {"n_components": size, "error": error / rows, "pca_error": pca_error / rows}
        return quality | self._normal.extras.quality

    @property
    def problems(self) -> dict[str, str]:
        """Why a model that is turned on is not among `models`."""
        problem = self._normal.network.problem
        return ({"autoencoder": problem} if problem else {}) | self._normal.extras.problems

    def transform(self, rows: Any, model: str = "pca") -> Floats:
        """Each row's code. Missing readings are estimated from the others."""
        reducer, values = self._model(model), self._read(rows)
        with np.errstate(all="ignore"):
            if (missing := np.isnan(values)).any():
                standardised = bounded((values - self.mean) / self.scale)
                estimates = self._estimator.fill(standardised, missing, min(missing.sum(axis=1).max(), 24))
                values = np.where(missing, self.mean + estimates * self.scale, values)
            return _finite(reducer.encode(values)) if len(values) else np.empty((0, reducer.n_components_))

    @cached_property
    def _estimator(self) -> Subspace:
        return Subspace(self._spectrum, 1e-3, np.float64)

    def inverse_transform(self, codes: ArrayLike, model: str = "pca") -> Floats:
        """The rows that these codes stand for, in the features' own units."""
        reducer, values = self._model(model), as_batch(codes).values
        if not len(values):
            return np.empty((0, len(self.features)))
        if values.shape[1] != reducer.n_components_ or np.isnan(values).any():
            raise InputError(f"Expected codes of {reducer.n_components_} numbers each, with none missing.")
        with np.errstate(all="ignore"):
            return _finite(reducer.decode(bounded(values)))

    def score(self, rows: Any) -> Scores:
        """Each row's score by itself, with no regard to the rows before it or the time of day."""
        values = self._read(rows)
        score, pca_error, autoencoder_error = np.empty((3, len(values)))
        with np.errstate(all="ignore"):
            for part in _parts(values):
                errors, pca_error[part], autoencoder_error[part] = row_errors(self._normal, values[part])
                score[part] = self._normal.score(errors * _UNSMOOTHED)
        empty = unread(values)
        score[empty] = pca_error[empty] = autoencoder_error[empty] = np.nan
        return Scores(score, pca_error, autoencoder_error, score >= 1, empty * np.uint8(Reason.NO_READINGS))

    def departures(self, batch: Batch) -> Floats:
        """How far each feature's median is off, in standard deviations of its worst view. Takes rates."""
        seen = self._normal.standardise(self._align(batch))
        spreads = self._normal.row_spreads(self._normal.row_views(seen, ROW_VIEWS))
        if seen.excused is not None:
            spreads *= ~seen.excused[:, None]
        spreads = np.where(seen.present[:, None], spreads, np.nan)
        distances: Floats = np.abs(medians(spreads)).max(axis=0)
        return distances

    def explain(self, rows: Any) -> Explanation:
        """Each reading beside what the others imply, and its error, less what it owes to a broken neighbour."""
        return self._explain(self._read(rows))

    def explain_rates(self, batch: Batch) -> Explanation:
        """The same, for rows whose counters are rates already."""
        return self._explain(self._align(batch))

    def _explain(self, values: Floats) -> Explanation:
        expected, errors = np.empty((2, *values.shape))
        with np.errstate(all="ignore"):
            for part in _parts(values):
                expected[part] = _finite(expect(self._normal, values[part]))
                share = own_share(self._normal, values[part], expected[part])
                errors[part] = row_errors(self._normal, values[part])[0][:, MEAN] * share
        return Explanation(values, expected, errors)

    def drift_from(self, components: Floats, features: Sequence[str]) -> float:
        """The mean angle, in degrees, from these components to earlier ones, weighted by variance."""
        leading, basis = self.components[: len(components)], components.T
        if features != self.features:
            places = {name: place for place, name in enumerate(features)}
            shared = [(place, places[name]) for place, name in enumerate(self.features) if name in places]
            if not shared:
                return 90.0
            ours, theirs = np.array(shared).T
            leading, basis = leading[:, ours], np.linalg.qr(basis[theirs])[0]
        weights = self.explained_variance[: len(leading)]
        whole = weights @ np.square(leading).sum(axis=1)
        outside = weights @ np.square(leading - leading @ basis @ basis.T).sum(axis=1)
        return float(np.degrees(np.arcsin(min(outside / (whole or 1.0), 1.0) ** 0.5)))

    def _model(self, name: str) -> Reducer:
        if name not in self.models:
            problem = self.problems.get(name, f"It has {', '.join(self.models)}.")
            raise InputError(f'This snapshot has no model "{name}". {problem}')
        return self.models[name]

    def _read(self, rows: Any) -> Floats:
        batch = as_batch(rows)
        unnamed = list(batch.features) == default_features(len(self.features))
        if unnamed and set(batch.features).isdisjoint(self.features):
            batch = Batch(self.features, batch.values, batch.timestamps)
        if len(batch) and set(batch.features).isdisjoint(self.features):
            known = ", ".join(self.features[:5]) + ", ..." * (len(self.features) > 5)
            raise InputError(
                f"These rows have none of the snapshot's {len(self.features)} features: {known}."
            )
        values, counters, never = self._align(batch), Counters(len(self.features)), np.zeros(len(batch), bool)
        counters.is_counter = self.is_counter
        stamps = np.full(len(batch), np.nan) if batch.timestamps is None else batch.timestamps
        counters.convert(values, stamps, never, never)
        return values

    def _align(self, batch: Batch) -> Floats:
        return Layout.of(batch.features, self.features, self._normal.settings).align(batch.values)


def load(source: str | PathLike[str] | bytes) -> Snapshot:
    """Open a snapshot from a file or its bytes. It may be untrusted: a damaged one raises StateError."""
    state = decode_state(_KIND, source if isinstance(source, bytes) else Path(source).read_bytes())
    try:
        with np.errstate(all="ignore"):
            _check_numbers(state)
            snapshot = Snapshot(state)
            _check_models(snapshot)
    except DAMAGE as error:
        raise StateError(f"This snapshot is damaged: {str(error).splitlines()[0]}") from error
    return snapshot


def _check_numbers(state: State) -> None:
    if not all((np.abs(numbers, dtype=float) < 1e290).all() for numbers in _numbers(state)):
        raise ValueError("it holds a NaN or an infinity")
    features = state["normal"]["features"]
    if not 1 <= len(features) <= MAX_FEATURES or "covariance" in state["normal"]["components"]:
        raise ValueError("its size is wrong")
    check_features(features)


def _numbers(state: Any) -> Iterator[Any]:
    if isinstance(state, dict | list):
        for value in state.values() if isinstance(state, dict) else state:
            yield from _numbers(value)
    elif isinstance(state, float | np.ndarray):
        yield state


def _check_models(snapshot: Snapshot) -> None:
    normal = snapshot.normal()
    sizes: list[np.ndarray] = [
        normal.spread.variance,
        normal.spread.weight,
        normal.threshold.counts,
        normal.held_out,
    ]
    if any((values < 0).any() for values in [*sizes, *normal.habits.get_state().values()]):
        raise ValueError("a count or a variance is negative")
    if normal.scale.min() < 1 / LARGEST_READING**1.5 or np.abs([normal.mean, normal.scale]).max() > 1e120:
        raise ValueError("a mean or a scale is out of range")
    if len(normal.rhythm.peaks) > 1:  # only a checkpoint keeps each day's
        raise ValueError("its daily rhythm has the wrong size")
    modes = normal.modes
    if not len(modes.visits) == len(modes.offsets) == len(modes.left_at) or normal.rows_learned < 1:
        raise ValueError("its counts do not fit")
    for model in snapshot.models.values():
        if model.n_features_in_ != len(snapshot.features):
            raise ValueError("a model has other features than its stream")
    if not np.isfinite([*snapshot.explained_variance_ratio, *normal.gain.ravel()]).all():
        raise ValueError("its variances do not fit")
    snapshot.explain_rates(Batch(snapshot.features, normal.mean[None]))


def _parts(values: Floats) -> list[slice]:
    """Whole tiles, and few enough that the dozens of arrays made from a part stay in the cache."""
    size = TILE * max(_CELLS_AT_ONCE // TILE // values.shape[1], 1)
    return [slice(start, start + size) for start in range(0, len(values), size)]


def _finite(values: Floats) -> Floats:
    return np.nan_to_num(np.asarray(values, np.float64))
