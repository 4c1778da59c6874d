"""The readings around the start of an incident, which are kept with it and so outlive the stream's history."""

from dataclasses import dataclass
from typing import Any, Self

from numpy.typing import NDArray

from eigenstream.batch import Floats
from eigenstream.formats.state import decode_state, encode_state


@dataclass(frozen=True)
class Evidence:
    first_row: int
    features: list[str]
    timestamps: Floats
    score: NDArray[Any]
    observed: Floats  # rows by features
    expected: Floats

    def to_bytes(self) -> bytes:
        return encode_state("evidence", vars(self))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(**decode_state("evidence", data))
