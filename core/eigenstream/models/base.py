"""What every reducer shares: scikit-learn's interface, input checks and saved state."""

import functools
import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ValidationError
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_array, validate_data

from eigenstream.batch import Floats
from eigenstream.errors import InputError, StateError
from eigenstream.formats.state import State
from eigenstream.models.arrays import Indices
from eigenstream.models.options import Options

_FLOAT = np.dtype(np.float64)


class Reducer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, ABC):
    """A model that learns, batch by batch and in bounded memory, to turn rows into short codes and back.

    The scikit-learn methods check their input and call `learn`, `encode` and `decode`. Those three take
    finite float64 matrices on trust, for callers that have checked already.
    """

    options_type: ClassVar[type[Options]]
    half_life: float | None
    n_features_in_: int
    n_samples_seen_: int
    _matches_names = False

    @abstractmethod
    def _start(self, n_features: int) -> None:
        """Set up an empty model."""

    @abstractmethod
    def _learn(self, rows: Floats, weights: Floats | None) -> None:
        """Learn a block, or raise InputError and change nothing."""

    @abstractmethod
    def _save(self, training: bool) -> State: ...

    @abstractmethod
    def _load(self, state: State) -> None: ...

    @abstractmethod
    def encode(self, rows: Floats) -> Floats:
        """`transform` without input checks."""

    @abstractmethod
    def decode(self, codes: Floats) -> Floats:
        """`inverse_transform` without input checks."""

    @property
    @abstractmethod
    def n_components_(self) -> int:
        """The size of a code."""

    def reconstruct(self, rows: Floats) -> Floats:
        """Each row as the model expects it, without input checks."""
        return self.decode(self.encode(rows))

    def reconstruct_next(self, rows: Floats) -> Floats:
        """The same for rows that follow the last ones learned, which matters to a model of windows."""
        return self.reconstruct(rows)

    def learn(self, rows: Floats, weights: Floats | None = None) -> None:
        """`partial_fit` without input checks. A block that cannot be learned raises and changes nothing."""
        if not len(rows) or (weights is not None and not weights.any()):
            return
        if not self.is_fitted:
            self._begin(rows.shape[1])
        if weights is not None or not self._put_off(rows):
            with np.errstate(over="ignore", invalid="ignore"):  # each model checks its result instead
                self._learn(rows, weights)
        self.n_samples_seen_ += len(rows)

    def _put_off(self, rows: Floats) -> bool:
        """Whether the model has kept these rows, to learn them together with later ones."""
        return False

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Forget everything, and learn these rows."""
        rows = self._check_rows(X, reset=True)
        weights = _check_weights(sample_weight, len(rows))
        if weights is not None and not weights.any():
            raise InputError("Every sample weight is zero, so there is nothing to learn.")
        self._begin(rows.shape[1])
        self.learn(rows, weights)
        self._converge(rows, weights)
        return self

    def _converge(self, rows: Floats, weights: Floats | None) -> None:
        """The extra passes that `fit` can afford, for models that gain from them."""

    def partial_fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn one more batch, of any size from one row. A weight of 2 counts a row twice."""
        rows = self._check_rows(X, reset=not self.is_fitted)
        self.learn(rows, _check_weights(sample_weight, len(rows)))
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """Codes, of shape (rows, n_components_)."""
        return self.encode(self._check_query(X))

    def inverse_transform(self, X: ArrayLike) -> Floats:
        """The rows that these codes stand for, in the features' own units."""
        self._require_fitted()
        codes = check_array(X, dtype=np.float64)
        if codes.shape[1] != self.n_components_:
            raise InputError(f"Expected codes of {self.n_components_} numbers, got {codes.shape[1]}.")
        return self.decode(codes)

    def reconstruction_error(self, X: ArrayLike) -> Floats:
        """Each row's mean squared difference from its reconstruction, in the features' own units."""
        rows = self._check_query(X)
        errors: Floats = np.square(rows - self.reconstruct(rows)).mean(axis=1)
        return errors

    def get_state(self, training: bool = True) -> State:
        """All that `from_state` needs, without loss. `training=False` leaves out what only learning uses."""
        state: State = {"params": {name: _plain(getattr(self, name)) for name in _param_names(type(self))}}
        if self.is_fitted:
            state |= {
                "n_features": self.n_features_in_,
                "n_samples": self.n_samples_seen_,
                "names": _plain(getattr(self, "feature_names_in_", None)),
                "matches_names": self._matches_names,
                "model": self._save(training),
            }
        return state

    @classmethod
    def from_state(cls, state: State) -> Self:
        """The model that `get_state` saved. It can go on learning. Raises StateError if it is unsound."""
        try:
            model = cls(**{name: _plain(value) for name, value in state["params"].items()})
            model._check_params()
            if "model" in state:
                model._restore(state)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise StateError(f"The saved {cls.__name__} is damaged: {error}") from error
        return model

    def _restore(self, state: State) -> None:
        if not all(np.isfinite(numbers).all() for numbers in _numbers(state["model"])):
            raise ValueError("it holds a NaN or an infinity")
        self.n_features_in_, self.n_samples_seen_ = int(state["n_features"]), int(state["n_samples"])
        if self.n_features_in_ < 1 or self.n_samples_seen_ < 1:
            raise ValueError("it has no features or no rows")
        if state["names"] is not None:
            self.feature_names_in_ = np.array(state["names"], dtype=object).reshape(self.n_features_in_)
            self._matches_names = bool(state["matches_names"])
        self._load(state["model"])

    @property
    def nbytes(self) -> int:
        """Roughly the memory that the model holds."""
        return (
            sum(np.asarray(numbers).nbytes for numbers in _numbers(self._save(True))) if self.is_fitted else 0
        )

    @property
    def is_fitted(self) -> bool:
        return getattr(self, "n_samples_seen_", 0) > 0

    def __sklearn_is_fitted__(self) -> bool:
        return self.is_fitted

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def _require_fitted(self) -> None:
        if not self.is_fitted:
            raise NotFittedError(f"This {type(self).__name__} has learned nothing: call fit or partial_fit.")

    def _begin(self, n_features: int) -> None:
        self._check_params()
        self.n_features_in_, self.n_samples_seen_ = n_features, 0
        self._start(n_features)

    def name_features(self, names: Sequence[str]) -> None:
        """Name the columns given to `learn`. DataFrames are then matched by name, and arrays taken in order."""
        self.feature_names_in_, self._matches_names = np.array(names, dtype=object), True

    def _resize(self, n_features: int) -> None:
        self.n_features_in_ = n_features
        if hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        self._matches_names = False

    def _check_params(self) -> None:
        if self.half_life is not None and not self.half_life > 0:
            raise InputError(f"half_life must be a positive number of rows or None, got {self.half_life}.")
        try:
            self.options_type(
                **{name: _plain(getattr(self, name)) for name in self.options_type.model_fields}
            )
        except ValidationError as error:
            first = error.errors()[0]
            place = f"{first['loc'][0]}={first['input']!r}" if first["loc"] else type(self).__name__
            raise InputError(f"{place}: {first['msg']}.") from None

    def _find_columns(self, features: Sequence[int | str]) -> Indices:
        """The positions of features that are given by position or by column name."""
        names = getattr(self, "feature_names_in_", ())
        positions: dict[int | str, int] = {name: position for position, name in enumerate(names)}
        for feature in features:
            if not isinstance(feature, str) and 0 <= feature < self.n_features_in_:
                positions[feature] = feature
            elif feature not in positions:
                raise InputError(f"not among the {self.n_features_in_} features.", feature=str(feature))
        return np.array([positions[feature] for feature in features], dtype=np.intp)

    def _check_query(self, X: ArrayLike) -> Floats:
        self._require_fitted()
        return self._check_rows(X, reset=False)

    def _check_rows(self, X: Any, *, reset: bool) -> Floats:
        # scikit-learn's checks cost more than learning a small batch, and would pass a plain matrix.
        rows: Floats = X
        if reset:
            self._matches_names = False
        if self._matches_names:
            rows = self._match_names(X)
        elif reset or not self._is_plain_matrix(X):
            rows = validate_data(self, X, reset=reset, dtype=np.float64, order="C", ensure_all_finite=False)
        if not math.isfinite(np.vdot(rows, rows)) and not np.isfinite(rows).all():  # the first is far quicker
            row, column = np.argwhere(~np.isfinite(rows))[0].tolist()
            raise InputError(
                "expected a finite number, got NaN or infinity. Fill it in, or use a Detector, which can.",
                row=row,
                feature=str(getattr(self, "feature_names_in_", range(rows.shape[1]))[column]),
            )
        return rows

    def _match_names(self, X: Any) -> Floats:
        if hasattr(X, "columns"):
            columns = {str(column): column for column in X.columns}
            if absent := [name for name in self.feature_names_in_ if name not in columns]:
                raise InputError(
                    "this column is missing. Snapshot.transform can estimate it.", feature=absent[0]
                )
            X = X[[columns[name] for name in self.feature_names_in_]]
        rows: Floats = check_array(X, dtype=np.float64, order="C", ensure_all_finite=False)
        if rows.shape[1] != self.n_features_in_:
            raise InputError(f"Expected rows of {self.n_features_in_} features, got {rows.shape[1]}.")
        return rows

    def _is_plain_matrix(self, X: Any) -> bool:
        return (
            type(X) is np.ndarray
            and X.dtype == _FLOAT
            and X.ndim == 2
            and X.size == len(X) * self.n_features_in_ > 0
            and not hasattr(self, "feature_names_in_")
        )


@functools.cache
def _param_names(kind: type) -> list[str]:
    """As `get_params` finds them, which is too slow to repeat for each of thousands of streams."""
    return sorted(inspect.signature(kind).parameters)


def _check_weights(sample_weight: ArrayLike | None, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.shape != (n_rows,):
        raise InputError(f"Expected one sample weight for each of {n_rows} rows, got shape {weights.shape}.")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("Sample weights must be finite and not negative.")
    return weights


def _plain(value: Any) -> Any:
    """A parameter as JSON can hold it, with tuples for sequences."""
    if isinstance(value, list | tuple | range | np.ndarray):
        return tuple(_plain(item) for item in value)
    return value.item() if isinstance(value, np.generic) else value


def _numbers(state: Any) -> Iterator[Any]:
    if isinstance(state, dict | list | tuple):
        for value in state.values() if isinstance(state, dict) else state:
            yield from _numbers(value)
    elif isinstance(state, float | np.ndarray):
        yield state
