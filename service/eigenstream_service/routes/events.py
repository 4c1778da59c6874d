"""Changes of incidents as server-sent events."""

from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Query, Request
from fastapi.sse import EventSourceResponse, ServerSentEvent

from eigenstream.errors import EigenstreamError
from eigenstream.limits import MAX_STREAM_NAME
from eigenstream_service.access import READ, Guard
from eigenstream_service.names import LabelFilter
from eigenstream_service.schemas.incidents import Incident
from eigenstream_service.service import ServiceParam
from eigenstream_store.keys import PARTITIONS

router = APIRouter(tags=["Incidents"], dependencies=[READ])

LOOK_AT_ALL_EVERY = 5  # waits, in case a signal was lost

_CURSOR = rf"^[0-9]{{1,15}}(\.[0-9]{{1,15}}){{{PARTITIONS - 1}}}$"  # the last event seen of each partition


async def _position(
    service: ServiceParam,
    last_event_id: Annotated[
        str | None, Header(pattern=_CURSOR, description="Resume after this event.")
    ] = None,
    cursor: Annotated[
        str | None, Query(pattern=_CURSOR, description="The same, where a header cannot be set.")
    ] = None,
) -> AsyncIterator[list[int]]:
    """A dependency, so that a refusal comes before the reply starts."""
    with service.listeners.take():
        latest = await service.store.events.latest()
        given = last_event_id or cursor
        yield [*map(min, map(int, given.split(".")), latest, strict=True)] if given else latest


@router.get("/v1/events", response_class=EventSourceResponse)
async def follow_events(
    request: Request,
    service: ServiceParam,
    position: Annotated[list[int], Depends(_position)],
    labels: LabelFilter,
    stream: Annotated[str, Query(max_length=MAX_STREAM_NAME)] = "",
) -> AsyncIterator[ServerSentEvent]:
    """Events are `opened`, `updated` and `resolved`, and their data is the incident.

    The first message carries only an id. Each partition keeps its last 1,000 events or more to resume from.
    """
    yield ServerSentEvent(id=".".join(map(str, position)), retry=1000)
    store, pending, waits = service.store, set(range(PARTITIONS)), 0
    # The client resumes by itself when Redis is back, and is refused then if its token was revoked.
    with suppress(EigenstreamError), store.event_signals.watch(range(PARTITIONS)) as watch:
        while not service.stopping.is_set():
            await Guard("read")(request)
            for partition in pending:
                while events := await store.events.read(partition, position[partition]):
                    for event in events:
                        position[partition], incident = event.sequence, event.incident
                        if stream in ("", incident.stream) and labels.items() <= incident.labels.items():
                            cursor = ".".join(map(str, position))
                            yield ServerSentEvent(id=cursor, event=event.type, data=Incident.of(incident))
            pending, waits = set(map(int, await watch.wait())), waits + 1
            if waits % LOOK_AT_ALL_EVERY == 0:
                pending = {p for p, latest in enumerate(await store.events.latest()) if latest > position[p]}
