"""What every decoder makes of a request, and the form in which it is staged."""

import math
from dataclasses import dataclass, field

import msgspec
import numpy as np

from eigenstream.errors import LimitError
from eigenstream.formats.samples.names import fit
from eigenstream.formats.samples.settings import Skip, Source

MAX_SAMPLES = 1_000_000  # in one request
MAX_SERIES = 200_000  # likewise
MAX_SERIES_NAME = 2048  # characters, before the labels that all of a target's series share are taken off

ENDED = -math.inf  # the value that says that a series has ended; an infinite reading is skipped


class Skipped(msgspec.Struct):
    """How many samples were not used, by reason, with an example of each."""

    counts: dict[Skip, int] = msgspec.field(default_factory=dict)
    examples: dict[Skip, str] = msgspec.field(default_factory=dict)

    def add(self, reason: Skip, example: str, count: int = 1) -> None:
        if reason in self.counts:
            self.counts[reason] += count
        elif count:
            self.counts[reason], self.examples[reason] = count, fit(example, 200)

    def merge(self, other: Skipped) -> None:
        for reason, count in other.counts.items():
            self.add(reason, other.examples.get(reason, ""), count)


class Packed(msgspec.Struct):
    source: Source
    names: list[str]
    series: bytes  # for each sample, an int32 position in `names`
    times: bytes
    values: bytes
    deliveries: bytes
    skipped: Skipped


@dataclass(slots=True)
class Samples:
    """One stream's share of a request. Times are Unix seconds, and NaN is a missing reading."""

    labels: dict[str, str] = field(default_factory=dict)
    series: list[str] = field(default_factory=list)
    times: list[float] = field(default_factory=list)
    values: list[float] = field(default_factory=list)
    # For samples that are timed by their arrival, and so look new when they come again: a number that stands
    # for the message, negative if it may have come before.
    deliveries: list[int] = field(default_factory=list)
    skipped: Skipped = field(default_factory=Skipped)
    is_transient: bool = False  # its name is that of one run of a program

    def __len__(self) -> int:
        return len(self.series)

    def add(self, series: str, time: float, value: float | None) -> None:
        """None says that the series has ended."""
        if value is None:
            value = ENDED
        elif math.isinf(value):
            self.skipped.add("infinite", series)
            value = math.nan
        self.series.append(series)
        self.times.append(time)
        self.values.append(value)

    def pack(self, source: Source) -> bytes:
        positions = {name: position for position, name in enumerate(dict.fromkeys(self.series))}
        check_counts(len(self), len(positions))
        packed = Packed(
            source,
            [name if len(name) <= MAX_SERIES_NAME else fit(name, MAX_SERIES_NAME) for name in positions],
            np.fromiter(map(positions.__getitem__, self.series), "<i4", len(self)).tobytes(),
            np.array(self.times, "<f8").tobytes(),
            np.array(self.values, "<f8").tobytes(),
            np.array(self.deliveries, "<i8").tobytes(),
            self.skipped,
        )
        return msgspec.msgpack.encode(packed)


@dataclass(slots=True)
class Decoded:
    """A request's samples, by the name that the source has for their stream."""

    source: Source
    streams: dict[str, Samples] = field(default_factory=dict)
    skipped: Skipped = field(default_factory=Skipped)  # of no stream
    problem: str | None = None  # the first thing that the sender should hear of

    def stream(self, name: str, labels: dict[str, str]) -> Samples:
        if (stream := self.streams.get(name)) is None:
            stream = self.streams[name] = Samples(labels)
        return stream


def check_counts(samples: int, series: int = 0) -> None:
    if samples > MAX_SAMPLES or series > MAX_SERIES:
        raise LimitError(
            f"The limit on a request is {MAX_SAMPLES:,} samples of {MAX_SERIES:,} series. Send smaller batches."
        )


unpack = msgspec.msgpack.Decoder(Packed).decode
