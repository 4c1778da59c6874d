"""Turns a detector's incidents, and silences, into the records and events of one commit."""

from collections.abc import Iterable

from msgspec.structs import replace

from eigenstream.detection.results import Incident, Verdict
from eigenstream_store.changes import Changes
from eigenstream_store.incidents import new_incident_id
from eigenstream_store.records import IncidentRecord, Status
from eigenstream_store.spans import Span


class Casebook:
    """Keeps `status.open_incidents` up to date, and writes each change to `changes`."""

    def __init__(self, status: Status, changes: Changes, labels: dict[str, str], now: float) -> None:
        self.labels = labels
        self.begun_or_ended: dict[str, IncidentRecord] = {}
        self.history: list[range] = []  # this turn's rows that were sent as old data
        self._status = status
        self._changes = changes
        self._now = now

    @property
    def silence(self) -> IncidentRecord | None:
        return self._find(None)

    def record(self, incidents: Iterable[Incident], span: Span | None = None) -> None:
        for incident in incidents:
            known = self._find(incident.number)
            if known is None and self._is_closed(incident):
                continue  # replay under another release reopened it, and what was committed stands
            record = self._describe(incident, known, span)
            if known is None:
                self._status.next_incident_number = incident.number + 1
                known = self._open(replace(record, state="open", resolved_at=None, resolution=None))
            self._update(known, record)
            self._status.last_incident_row = max(self._status.last_incident_row, incident.last_row)

    def drop_all_but(self, incidents: Iterable[Incident]) -> None:
        """Resolve the records that the detector does not know, as it would never end them."""
        numbers = {None, *(incident.number for incident in incidents)}
        for known in [each for each in self._status.open_incidents if each.number not in numbers]:
            self._update(known, replace(known, state="resolved", resolution="reset", resolved_at=self._now))

    def open_silence(self, last_row: int, since: float) -> None:
        self._open(
            IncidentRecord(
                id=new_incident_id(self._changes.stream),
                stream=self._changes.stream,
                generation=self._changes.generation,
                number=None,
                kind="silence",
                state="open",
                first_row=last_row,
                last_row=last_row,
                opened_at=self._now,
                started_at=since,
                last_anomalous_at=self._now,
                labels=self.labels,
            )
        )

    def end_silence(self, resolution: str) -> None:
        if known := self.silence:
            times = {"resolved_at": self._now, "last_anomalous_at": self._now}
            self._update(known, replace(known, state="resolved", resolution=resolution, **times))

    def judge_silence(self, verdict: Verdict) -> None:
        if known := self.silence:
            self._update(known, replace(known, verdict=verdict))

    def _is_closed(self, incident: Incident) -> bool:
        status = self._status
        return (
            incident.number < status.next_incident_number and incident.first_row <= status.last_incident_row
        )

    def _find(self, number: int | None) -> IncidentRecord | None:
        return next((each for each in self._status.open_incidents if each.number == number), None)

    def _open(self, record: IncidentRecord) -> IncidentRecord:
        self._status.open_incidents.append(record)
        self._changes.put_incident(record, "opened")
        self.begun_or_ended[record.id] = record
        return record

    def _update(self, known: IncidentRecord, record: IncidentRecord) -> None:
        records = self._status.open_incidents
        if record.state == "resolved":
            records.remove(known)
            self._changes.put_incident(record, "resolved")
            self.begun_or_ended[record.id] = record
        elif record != known:
            records[records.index(known)] = record
            self._changes.put_incident(record, "updated" if record.verdict != known.verdict else None)

    def _describe(
        self, incident: Incident, known: IncidentRecord | None, span: Span | None
    ) -> IncidentRecord:
        def time_of(row: int, sent: float | None, earlier: float | None) -> float:
            """The sender's time, or else the row's arrival."""
            if sent is not None:
                return sent
            if span is not None and span.first_row <= row < span.end_row:
                return float(span.timestamps[row - span.first_row])
            return earlier or (self._now if span is None else float(span.timestamps[0]))

        last_row = span.end_row - 1 if span else -1
        return IncidentRecord(
            id=known.id if known else new_incident_id(self._changes.stream),
            stream=self._changes.stream,
            generation=self._changes.generation,
            number=incident.number,
            kind=incident.kind,
            state=incident.state,
            first_row=incident.first_row,
            last_row=incident.last_row,
            peak_row=incident.peak_row,
            peak_score=incident.peak_score,
            causes=incident.causes,
            opened_at=known.opened_at if known else self._now,
            started_at=time_of(incident.first_row, incident.started_at, known.started_at if known else None),
            last_anomalous_at=time_of(
                incident.last_row, incident.last_anomalous_at, known.last_anomalous_at if known else None
            ),
            resolved_at=time_of(last_row, incident.resolved_at, None)
            if incident.state == "resolved"
            else None,
            resolution=incident.resolution,
            verdict=incident.verdict,
            history=known.history
            if known and known.last_row == incident.last_row
            else any(incident.last_row in rows for rows in self.history),
            labels=known.labels if known else self.labels,  # an alert is known by its labels
        )
