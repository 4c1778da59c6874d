"""The one step from staged samples to rows, whichever receiver they came through. It reads no clock."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

import msgspec
import numpy as np

from eigenstream.batch import Batch
from eigenstream.formats.samples import conventions
from eigenstream.formats.samples.grouping import Flags
from eigenstream.formats.samples.joiner import SAMPLE, SERIES, Joiner, Rows
from eigenstream.formats.samples.names import feature_name
from eigenstream.formats.samples.patterns import matcher
from eigenstream.formats.samples.samples import Packed, Skipped, unpack
from eigenstream.formats.samples.settings import SampleSettings, Skip, Source
from eigenstream.formats.samples.target import Target, is_up
from eigenstream.formats.timestamps import TIMESTAMP

MAX_AHEAD_S = 600  # one sample from the future would make all that follow it late
EARLIEST = -1e10  # the year 1653
DELIVERY_MEMORY_S = 30  # a message is acknowledged as soon as it is staged
MAX_DELIVERIES = 2000  # more than a bridge lets be under way


class _Saved(msgspec.Struct):
    source: Source = "json"
    target: Target = msgspec.field(default_factory=Target)
    is_exporter: bool = False
    deliveries: dict[int, float] = msgspec.field(default_factory=dict)  # with their arrival
    names: list[str] = msgspec.field(default_factory=list)
    series: bytes = b""
    waiting: bytes = b""
    recent_times: bytes = Joiner().recent_times.tobytes()
    rows_made: int = 0
    is_wary: bool = True


class Assembly:
    """Open it on the last step's `state`, `add` what was staged since, and `take_batches`."""

    def __init__(self, state: bytes, settings: SampleSettings) -> None:
        self._saved = saved = msgspec.msgpack.decode(state, type=_Saved) if state else _Saved()
        self._settings = settings
        self._joiner = Joiner(
            saved.names,
            np.frombuffer(saved.series, SERIES).copy(),
            np.frombuffer(saved.waiting, SAMPLE),
            np.frombuffer(saved.recent_times, "<f8"),
            saved.rows_made,
            saved.is_wary,
        )
        self.skipped = Skipped()
        self.used = 0

    @property
    def source(self) -> Source:
        return self._saved.source

    @property
    def waiting(self) -> int:
        return len(self._joiner.waiting)

    @property
    def due(self) -> float | None:
        """When a row will be ready even if nothing comes."""
        return self._joiner.due

    def state(self) -> bytes:
        joiner, saved = self._joiner, self._saved
        saved.names, saved.rows_made, saved.is_wary = joiner.names, joiner.rows_made, joiner.is_wary
        saved.series, saved.waiting = joiner.series.tobytes(), joiner.waiting.tobytes()
        saved.recent_times = joiner.recent_times.tobytes()
        return msgspec.msgpack.encode(saved)

    def add(self, data: bytes, arrived_at: float) -> None:
        packed = unpack(data)
        self._saved.source = packed.source
        self.skipped.merge(packed.skipped)
        samples = _samples_of(packed, arrived_at)
        if packed.deliveries:
            samples = self._without("repeated", self._came_before(packed, arrived_at), samples, packed)
        samples = self._without("future", samples["time"] > arrived_at + MAX_AHEAD_S, samples, packed)
        samples = self._without("malformed", samples["time"] < EARLIEST, samples, packed)
        if packed.source == "prometheus":
            samples = self._follow_target(samples, packed.names)
        wanted = np.array([name is not None for name in self._features(packed.names)], bool)
        samples = self._without("excluded", ~wanted[samples["series"]], samples, packed)
        numbers, present = np.full(len(wanted), -1), np.unique(samples["series"])
        numbers[present] = self._joiner.number([packed.names[each] for each in present.tolist()])
        samples = self._without("too_many_series", numbers[samples["series"]] < 0, samples, packed)
        samples["series"] = numbers[samples["series"]]
        self._joiner.add(samples, self.skipped)

    def take_batches(self, now: float, heard_since: float = 0.0) -> list[Batch]:
        joiner = self._joiner
        joiner.forget_ended()
        features = self._features(joiner.names)
        if None in features:  # the rules have changed, or the target has turned out to be an exporter
            waiting, example = self.waiting, joiner.names[features.index(None)]
            joiner.keep(np.array([name is not None for name in features]))
            self.skipped.add("excluded", example, waiting - self.waiting)
        rows = joiner.take_rows(now, heard_since, self._settings.wait, self.skipped)
        if rows is None:
            return []
        self.used += len(rows.values)
        return list(_batches(rows, [name for name in features if name is not None]))

    def take_leave(self) -> bool:
        """True once, when the source has gone and its last row is made."""
        if leaves := self._saved.target.has_left and not self.waiting:
            self._saved.target.has_left = False
        return leaves

    def _features(self, names: Sequence[str]) -> list[str | None]:
        saved = self._saved
        choose = _chooser(self._settings, saved.source, saved.is_exporter)
        return [*map(choose, map(saved.target.shorten, names) if saved.target.shared_pairs else names)]

    def _follow_target(self, samples: np.ndarray, names: Sequence[str]) -> np.ndarray:
        """`up` is no feature: a target that is down has no rows, and so falls silent."""
        self._saved.is_exporter |= any(conventions.EXPORTER_MARK in name for name in names)
        ups = np.array([*map(is_up, names)], bool)[samples["series"]]
        for series, time, value, _ in samples[ups].tolist():
            self._saved.target.note(names[series], time, value)
        return np.compress(~ups, samples)

    def _came_before(self, packed: Packed, arrived_at: float) -> Flags:
        deliveries, known = np.frombuffer(packed.deliveries, "<i8"), self._saved.deliveries
        repeated = (deliveries < 0) & np.isin(-deliveries, list(known))
        if (deliveries > 0).any():  # a broker sends all its repeats before anything new
            known = {each: time for each, time in known.items() if time > arrived_at - DELIVERY_MEMORY_S}
        known |= dict.fromkeys(np.abs(deliveries[deliveries != 0]).tolist(), arrived_at)
        self._saved.deliveries = dict(list(known.items())[-MAX_DELIVERIES:])
        return repeated

    def _without(self, reason: Skip, unwanted: Flags, samples: np.ndarray, packed: Packed) -> np.ndarray:
        if count := int(np.count_nonzero(unwanted)):
            self.skipped.add(reason, packed.names[samples["series"][unwanted.argmax()]], count)
        return samples[~unwanted] if count else samples


