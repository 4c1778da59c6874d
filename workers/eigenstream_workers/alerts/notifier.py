"""A notifier process: holds its share of the partitions, and runs a courier for each target."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

from eigenstream_store.errors import UnavailableError
from eigenstream_store.leases import RENEW_EVERY_S, Lease, Leases
from eigenstream_store.outbox import ROLE, Outbox
from eigenstream_store.store import Store
from eigenstream_store.turns import LeaseLostError
from eigenstream_workers.alerts.courier import Courier
from eigenstream_workers.alerts.line import Line
from eigenstream_workers.alerts.targets import Target


class Notifier:
    """Couriers share nothing but the leases, so a target that is dead or slow delays no other."""

    def __init__(self, store: Store, name: str, targets: Mapping[str, Target], public_url: str) -> None:
        self._leases = Leases(store.connection, ROLE, name)
        self._outbox = Outbox(store.connection)
        self._served: dict[int, Lease] = {}
        self._lines = [Line(name, target, store.counters) for name, target in targets.items()]
        self._couriers = [Courier(store, line, public_url, self._served) for line in self._lines]

    async def run(self, stop: asyncio.Event) -> None:
        async with asyncio.TaskGroup() as group:
            chores = [self._renew(), *(courier.run() for courier in self._couriers)]
            tasks = [group.create_task(chore) for chore in chores]
            await stop.wait()
            for task in tasks:
                task.cancel()
        await asyncio.gather(self._leases.leave(), *(line.close() for line in self._lines))

    async def _renew(self) -> None:
        while True:
            with suppress(UnavailableError):  # the workers report an outage
                await self._leases.renew()
                await self._follow_leases()
            await asyncio.sleep(RENEW_EVERY_S)

    async def _follow_leases(self) -> None:
        """A surplus lease is given up one renewal after its last use, so that a notice under way can be noted."""
        surplus = self._leases.surplus
        idle = [lease for lease in surplus if lease.partition not in self._served]
        kept = set(self._leases.held.values()) - set(surplus)
        for lease in set(self._served.values()) - kept:
            del self._served[lease.partition]
        await asyncio.gather(
            *map(self._leases.release, idle), *map(self._serve, kept - set(self._served.values()))
        )

    async def _serve(self, lease: Lease) -> None:
        with suppress(LeaseLostError, UnavailableError):
            await self._outbox.enrol(lease, (line.name for line in self._lines))
            self._served[lease.partition] = lease
