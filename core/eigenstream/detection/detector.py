"""The detector: rows in, scores and incidents out."""

from collections.abc import Iterator
from typing import Any, Literal, Self

import numpy as np
from pydantic import ValidationError

from eigenstream.batch import Batch, Floats
from eigenstream.detection import learning
from eigenstream.detection.baseline import Baseline
from eigenstream.detection.block import WARM_UP_ROWS, Block, block_end
from eigenstream.detection.cases import Case
from eigenstream.detection.clock import Clock, Times
from eigenstream.detection.exact import TILE
from eigenstream.detection.features import Layout, Newcomers, unread
from eigenstream.detection.gate import Gate
from eigenstream.detection.incidents import Incidents
from eigenstream.detection.part import Flags, some
from eigenstream.detection.pipeline import Pipeline
from eigenstream.detection.results import Incident, Reason, Resolution, Result, Scores, Verdict
from eigenstream.detection.settings import Settings
from eigenstream.detection.snapshot import DAMAGE, Snapshot
from eigenstream.errors import InputError, StateError
from eigenstream.formats.frames import as_batch
from eigenstream.formats.state import State, decode_state, encode_state
from eigenstream.limits import MAX_FEATURES

_KIND = "checkpoint"
_FOUNDER_READINGS = 8
_NEWCOMER_READINGS = 32
_COUNTS = ("rows_seen", "rows_unlearned", "revision", "_rows_taken")


