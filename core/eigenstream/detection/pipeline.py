"""The stages that a stream's rows pass through once it has a model: score, follow incidents, learn."""

from collections.abc import Collection
from itertools import compress
from typing import Self

import numpy as np

from eigenstream.batch import Batch, Floats
from eigenstream.detection import adoption, learning
from eigenstream.detection.block import Block
from eigenstream.detection.cases import Scored
from eigenstream.detection.clock import Times
from eigenstream.detection.counters import Counters
from eigenstream.detection.exact import hold
from eigenstream.detection.history import History
from eigenstream.detection.incidents import Episode, Incidents
from eigenstream.detection.normal import Normal
from eigenstream.detection.part import Flags
from eigenstream.detection.rhythm import excess_of
from eigenstream.detection.scoring import Errors, stream_errors
from eigenstream.detection.settings import Settings
from eigenstream.detection.threshold import Threshold
from eigenstream.formats.state import State
from eigenstream.limits import MAX_FEATURES
from eigenstream.models.arrays import take_features

_LEAST_ABSENCE_ROWS = 1000
_ABSENCE_MARGIN = 20  # times a feature's usual interval


class Pipeline:
    def __init__(self, normal: Normal, counters: Counters) -> None:
        self.normal = normal
        self.counters = counters
        self.history = History(len(normal.features))
        self.block = Block(len(normal.features))
        self.position = 0
        """The count of rows scored."""

    @classmethod
    def found(cls, first: Batch, known_counters: Collection[str], settings: Settings) -> Self:
        counters, values = _meet(first, known_counters, settings)
        pipeline = cls(learning.found(first.features, values, settings), counters)
        last = hold(values, ~np.isnan(values), values[0])[-1:]
        pipeline.history.settle(pipeline.normal.standardise(last).rows[0])
        return pipeline

    @classmethod
    def resume(cls, normal: Normal, is_counter: Flags, settings: Settings) -> Self:
        """Go on from a snapshot's models."""
        counters = Counters(len(is_counter))
        counters.is_counter = is_counter
        normal.components.thaw(normal.scale, normal.settings)
        learning.configure(normal, settings)
        return cls(normal, counters)

    def score(
        self, numbers: np.ndarray, values: Floats, times: Times, incidents: Incidents | None
    ) -> tuple[Floats, Errors]:
        """Score rows within one block, and keep them for learning. Warming up, there are no `incidents`."""
        normal, settings, last = self.normal, self.normal.settings, self.history.reading.copy()
        if self.block.is_empty:
            self.block.trend = self.history.trend.copy()
        errors = stream_errors(normal, self.history, values, self.counters.is_counter, times, self.position)
        measures = Threshold.measure(errors.unusual)
        scores = normal.threshold.score(measures, normal.sensitivity)
        marks = np.ones((len(values), 3), bool)
        marks[:, Block.LATE] = times.late
        counted = errors.present
        if incidents is not None and (incidents.open or scores.max() >= 1):
            # As with errors, a reading stands until the next. One that is late stands only for its own row.
            in_order = ~np.isnan(values) & ~times.late[:, None]
            held = np.where(np.isnan(values), hold(values, in_order, last)[1:], values)
            rows = Scored(normal, self.position, numbers, held, times, errors.errors, errors.unusual, scores)
            healthy, marks[:, Block.BRIEF], ended = incidents.follow(rows)
            if settings.robust:
                marks[:, Block.HEALTHY] = healthy
                counted = healthy[:, None] & counted
                for stay in ended:
                    self.block.add_stay(stay)
        self.block.add_spreads(errors.spreads, counted, normal.spread_limit)
        self.block.add(values, excess_of(errors.smoothed), times.stamps, measures, marks)
        self.position += len(values)
        return scores, errors

    def take_block(self) -> Block:
        block, self.block = self.block, Block(len(self.normal.features))
        block.join()
        return block

    def learn(self, block: Block) -> None:
        rests = self.history.take_finished_rests()
        self.counters.watch(block.values, block.marks[:, Block.LATE])
        for sample, start, end in block.stays:
            if (offset := adoption.offset_of(self.normal, sample)).any():
                self.normal.modes.visit(offset, self.normal.scale, start, end)
        normal, mean, scale = self.normal, self.normal.mean, self.normal.scale
        learning.learn(normal, block, rests)
        self.history.rebase(scale / normal.scale, (mean - normal.mean) / normal.scale)

    def adopt(self, episode: Episode, features: Flags, *, lasts: bool) -> None:
        """Take the state of these features in this episode as normal from now on."""
        repeats = (np.diff(episode.sample, axis=0) == 0).sum(axis=0) > len(episode.sample) / 2
        resting = (
            features
            & np.isfinite(self.normal.stuck_after)
            & (repeats | (self.history.rest > self.normal.stuck_after))
        )
        if len(episode.sample):
            latest, earlier = (np.where(features, rows, np.nan) for rows in (episode.sample, episode.trail))
            scale = self.normal.scale
            adoption.adopt(self.normal, latest, earlier, resting, lasts=lasts)
            self.history.rebase(scale / self.normal.scale, np.zeros_like(scale))
        self.history.restart(features)

    def leaving(self) -> Flags:
        """The features that have vanished, are now ignored, or have turned out to be counters or not."""
        normal = self.normal
        leaving = self.history.absence > np.maximum(
            _LEAST_ABSENCE_ROWS, _ABSENCE_MARGIN / normal.habits.presence
        )
        leaving |= self.counters.recognise(normal.rules) != self.counters.is_counter
        leaving |= normal.rules.ignored
        return leaving

    def counter_names(self, earlier: list[str]) -> list[str]:
        """The features that move like counters, with those of the earlier ones that are still away."""
        features = self.normal.features
        found = compress(features, self.counters.recognise(self.normal.rules))
        return [*sorted(set(earlier).difference(features)), *found][-MAX_FEATURES:]

    def rearrange(self, kept: Flags, arriving: Batch, known_counters: Collection[str]) -> np.ndarray:
        """Between blocks, drop features and take in others. Says where each feature was, or -1."""
        source = np.concatenate([kept.nonzero()[0], np.full(len(arriving.features), -1)])
        features = (*(self.normal.features[place] for place in source[source >= 0]), *arriving.features)
        counters, values = _meet(arriving, known_counters, self.normal.settings)
        scale = take_features(self.normal.scale, source)
        learning.rearrange(self.normal, features, source, values)
        self.counters, self.history = self.counters.select(source), self.history.select(source)
        self.history.rebase(scale / self.normal.scale, np.zeros(len(source)))
        self.block = Block(len(source))
        if (new := source < 0).any():
            self.counters.take(counters.select(np.where(new, new.cumsum() - 1, -1)), new)
        return source

    @property
    def nbytes(self) -> int:
        return self.normal.nbytes + self.counters.nbytes + self.history.nbytes + self.block.nbytes

    def get_state(self) -> State:
        parts = {"counters": self.counters, "history": self.history, "block": self.block}
        state = {name: part.get_state() for name, part in parts.items()}
        return state | {"normal": self.normal.get_state(training=True), "position": self.position}

    @classmethod
    def from_state(cls, state: State, settings: Settings) -> Self:
        normal = Normal.from_state(state["normal"], settings)
        width = len(normal.features)
        pipeline = cls(normal, Counters.from_state(state["counters"], width))
        pipeline.history = History.from_state(state["history"], width)
        pipeline.block, pipeline.position = Block.from_state(state["block"], width), int(state["position"])
        return pipeline


def _meet(first: Batch, known: Collection[str], settings: Settings) -> tuple[Counters, Floats]:
    """Which of these new features are counters, and their first rows with rates for those."""
    assert first.timestamps is not None
    values, never = first.values.copy(), np.zeros(len(first), bool)
    counters = Counters.meet(first.features, values, known, settings)
    counters.convert(values, first.timestamps, never, never)
    return counters, values
