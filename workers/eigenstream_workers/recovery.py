"""Rebuilds a stream's model: its checkpoint, then a silent replay of the log up to the committed offset."""

import logging
from collections.abc import Sequence
from contextlib import suppress

from eigenstream.detection.detector import Detector
from eigenstream.detection.snapshot import Snapshot, load
from eigenstream.errors import StateError
from eigenstream_store.entries import Entry
from eigenstream_store.errors import NotFoundError, UnavailableError
from eigenstream_store.store import Store
from eigenstream_store.streams import START, StreamRecord
from eigenstream_workers.compute import compute
from eigenstream_workers.model import Model
from eigenstream_workers.orders import obey, steps

logger = logging.getLogger(__name__)


async def recover(store: Store, record: StreamRecord) -> Model:
    """Raises `StateError` if the saved state is unreadable, unless the operator has ordered it replaced."""
    try:
        return await _rebuild(store, record)
    except UnavailableError, MemoryError:
        raise
    except Exception as error:
        if not record.is_being_replaced:
            raise StateError(str(error) if isinstance(error, StateError) else repr(error)) from error
    model = Model(Detector(record.settings.for_detector()))
    model.detector.skip(record.count("rows_scored"))
    model.must_save = True
    record.status.next_incident_number, record.status.snapshot_revision = 0, -1
    return model


async def _rebuild(store: Store, record: StreamRecord) -> Model:
    if record.saved == START:
        detector = await compute(Detector)
    else:
        detector = await compute(Detector.from_checkpoint, await store.turns.checkpoint(record.name) or b"")
    model = Model(detector, await _last_published(store, record))
    if record.saved != record.offset:
        async for entries in store.log.pages(record.name, f"({record.saved}", record.offset):
            await compute(_replay, model, entries)
    if detector.rows_seen != record.count("rows_scored"):
        raise StateError("The checkpoint and the log do not add up to the rows that were scored.")
    return model


def _replay(model: Model, entries: Sequence[Entry]) -> None:
    detector = model.detector
    for run, span in steps(entries):
        model.unsaved.add(run, len(span.batch) if span else 0)
        try:
            _ = detector.process(span.batch, arrivals=span.timestamps) if span else obey(detector, run[0])
        except MemoryError:
            raise
        except Exception:
            logger.exception("Replay could not repeat entry %s, and goes on without it", run[0].id)
            detector.skip(max(0, run[-1].end_row - detector.rows_seen))
            model.must_save = True


async def _last_published(store: Store, record: StreamRecord) -> Snapshot | None:
    if record.status.version:
        with suppress(NotFoundError, StateError):  # it serves only to measure drift
            return load((await store.snapshots.read(record.name, record.status.version))[1])
    return None