class Detector:
    """Scores each row by what it has learned from the rows before, and reports faults as incidents.

    >>> detector = Detector(sensitivity=1.2)
    >>> result = detector.process(frame)
    >>> result.scores.score, result.incidents

    The same rows in the same order give the same scores, incidents and checkpoint, however they are batched.
    It reads no clock. It is not safe to share between threads; its snapshots are.
    """

    def __init__(self, settings: Settings | None = None, **overrides: Any) -> None:
        self.settings = _own_settings(settings, overrides)
        self.rows_seen = 0
        self.rows_unlearned = 0
        """Rows of blocks that could not be learned."""
        self.revision = 0
        """Grows whenever a new snapshot would differ."""
        self._gate, self._clock, self._incidents = Gate(), Clock(), Incidents()
        self._baseline: Baseline | None = None
        self._found_counters: list[str] = []  # taken out of the model, to come back as rates
        self._start(None, 0)

    def _start(self, pipeline: Pipeline | None, rows_taken: int) -> None:
        self._pipeline, self._rows_taken, self._newcomers = pipeline, rows_taken, Newcomers()
        self._layout: Layout | None = None

    @property
    def features(self) -> tuple[str, ...]:
        return self._newcomers.names if self._pipeline is None else self._pipeline.normal.features

    @property
    def rows_learned(self) -> int:
        return 0 if self._pipeline is None else self._pipeline.normal.rows_learned

    @property
    def warm_up_progress(self) -> float:
        return min(self._rows_taken / WARM_UP_ROWS, 1.0)

    @property
    def state(self) -> Literal["warming_up", "normal", "anomalous"]:
        if self._rows_taken < WARM_UP_ROWS:
            return "warming_up"
        return "anomalous" if self._open_cases() else "normal"

    @property
    def open_incidents(self) -> tuple[Incident, ...]:
        return tuple(case.describe(features) for case, features in self._open_cases())

    @property
    def nbytes(self) -> int:
        """Roughly the memory that it holds."""
        return 30_000 + self._newcomers.nbytes + (0 if self._pipeline is None else self._pipeline.nbytes)

    def process(self, rows: Any, timestamps: Any = None, *, arrivals: Floats | None = None) -> Result:
        """Score these rows and then learn them. Takes a Batch, a DataFrame, an array, or dicts of readings.

        `arrivals` stand in for timestamps in judging maintenance windows, and for nothing else.
        """
        batch = as_batch(rows, timestamps)
        stamps = np.full(len(batch), np.nan) if batch.timestamps is None else batch.timestamps.astype(float)
        figures = np.full((3, len(batch)), np.nan)
        reasons, resumed = np.zeros(len(batch), np.uint8), np.zeros(len(batch), bool)
        if len(batch) and (self.settings.active_when or self.settings.maintenance):
            reasons, resumed = self._gate.judge(
                batch, stamps if arrivals is None else arrivals, self.settings
            )
        with np.errstate(all="ignore"):
            for chunk in self._chunks(batch, stamps, reasons):
                times = self._clock.advance(stamps[chunk], resumed[chunk])
                self._take(batch, chunk, times, figures, reasons)
        first_row, self.rows_seen = self.rows_seen, self.rows_seen + len(batch)
        scores = Scores(figures[0], figures[1], figures[2], figures[0] >= 1, reasons)
        return Result(first_row, scores, self._incidents.take_changes())

    def _chunks(self, batch: Batch, stamps: Floats, reasons: np.ndarray) -> Iterator[np.ndarray]:
        """The places of the rows to take, in runs within which the model cannot change."""
        empty = unread(batch.values)
        if some(empty):
            reasons[empty & (reasons == 0)] = Reason.NO_READINGS
        places = (reasons == 0).nonzero()[0]
        while len(places):
            count = block_end(self._rows_taken) - self._rows_taken
            count = self._rows_until_acceptance(stamps[places[:count]])
            yield places[:count]
            places = places[count:]

    def _rows_until_acceptance(self, stamps: Floats) -> int:
        """How many of these rows can go by before an incident might be due to be accepted."""
        limit = self.settings.accept_after
        if (
            self._pipeline is None
            or limit is None
            or len(stamps) <= (least := TILE - self._pipeline.position % TILE)
        ):
            return len(stamps)
        ages = [
            self._clock.elapsed - case.opened_elapsed for case in self._incidents.open if not case.verdict
        ]
        return max(self._clock.rows_within(limit - max(ages, default=0.0), stamps), least)

    def _take(
        self, batch: Batch, chunk: np.ndarray, times: Times, figures: Floats, reasons: np.ndarray
    ) -> None:
        if self._layout is None or self._layout.columns != batch.features:
            self._layout = Layout.of(batch.features, self.features if self._pipeline else (), self.settings)
        is_run = chunk[-1] - chunk[0] < len(chunk)  # which needs no copy
        values = batch.values[chunk[0] : chunk[-1] + 1] if is_run else batch.values[chunk]
        unknown = np.zeros(len(chunk), bool)
        if len(self._layout.unknown):
            strangers = self._layout.strangers(values, times.stamps)
            unknown = ~unread(strangers.values)
            if unknown.any() and self.settings.learning:
                self._newcomers.add(
                    Batch(strangers.features, strangers.values[unknown], times.stamps[unknown])
                )
        warm = self._rows_taken >= WARM_UP_ROWS
        scored = self._score(self._layout.align(values), chunk, times, figures if warm else None)
        if scored is not None or not warm:
            waiting = unknown if scored is None else unknown & ~scored
            reasons[chunk if scored is None else chunk[~scored]] = Reason.NO_READINGS
            reasons[chunk[waiting] if warm else chunk] = Reason.WARMING_UP
        end = block_end(self._rows_taken)
        self._rows_taken += len(chunk)
        if self._rows_taken == end:
            self._end_block(self.rows_seen + int(chunk[-1]))

    def _score(self, values: Floats, chunk: np.ndarray, times: Times, figures: Floats | None) -> Flags | None:
        """Score the rows that have a known reading. Says which those are, unless all have."""
        if (pipeline := self._pipeline) is None:
            return np.zeros(len(chunk), bool)
        pipeline.counters.convert(values, times.stamps, times.late, times.after_gap)
        empty = unread(values)
        if scored_some := some(empty):
            values, chunk, times = values[~empty], chunk[~empty], Times._make(each[~empty] for each in times)
        if len(chunk):
            incidents = None if figures is None else self._incidents
            scores, errors = pipeline.score(self.rows_seen + chunk, values, times, incidents)
            if figures is not None:
                figures[:, chunk] = scores, errors.pca, errors.autoencoder
            if self._incidents.open and pipeline.position % TILE == 0:
                self._accept_overdue(pipeline, times)
        return ~empty if scored_some else None

    def _accept_overdue(self, pipeline: Pipeline, times: Times) -> None:
        if self.settings.accept_after is not None and self.settings.learning:
            for case in self._incidents.overdue(
                pipeline.position, times.elapsed[-1], self.settings.accept_after
            ):
                self._adopt(pipeline, case, "accepted", float(times.stamps[-1]))

    def _adopt(self, pipeline: Pipeline, case: Case, resolution: Resolution, stamp: float) -> None:
        self._learn(pipeline, pipeline.take_block())  # its rows belong to the model as it was
        lasts = pipeline.position - case.held_position <= TILE
        pipeline.adopt(self._incidents.episode, ~case.disowned, lasts=lasts)
        self._incidents.resolve(case, self.features, resolution, stamp)
        self.revision += 1

    def _end_block(self, last_row: int) -> None:
        if (pipeline := self._pipeline) is None:
            self._found()
            return
        block = pipeline.take_block()
        self._clock.learn(block.stamps)
        if self._baseline is not None:
            # A fault is no drift, but a repair, which is sudden too, must end one.
            healthy = block.marks[:, Block.HEALTHY] | (self._baseline.case is not None)
            rows = Batch(self.features, block.values[healthy], block.stamps[healthy])
            self._baseline.review(rows, last_row, self.settings.sensitivity, self._incidents)
        self._learn(pipeline, block)
        if self.settings.learning:
            self._change_features(pipeline)

    def _found(self) -> None:
        counts = (~np.isnan(self._newcomers.batch.values)).sum(axis=0)
        if not len(counts):
            self._rows_taken = 0
            return
        first = self._newcomers.take(min(_FOUNDER_READINGS, counts.max()), MAX_FEATURES)
        self._pipeline, self._layout = Pipeline.found(first, self._found_counters, self.settings), None
        self.revision += 1

    def _learn(self, pipeline: Pipeline, block: Block) -> None:
        if not self.settings.learning or not len(block.values):
            return
        try:
            pipeline.learn(block)
        except InputError, np.linalg.LinAlgError:
            self.rows_unlearned += len(block.values)
        pipeline.normal.prepare()
        self.revision += 1

    def _change_features(self, pipeline: Pipeline) -> None:
        kept = ~pipeline.leaving()
        if kept.all() and not len(self._newcomers):
            return
        arriving = self._newcomers.take(_NEWCOMER_READINGS, MAX_FEATURES - int(kept.sum()))
        if not kept.all():
            self._found_counters = pipeline.counter_names(self._found_counters)
        if not kept.any():
            self._restart(None, 0)
        elif arriving.features or not kept.all():
            self._incidents.select(pipeline.rearrange(kept, arriving, self._found_counters), self.features)
            self._layout, self.revision = None, self.revision + 1

    def skip(self, rows: int) -> None:
        """Number so many rows without seeing them."""
        self.rows_seen += rows

    def configure(self, settings: Settings) -> tuple[Incident, ...]:
        """Use these settings from the next row on."""
        before, self.settings, self._layout = self.settings, _own_settings(settings, {}), None
        if (pipeline := self._pipeline) is not None and before != self.settings:
            with np.errstate(all="ignore"):
                learning.configure(pipeline.normal, self.settings)
                if before.feature_rules != self.settings.feature_rules and pipeline.leaving().any():
                    self._learn(pipeline, pipeline.take_block())
                    self._change_features(pipeline)
            self.revision += 1
        return self._incidents.take_changes()

    def give_verdict(self, number: int, verdict: Verdict) -> tuple[Incident, ...]:
        """`normal` resolves an open incident and learns its state. `fault` holds it until readings return."""
        if verdict not in ("normal", "fault"):
            raise InputError(f'A verdict is "normal" or "fault", got {verdict!r}.')
        for case, features in self._open_cases():
            if case.number != number or case.verdict == verdict:
                continue
            case.verdict = verdict
            if verdict == "fault":
                self._incidents.touch(case, features)
            elif self._baseline is not None and case is self._baseline.case:
                self._baseline.accept(self._incidents, self._clock.last_stamp)
            elif self._pipeline is not None:
                with np.errstate(all="ignore"):
                    self._adopt(self._pipeline, case, "verdict", self._clock.last_stamp)
        return self._incidents.take_changes()

    def restore(self, snapshot: Snapshot) -> tuple[Incident, ...]:
        """Go on from a snapshot, with no warm-up. It may come from another stream."""
        if not self.rows_seen:  # a device's first rows are often those of its start
            self._gate.expect_start()
        with np.errstate(all="ignore"):
            pipeline = Pipeline.resume(snapshot.normal(), snapshot.is_counter, self.settings)
            self._restart(pipeline, max(snapshot.rows_learned, WARM_UP_ROWS))
            if pipeline.leaving().any():
                self._change_features(pipeline)
        return self._incidents.take_changes()

    def reset(self) -> tuple[Incident, ...]:
        """Forget all that was learned, and any baseline, and warm up again."""
        self._restart(None, 0)
        self._baseline = None
        return self._incidents.take_changes()

    def _restart(self, pipeline: Pipeline | None, rows_taken: int) -> None:
        for case, features in self._open_cases():
            self._incidents.resolve(case, features, "reset", self._clock.last_stamp)
        if self._baseline is not None:
            self._baseline = Baseline(self._baseline.snapshot)
        self._start(pipeline, rows_taken)
        self.revision += 1

    def set_baseline(self, snapshot: Snapshot | None) -> tuple[Incident, ...]:
        """Pin a healthy snapshot, from which a lasting departure opens a `drift` incident; or unpin it."""
        if (old := self._baseline) is not None and old.case is not None:
            self._incidents.resolve(old.case, old.snapshot.features, "reset", self._clock.last_stamp)
        self._baseline = None if snapshot is None else Baseline(snapshot)
        return self._incidents.take_changes()

    def _open_cases(self) -> list[tuple[Case, tuple[str, ...]]]:
        cases = [(case, self.features) for case in self._incidents.open]
        if self._baseline is not None and self._baseline.case is not None:
            cases.append((self._baseline.case, self._baseline.snapshot.features))
        return sorted(cases, key=lambda each: each[0].number)

    def snapshot(self) -> Snapshot | None:
        """The models as they stand, or None if nothing has been learned."""
        return None if self._pipeline is None else Snapshot.of(self._pipeline.normal, self._pipeline.counters)

    def checkpoint(self) -> bytes:
        """The whole state. `from_checkpoint` goes on from it exactly."""
        state: State = {name: getattr(self, name) for name in _COUNTS}
        state["settings"] = self.settings.model_dump(mode="json", exclude_defaults=True)
        state["found_counters"] = self._found_counters
        for name in ("gate", "clock", "newcomers", "incidents", "pipeline", "baseline"):
            part = getattr(self, f"_{name}")
            state[name] = None if part is None else part.get_state()
        return encode_state(_KIND, state)

    @classmethod
    def from_checkpoint(cls, data: bytes) -> Self:
        """Raises StateError if it cannot be opened."""
        state = decode_state(_KIND, data)
        try:
            detector = cls(Settings.model_validate(state["settings"]))
            detector._load(state)
        except DAMAGE as error:
            raise StateError(f"This checkpoint is damaged: {error}") from error
        return detector

    def _load(self, state: State) -> None:
        for name in _COUNTS:
            setattr(self, name, int(state[name]))
        self._gate, self._clock = Gate.from_state(state["gate"], 0), Clock.from_state(state["clock"], 0)
        self._newcomers, self._found_counters = Newcomers(**state["newcomers"]), list(state["found_counters"])
        self._pipeline = state["pipeline"] and Pipeline.from_state(state["pipeline"], self.settings)
        self._baseline = state["baseline"] and Baseline.from_state(state["baseline"])
        self._incidents = Incidents.from_state(state["incidents"], len(self.features))


def _own_settings(settings: Settings | None, overrides: dict[str, Any]) -> Settings:
    """The detector's part of these settings, which may be of a subclass, with the overrides."""
    if type(settings) is Settings and not overrides:
        return settings
    given = {} if settings is None else {name: getattr(settings, name) for name in Settings.model_fields}
    try:
        return Settings.model_validate(given | overrides)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"Setting {'.'.join(map(str, first['loc']))}: {first['msg']}.") from None
