"""Decides what one target is told about one partition's incidents, and notes it once it has been."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from eigenstream_store.errors import NotFoundError
from eigenstream_store.events import Event
from eigenstream_store.outbox import Outbox, Progress, Told
from eigenstream_store.records import IncidentRecord
from eigenstream_store.store import Store
from eigenstream_workers.alerts.line import Line
from eigenstream_workers.alerts.notices import Notice
from eigenstream_workers.alerts.timeliness import judge

logger = logging.getLogger(__name__)

EVENTS_PER_ROUND = 200
REVIEW_EVERY_S = 30
REMINDERS_PER_POST = 200


class Desk:
    """Each notice is sent first and noted afterwards, so a crash can repeat one but never lose it."""

    def __init__(
        self, store: Store, progress: Progress, line: Line, public_url: str, is_ours: Callable[[], bool]
    ) -> None:
        self.lease = progress.lease
        self.review_at = 0.0
        self._store = store
        self._outbox = Outbox(store.connection)
        self._progress = progress
        self._sequence = progress.sequence  # runs ahead of it over events that needed no notice
        self._line = line
        self._public_url = public_url
        self._is_ours = is_ours

    async def waiting(self) -> list[Event]:
        return await self._store.events.read(self.lease.partition, self._sequence, EVENTS_PER_ROUND)

    async def handle(self, event: Event) -> None:
        incident = event.incident
        if (lost := event.sequence - self._sequence - 1) > 0:
            logger.error('The outbox overflowed: target "%s" has missed %d events.', self._line.name, lost)
            self._line.count("lost", lost)
        if event.type != "updated" and self._line.target.takes(incident):
            is_news = await self._open(incident)
            if is_news and event.type == "resolved":
                await self._end(incident, event.sequence)
            elif not is_news and event.type == "opened":
                self._line.count("history")
        self._sequence = event.sequence

    async def save_place(self) -> None:
        if self._sequence != self._progress.sequence:
            await self._outbox.advance(self._progress, self._sequence)

    async def review(self) -> None:
        """Do what no event asks for: open, end or repeat alerts until they match the incidents."""
        incidents = await self._outbox.open_incidents(self.lease.partition)
        still_open = {each.id: each for each in incidents if self._line.target.takes(each)}
        self.review_at = time.time() + REVIEW_EVERY_S
        is_current = not await self.waiting()  # or else this could overtake an event
        for incident_id, told in list(self._progress.told.items()):
            if told.ended:
                await self._end(told.ended, self._sequence)
            elif is_current and incident_id not in still_open:
                await self._settle(incident_id)
        if self._line.target.needs_reminders:
            await self._remind(still_open)
        if is_current:
            for incident in still_open.values():  # the target is new, or old data has reached the present
                await self._open(incident)

    async def _open(self, incident: IncidentRecord) -> bool:
        """See to it that the target knows of the incident, unless that is history."""
        if incident.id not in self._progress.told:
            timeliness = await judge(incident, self._store.streams, time.time())
            if timeliness == "history":
                return False
            late = timeliness == "late"
            await self._line.deliver(Notice("opened", incident, late, self._public_url), self._is_ours)
            await self._outbox.note(self._progress, self._sequence, incident.id, Told(time.time(), late))
        return True

    async def _end(self, incident: IncidentRecord, sequence: int) -> None:
        told = self._progress.told[incident.id]
        due = told.at + self._line.target.least_firing_s(told.late)
        if time.time() >= due:
            await self._line.deliver(Notice("resolved", incident, told.late, self._public_url), self._is_ours)
            await self._outbox.note(self._progress, sequence, incident.id, None)
            return
        self.review_at = min(self.review_at, due)
        if not told.ended:
            await self._outbox.note(self._progress, sequence, incident.id, replace(told, ended=incident))

    async def _settle(self, incident_id: str) -> None:
        """Its resolution was lost in an overflow, or it is no longer routed here."""
        with suppress(NotFoundError):
            if (incident := await self._store.incidents.get(incident_id)).state == "resolved":
                await self._end(incident, self._sequence)
            return
        await self._outbox.note(self._progress, self._sequence, incident_id, None)

    async def _remind(self, still_open: dict[str, IncidentRecord]) -> None:
        """One attempt is enough, as the next review makes another."""
        notices = [
            Notice("opened", incident, told.late, self._public_url)
            for incident_id, told in self._progress.told.items()
            if (incident := told.ended or still_open.get(incident_id))
        ]
        for start in range(0, len(notices), REMINDERS_PER_POST):
            await self._line.attempt(notices[start : start + REMINDERS_PER_POST])