def _samples_of(packed: Packed, arrived_at: float) -> np.ndarray:
    samples = np.empty(len(packed.times) // 8, SAMPLE)
    samples["series"], samples["arrival"] = np.frombuffer(packed.series, "<i4"), arrived_at
    samples["time"], samples["value"] = (
        np.frombuffer(packed.times, "<f8"),
        np.frombuffer(packed.values, "<f8"),
    )
    return samples


@lru_cache(maxsize=32)
def _chooser(settings: SampleSettings, source: Source, is_exporter: bool) -> Callable[[str], str | None]:
    """From a series to its feature, or to None if it is left out."""
    is_included, is_excluded = matcher(settings.include), matcher((*settings.exclude, TIMESTAMP))
    is_left_out = matcher(conventions.LEFT_OUT[source] + conventions.ABOUT_THE_EXPORTER * is_exporter)

    @lru_cache(maxsize=16_384)
    def choose(series: str) -> str | None:
        # Defaults go by the metric alone, as a label's value may hold anything.
        is_wanted = is_included(series) if settings.include else not is_left_out(series.partition("{")[0])
        return feature_name(series) if is_wanted and not is_excluded(series) else None

    return choose


def _batches(rows: Rows, features: Sequence[str]) -> Iterator[Batch]:
    """Rows without a reading are left out, and features come in the order of their names."""
    names = sorted(set(features))
    positions = {name: position for position, name in enumerate(names)}
    columns = np.array([positions[name] for name in features])[rows.series]
    order = np.flatnonzero(np.isfinite(rows.values))
    parts = [order[np.argsort(rows.rows[order], kind="stable")]]
    while parts and len(part := parts.pop()):
        used_rows, row = np.unique(rows.rows[part], return_inverse=True)
        used_columns, column = np.unique(columns[part], return_inverse=True)
        if len(used_rows) * len(used_columns) > 8 * len(part) + 4096:  # mostly empty cells
            middle = np.searchsorted(row, len(used_rows) // 2)
            parts += [part[middle:], part[:middle]]
            continue
        values = np.full((len(used_rows), len(used_columns)), np.nan)
        values[row, column] = rows.values[part]
        yield Batch(tuple(names[each] for each in used_columns.tolist()), values, rows.times[used_rows])
