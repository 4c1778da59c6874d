"""One stream's turn: from its queued entries to the changes to commit. No input or output happens here."""

import math
from collections.abc import Container, Sequence

import numpy as np

from eigenstream.detection.components import WIDEST_EXACT
from eigenstream.detection.results import Reason, Scores
from eigenstream_store.entries import Entry
from eigenstream_store.scores import pack_scores
from eigenstream_store.settings import parse_settings
from eigenstream_store.spans import Span
from eigenstream_store.turns import Work
from eigenstream_workers.casebook import Casebook
from eigenstream_workers.live import LiveStream
from eigenstream_workers.model import Model
from eigenstream_workers.orders import obey, read_verdict, steps
from eigenstream_workers.recent import note_scores
from eigenstream_workers.silence import note_arrival, note_departure, silent_at

QUICK_BYTES = 32_000


class StepError(Exception):
    """The detector failed on these entries, and its state can no longer be trusted."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        super().__init__(f"entries {entries[0].id} to {entries[-1].id}")
        self.entries = entries


class Turn:
    def __init__(self, live: LiveStream, work: Work) -> None:
        self.live = live
        self.work = work
        self.first_row = live.rows_scored
        self.scores = b""

    @property
    def is_quick(self) -> bool:
        """Whether it takes milliseconds, even if a block is learned."""
        live, entries = self.live, self.work.entries
        has_few_rows = (
            all(entry.kind == "rows" for entry in entries)
            and sum(len(entry.data) for entry in entries) < QUICK_BYTES
        )
        return (
            has_few_rows
            and len(live.features) <= WIDEST_EXACT
            and "models" not in live.settings.model_fields_set
        )

    def take(self, checkpoint_bytes: int, listening_since: float, failed: Container[int] | None) -> None:
        """`failed` holds the sequences of entries to pass over. If it is given, entries are tried one by one."""
        self.changes = self.live.begin_changes()
        self.casebook = Casebook(self.live.status, self.changes, self.live.settings.labels, self.work.now)
        if self.live.model and self.work.entries:
            self._apply(self.live.model, failed)
            self._report(self.live.model, checkpoint_bytes)
        self._watch(listening_since)
        self.changes.set_status(self.live.status)

    def _apply(self, model: Model, failed: Container[int] | None) -> None:
        self.casebook.drop_all_but(model.detector.open_incidents)
        self.casebook.history = [entry.history for entry in self.work.entries if entry.kind == "rows"]
        packed = []
        for entries, span in steps(self.work.entries, join=failed is None):
            try:
                if failed is not None and entries[0].sequence in failed:
                    packed.append(self._pass_over(model, span))
                elif span:
                    packed.append(self._score(model, span))
                else:
                    self._obey(model, entries[0])
            except MemoryError:  # which may pass, so it is no reason to give up these rows
                raise
            except Exception as error:
                raise StepError(entries) from error
            model.unsaved.add(entries, len(span.batch) if span else 0)
            if span:
                self._note_arrivals(entries, span)
        self.scores = b"".join(packed)
        self.changes.advance(self.work.entries, self.scores)
        self.live.offset, self.live.rows_scored = self.work.entries[-1].id, self.work.entries[-1].end_row

    def _score(self, model: Model, span: Span) -> bytes:
        result = model.detector.process(span.batch, arrivals=span.timestamps)
        self.casebook.record(result.incidents, span)
        note_scores(self.live.status, span.first_row, result.scores.score, self.work.now)
        return self._pack(result.scores, span)

    def _pass_over(self, model: Model, span: Span | None) -> bytes:
        model.must_save = True
        if span is None:
            return b""
        rows = len(span.batch)
        model.detector.skip(rows)
        blank = np.full(rows, np.nan)
        return self._pack(
            Scores(blank, blank, blank, np.zeros(rows, bool), np.full(rows, Reason.FAILED, np.uint8)), span
        )

    def _pack(self, scores: Scores, span: Span) -> bytes:
        if failures := int(np.count_nonzero(scores.reason == Reason.FAILED.value)):
            self.live.status.rows_failed += failures
            self.changes.add_to_total("rows_failed", failures)
        return pack_scores(scores, span.timestamps)

    def _obey(self, model: Model, order: Entry) -> None:
        if order.kind == "settings":
            self.live.settings = parse_settings(order.data)
            self.casebook.labels = self.live.settings.labels
        elif order.kind == "leave":
            self._see_off("left")
        elif order.kind == "verdict" and (silence := self.casebook.silence):
            verdict = read_verdict(order)
            if verdict.incident == silence.id:
                self.casebook.judge_silence(verdict.verdict)
                if verdict.verdict == "normal":
                    self._see_off("verdict")
        self.casebook.record(obey(model.detector, order))

    def _see_off(self, resolution: str) -> None:
        note_departure(self.live.status.pace)
        self.casebook.end_silence(resolution)

    def _note_arrivals(self, entries: Sequence[Entry], span: Span) -> None:
        self.casebook.end_silence("recovered")
        row, sent = span.first_row, span.batch.timestamps
        for entry in entries:
            last = math.nan if sent is None else float(sent[entry.end_row - 1 - span.first_row])
            note_arrival(
                self.live.status.pace,
                entry.arrived_at,
                None if math.isnan(last) else last,
                entry.end_row - row,
            )
            row = entry.end_row

    def _report(self, model: Model, checkpoint_bytes: int) -> None:
        live, status, detector = self.live, self.live.status, model.detector
        if (unlearned := detector.rows_unlearned - status.rows_unlearned) > 0:
            self.changes.add_to_total("rows_unlearned", unlearned)
        status.rows_learned, status.rows_unlearned = detector.rows_learned, detector.rows_unlearned
        status.state, status.warm_up_progress, status.error = detector.state, detector.warm_up_progress, None
        if (features := tuple(detector.features)) != live.features:
            live.features = features
            self.changes.set_features(features)
        model.publish(status, self.changes, self.work.now, has_backlog=self.work.has_more)
        if model.must_save or model.unsaved.is_due(checkpoint_bytes):
            model.save(self.changes, live.offset)
        live.note_use(model)

    def _watch(self, listening_since: float) -> None:
        """Open a silence if it is time, and ask for the next look."""
        live, status = self.live, self.live.status
        time = silent_at(status.pace, live.settings, listening_since)
        if time is None:
            self.casebook.end_silence("settings")
        elif time <= self.work.now and not self.work.has_more and not self.casebook.silence:
            self.casebook.open_silence(live.rows_scored - 1, status.pace.last_at or time)
        if self.casebook.silence:
            status.state, time = "silent", None
        self.changes.set_due(
            min((each for each in (time, live.expires_at(listening_since)) if each is not None), default=None)
        )
