"""Requests that the stream's worker carries out, in their place among the rows."""

from eigenstream_service.service import Service
from eigenstream_store.entries import NewEntry
from eigenstream_store.streams import StreamRecord

WAIT_S = 10


async def give_order(
    service: Service, stream: str, order: NewEntry, generation: str = ""
) -> StreamRecord | None:
    """Returns the stream once the order is carried out, or None if it is still queued after WAIT_S."""
    with service.waits.take():
        receipt = await service.store.log.append(stream, [order], generation=generation)

        def is_done(record: StreamRecord) -> bool:
            return record.generation != receipt.generation or record.entries_applied >= receipt.sequence

        record = await service.store.streams.wait_until(stream, is_done, WAIT_S)
    return record if is_done(record) else None
