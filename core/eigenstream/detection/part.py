"""What the stages of a detector share: saved state, and features that come and go."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from eigenstream.formats.state import State
from eigenstream.models.arrays import Indices, shaped, take_features

Singles = NDArray[np.float32]
Flags = NDArray[np.bool_]

some = np.count_nonzero
"""As a test, four times as quick as `any` on a few rows."""


class Part:
    """A stage whose state is its public attributes: numbers and arrays.

    Snapshots share the arrays of what was learned, so those are replaced and never changed. The last axis of
    an array is the features, unless the array is named in `not_by_feature`. An axis that starts out empty may
    have any length.
    """

    not_by_feature: ClassVar[tuple[str, ...]] = ()

    def __init__(self, width: int) -> None:
        """The state before any row."""

    def get_state(self) -> State:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    @classmethod
    def from_state(cls, state: State, width: int) -> Self:
        """Raises KeyError, TypeError or ValueError if the state does not fit."""
        part = cls(width)
        for name, blank in part.get_state().items():
            setattr(part, name, _like(blank, state[name]))
        return part

    def select(self, source: Indices) -> Self:
        """A copy whose feature i was feature `source[i]`, or is new if that is -1."""
        part = type(self)(len(source))
        for name, value in self.get_state().items():
            if isinstance(value, np.ndarray) and name not in self.not_by_feature:
                blank = getattr(part, name)
                value = take_features(value, source, blank if blank.size else 0)
            setattr(part, name, value)
        return part

    def take(self, other: Self, features: Flags) -> None:
        """Take these features' state from another part of this kind and width."""
        for name, value in other.get_state().items():
            if isinstance(value, np.ndarray) and name not in self.not_by_feature:
                setattr(self, name, np.where(features, value, getattr(self, name)))

    @property
    def nbytes(self) -> int:
        return sum(getattr(value, "nbytes", 8) for value in vars(self).values())


def _like(blank: Any, saved: Any) -> Any:
    if isinstance(blank, np.ndarray):
        return shaped(saved, *(length or -1 for length in blank.shape), dtype=blank.dtype.type)
    return type(blank)(saved)
