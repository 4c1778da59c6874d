"""All that a group has learned, and how far it has read each member. Saved as one, so no row counts twice."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, field

import numpy as np

from eigenstream.batch import Batch, Floats
from eigenstream.detection.counters import Counters
from eigenstream.fleet.pairs import LARGEST_READING, PairMoments
from eigenstream.fleet.space import Space, rearrange
from eigenstream.formats.state import State, decode_state, encode_state

MAX_FEATURES = 256
MAX_MEMBERS = 2000
RECENT_ROWS = 30  # a member's place is the mean of so many
WILD_SPREADS = 100

_KIND = "pool"


@dataclass(frozen=True)
class Stretch:
    """A member's next rows, after up to RECENT_ROWS that were read before. The flags are by row."""

    generation: str  # no two streams share one, even of the same name
    batch: Batch
    end_row: int
    is_new: np.ndarray
    is_running: np.ndarray  # neither stopped nor under maintenance
    is_anomalous: np.ndarray


@dataclass
class Pool:
    moments: PairMoments = field(default_factory=PairMoments)
    shared: Sequence[str] = ()  # the moments also keep features that were shared once
    counters: Sequence[str] = ()
    space: Space | None = None
    cursors: dict[str, int] = field(default_factory=dict)  # by generation, the least recently read first
    places: dict[str, Floats] = field(default_factory=dict)  # of the members, by generation
    rows_learned: int = 0
    rows_missed: int = 0

    def arrange(self, shared: Sequence[str], counters: Collection[str]) -> None:
        """A feature that becomes a counter, or stops being one, changes its units and so starts again."""
        self.shared = tuple(shared) or self.shared
        before = self.moments.features
        features = tuple(dict.fromkeys([*self.shared, *before]))[:MAX_FEATURES]
        changed = set(counters).symmetric_difference(self.counters).intersection(features)
        if changed or features != tuple(before):
            self.moments.select(features, afresh=changed)
            lasting = ["" if name in changed else name for name in before]
            self.places = {
                each: rearrange(place[None], lasting, features)[0] for each, place in self.places.items()
            }
        self.counters = tuple(name for name in features if name in counters)

    def keep_members(self, generations: Collection[str]) -> None:
        """The cursors of those that have left stay a while, in case a stream gets its labels back."""
        self.places = {each: place for each, place in self.places.items() if each in generations}
        for gone in [each for each in self.cursors if each not in generations][:-MAX_MEMBERS]:
            del self.cursors[gone]

    def learn(self, stretches: Iterable[Stretch]) -> None:
        """Anomalous rows move their member, but not the space."""
        for stretch in stretches:
            values = self._readings(stretch)
            rows = values[stretch.is_new & stretch.is_running & ~stretch.is_anomalous]
            self.moments.add(rows)
            self.rows_learned += int((~np.isnan(rows)).any(axis=1).sum())
            recent = values[stretch.is_running][-RECENT_ROWS:]
            if (counts := (~np.isnan(recent)).sum(axis=0)).any():
                self.places[stretch.generation] = np.nansum(recent, axis=0) / np.where(counts, counts, np.nan)
            first_row = stretch.end_row - int(stretch.is_new.sum())
            self.rows_missed += first_row - self.cursors.pop(stretch.generation, first_row)
            self.cursors[stretch.generation] = stretch.end_row

    def decompose(self) -> None:
        seen = self.moments.seen
        if features := [name for name in self.shared if name in seen]:
            self.space = Space.of(self.moments, features, self.space)

    def member_places(self, generations: Sequence[str], features: Sequence[str]) -> Floats:
        places = np.array([self.places[each] for each in generations])
        return rearrange(
            places.reshape(len(generations), len(self.moments.features)), self.moments.features, features
        )

    def to_bytes(self) -> bytes:
        places = {
            "generations": [*self.places],
            "rows": self.member_places([*self.places], self.moments.features),
        }
        parts = {"moments": vars(self.moments), "space": self.space and asdict(self.space), "places": places}
        return encode_state(_KIND, vars(self) | parts)

    @classmethod
    def from_bytes(cls, data: bytes) -> Pool:
        state = decode_state(_KIND, data)
        parts: State = {
            "moments": PairMoments(**state["moments"]),
            "space": state["space"] and Space(**state["space"]),
            "places": dict(zip(state["places"]["generations"], state["places"]["rows"], strict=True)),
        }
        return cls(**state | parts)

    def _readings(self, stretch: Stretch) -> Floats:
        batch, features = stretch.batch, self.moments.features
        values = rearrange(batch.values, batch.features, features)
        if self.counters:
            counters, never = Counters(len(features)), np.zeros(len(batch), bool)
            counters.is_counter = np.isin(features, self.counters)
            stamps = np.full(len(batch), np.nan) if batch.timestamps is None else batch.timestamps
            counters.convert(values, stamps, never, never)
        values[np.abs(values) >= LARGEST_READING] = np.nan
        if (is_ordinary := stretch.is_running & ~stretch.is_anomalous).any():
            # A detector flags no lone reading, and one error code could bend the space for weeks.
            low, high = _fences(values[is_ordinary], self._pooled_spread())
            values[((values < low) | (values > high)) & is_ordinary[:, None]] = np.nan
        return values

    def _pooled_spread(self) -> Floats:
        if self.space is None:
            return np.zeros(len(self.moments.features))
        return rearrange(self.space.spread[None], self.space.features, self.moments.features).ravel()


def shared_features(members: Iterable[Sequence[str]]) -> list[str]:
    """Those that more than half of the members have, the commonest first."""
    described = [features for features in members if features]
    counts = Counter(name for features in described for name in features)
    return [name for name, count in counts.most_common(MAX_FEATURES) if 2 * count > len(described)]


def _fences(rows: Floats, pooled_spread: Floats) -> tuple[Floats, Floats]:
    """The readings beyond which lies nothing plausible, by the member's own range or by the group's."""
    ordered, last = np.sort(rows, axis=0), np.maximum((~np.isnan(rows)).sum(axis=0) - 1, 0)
    low, high = np.take_along_axis(ordered, np.array([last // 10, last - last // 10]), axis=0)
    spread = np.fmax(high - low, pooled_spread)
    reach = np.where(spread > 0, WILD_SPREADS * spread, np.inf)
    return low - reach, high + reach
