"""Listing, setting up and deleting streams."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

from eigenstream.errors import InputError
from eigenstream.limits import MAX_STREAM_NAME
from eigenstream_service.access import ADMIN, READ, WRITE, check_prefix, check_scope, token_of
from eigenstream_service.names import LabelFilter, Name
from eigenstream_service.route_kinds import DocumentRoute
from eigenstream_service.schemas.streams import Stream, StreamPage
from eigenstream_service.service import ServiceParam
from eigenstream_service.tables import Format, render, table_responses
from eigenstream_store.errors import UnknownStreamError
from eigenstream_store.records import StreamState
from eigenstream_store.settings import StreamSettings
from eigenstream_store.streams import StreamFilter

router = APIRouter(tags=["Streams"], route_class=DocumentRoute)


@router.get("/v1/streams", dependencies=[READ], **table_responses(StreamPage))
async def list_streams(
    service: ServiceParam,
    labels: LabelFilter,
    search: Annotated[
        str, Query(max_length=MAX_STREAM_NAME, description="Part of the name or of a label's value.")
    ] = "",
    state: StreamState | None = None,
    order: Annotated[
        Literal["name", "worst"], Query(description="`worst` is by state, then by score.")
    ] = "name",
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    cursor: Annotated[str, Query(max_length=MAX_STREAM_NAME)] = "",
    format: Format = "json",
) -> Response:
    """With `order=worst` the cursor is a count of streams to skip, and streams move as their scores do."""
    streams, wanted = service.store.streams, StreamFilter(search, labels, state)
    if order == "name":
        names = await streams.names(wanted, limit + 1, cursor)
        following = names[limit - 1] if len(names) > limit else None
    else:
        if cursor and not (cursor.isascii() and cursor.isdigit() and len(cursor) < 10):
            raise InputError("With order=worst, the cursor is the `next` of a page in that order.")
        end = int(cursor or 0) + limit
        names = (await streams.worst(wanted, end + 1))[end - limit :]
        following = str(end) if len(names) > limit else None
    records = await streams.get_many(names[:limit])
    page = StreamPage(
        streams=[*map(Stream.of, records)], next=following, counts=await streams.count_by_state()
    )
    return render(page, format)


@router.get("/v1/streams/{stream}", dependencies=[READ])
async def get_stream(service: ServiceParam, stream: Name) -> Stream:
    return Stream.of(await service.store.streams.get(stream))


@router.put("/v1/streams/{stream}", dependencies=[WRITE])
async def configure_stream(
    request: Request, service: ServiceParam, stream: Name, settings: StreamSettings
) -> Stream:
    """Change the settings that are given, for rows accepted from now on. Creates the stream if need be.

    A `write` token may set `labels`; all else needs `admin`.
    """
    token = token_of(request)
    check_prefix(token, stream)
    if settings.model_fields_set - {"labels"}:
        check_scope(token, "admin")
    return Stream.of(
        await service.catalog.configure(stream, settings.model_dump(mode="json", exclude_unset=True))
    )


@router.delete("/v1/streams/{stream}", dependencies=[ADMIN], status_code=204)
async def delete_stream(service: ServiceParam, stream: Name) -> None:
    """Delete a stream with its models, history and incidents."""
    if not await service.store.streams.delete(stream):
        raise UnknownStreamError(stream)
    service.store.capacity.forget()
