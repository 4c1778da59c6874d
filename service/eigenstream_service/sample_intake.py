"""From decoded samples into the staging log, with their streams created and labelled on the way."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

import msgspec
from fastapi import HTTPException, Request

from eigenstream.errors import EigenstreamError
from eigenstream.formats.samples.names import fit, stream_name
from eigenstream.formats.samples.samples import Decoded, Samples, Skipped
from eigenstream.formats.samples.settings import Source
from eigenstream_service.access import token_of
from eigenstream_service.bodies import decoded_body
from eigenstream_service.intake import STREAMS_AT_ONCE
from eigenstream_service.problems import status_of
from eigenstream_service.service import Service, service_of
from eigenstream_store.errors import UnavailableError, UnknownStreamError
from eigenstream_store.settings import MAX_LABELS

QUICK_BYTES = 2**17  # decoded in some milliseconds, so not worth another thread
TRANSIENT_STREAM_S = 7 * 86_400  # how long a stream that is named after one run of a program outlives it


class Parcel(NamedTuple):
    """One stream's share of a request, ready for the store."""

    stream: str
    labels: dict[str, str]
    is_transient: bool
    samples: int
    data: bytes


@dataclass
class Received:
    source: Source
    parcels: list[Parcel]
    skipped: Skipped  # samples of no stream
    unusable: Skipped = field(default_factory=Skipped)  # those of the parcels
    problem: str | None = None
    refusal: EigenstreamError | None = None  # of a stream, for good; the others were stored

    def raise_refusal(self) -> None:
        if self.refusal:
            self.refusal.add_note("The samples of other streams were stored.")
            raise self.refusal


async def receive(
    request: Request,
    decode: Callable[[bytes], Decoded],
    read: Callable[[Request], Awaitable[bytes]] = lambda request: decoded_body(request, bytes),
) -> Received:
    """Stage a request's samples. After `UnavailableError` it can be repeated whole, as a sample counts once."""
    service, prefix = service_of(request), token_of(request).prefix
    try:
        data = await read(request)

        def work() -> Received:
            return _pack(decode(data), prefix)

        received = work() if len(data) <= QUICK_BYTES else await service.offload(work)
        await _stage_all(service, received)
    except EigenstreamError as error:
        service.store.counters.add("rows_refused", str(status := status_of(error)))
        if status == 422:  # the protocols' word for it
            raise HTTPException(400, str(error)) from error
        raise
    for reason, count in received.skipped.counts.items():
        service.store.counters.add("samples_skipped", received.source, reason, amount=count)
    return received


def _pack(decoded: Decoded, prefix: str) -> Received:
    received = Received(decoded.source, [], decoded.skipped, problem=decoded.problem)
    for name, samples in decoded.streams.items():
        # These senders do not choose names, so the token's prefix is given to them, not demanded of them.
        stream = stream_name(name if name.startswith(prefix) else prefix + name)
        data = samples.pack(decoded.source)
        received.parcels.append(Parcel(stream, _labels(samples), samples.is_transient, len(samples), data))
        received.unusable.merge(samples.skipped)
    return received


def _labels(samples: Samples) -> dict[str, str]:
    given = ((name, value) for name, value in samples.labels.items() if name and value)
    return {fit(name, 128): fit(value, 512) for name, value in islice(given, MAX_LABELS // 2)}


async def _stage_all(service: Service, received: Received) -> None:
    waiting = iter(received.parcels)
    busy: list[UnavailableError] = []

    async def work() -> None:
        for parcel in waiting:
            try:
                await _stage(service, parcel)
            except UnavailableError as error:
                busy.append(error)
            except EigenstreamError as error:
                received.refusal = error
                received.skipped.add("refused", parcel.stream, parcel.samples)

    await asyncio.gather(*(work() for _ in range(min(STREAMS_AT_ONCE, len(received.parcels)))))
    if busy:
        raise busy[0]


async def _stage(service: Service, parcel: Parcel) -> None:
    digest, generation = hashlib.sha256(msgspec.json.encode(parcel.labels)).hexdigest()[:12], ""
    while True:
        try:
            return await service.store.staging.append(parcel.stream, parcel.data, digest, generation)
        except UnknownStreamError:
            generation = await _introduce(service, parcel)


async def _introduce(service: Service, parcel: Parcel) -> str:
    """Create the stream or add the source's labels to it. Returns its generation."""
    changes: dict[str, Any] = {}
    if parcel.labels:
        seen = await service.store.streams.find(parcel.stream)
        own = seen.own_settings.get("labels", {}) if seen else {}
        changes["labels"] = dict(islice((own | parcel.labels).items(), MAX_LABELS))
    record = await service.catalog.configure(parcel.stream, changes)
    if parcel.is_transient and "expire_after" not in record.settings.model_fields_set:
        await service.catalog.configure(parcel.stream, {"expire_after": TRANSIENT_STREAM_S})
    return record.generation
