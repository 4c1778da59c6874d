"""Serves one target from all the partitions that this process holds, one notice at a time."""

import asyncio
import heapq
import logging
import time
from collections.abc import Mapping
from contextlib import suppress

from eigenstream_store import keys
from eigenstream_store.errors import UnavailableError
from eigenstream_store.events import Event
from eigenstream_store.leases import Lease
from eigenstream_store.outbox import Outbox
from eigenstream_store.store import Store
from eigenstream_store.turns import LeaseLostError
from eigenstream_workers.alerts.desk import Desk
from eigenstream_workers.alerts.line import Line

logger = logging.getLogger(__name__)

PAUSE_AFTER_FAULT_S = 5


class Courier:
    """`leases` is the notifier's own table of the partitions to serve, which changes under us."""

    def __init__(self, store: Store, line: Line, public_url: str, leases: Mapping[int, Lease]) -> None:
        self._store = store
        self._line = line
        self._public_url = public_url
        self._leases = leases
        self._desks: dict[int, Desk] = {}

    async def run(self) -> None:
        with self._store.event_signals.watch(range(keys.PARTITIONS)) as watch:
            stirred: set[int] = set()
            while True:
                stirred = await self._try_round(stirred)
                stirred.update(map(int, await watch.wait(0 if stirred else 0.5)))

    async def _try_round(self, stirred: set[int]) -> set[int]:
        """Returns the partitions that may have more."""
        try:
            return await self._take_round(stirred)
        except LeaseLostError, UnavailableError:
            await asyncio.sleep(0.5)
        except Exception:
            logger.exception('A round for target "%s" failed, and will be taken again', self._line.name)
            await asyncio.sleep(PAUSE_AFTER_FAULT_S)
        return set(self._desks)

    async def _take_round(self, stirred: set[int]) -> set[int]:
        await self._follow_leases()
        now = time.time()
        desks = [desk for number, desk in self._desks.items() if number in stirred or desk.review_at <= now]
        pages = await asyncio.gather(*(desk.waiting() for desk in desks), return_exceptions=True)
        queues = {desk: page for desk, page in zip(desks, pages, strict=True) if isinstance(page, list)}
        merged = heapq.merge(
            *([(event, desk) for event in page] for desk, page in queues.items()),
            key=lambda pair: _happened_at(pair[0]),
        )
        for event, desk in merged:
            await desk.handle(event)
        await asyncio.gather(*(desk.save_place() for desk in queues))
        for desk in queues:
            if desk.review_at <= now:
                await desk.review()
        for page in pages:  # only now, so that one Redis node's outage holds up no other's alerts
            if isinstance(page, BaseException):
                raise page
        return {desk.lease.partition for desk, page in queues.items() if page}

    async def _follow_leases(self) -> None:
        self._desks = {n: desk for n, desk in self._desks.items() if desk.lease == self._leases.get(n)}
        for number, lease in list(self._leases.items()):
            if number not in self._desks:
                with suppress(LeaseLostError, UnavailableError):
                    self._desks[number] = await self._open_desk(lease)

    async def _open_desk(self, lease: Lease) -> Desk:
        progress = await Outbox(self._store.connection).progress(lease, self._line.name)
        return Desk(
            self._store,
            progress,
            self._line,
            self._public_url,
            lambda: self._leases.get(lease.partition) == lease,
        )


def _happened_at(event: Event) -> float:
    return max(event.incident.opened_at, event.incident.resolved_at or 0)
