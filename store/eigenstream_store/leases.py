"""Shares the partitions among the processes of one role."""

import asyncio
import secrets
from contextlib import suppress
from dataclasses import dataclass
from itertools import cycle

from eigenstream_store import keys
from eigenstream_store.connection import Connection, as_dict
from eigenstream_store.errors import UnavailableError

LEASE_S = 5
RENEW_EVERY_S = 1


@dataclass(frozen=True, slots=True)
class Lease:
    """Writes made with a lease are refused once another process has taken the partition over."""

    partition: int
    token: str


class Leases:
    """Call `renew` every RENEW_EVERY_S, and `release` what is `surplus` when its work is saved.

    A process that restarts under its old `name` takes its partitions back without waiting for them to lapse.
    """

    def __init__(self, connection: Connection, role: str, name: str) -> None:
        self.held: dict[int, Lease] = {}
        self.is_leaving = False  # then it renews what it holds, and takes no more
        self.load = 0  # to tell the others
        self.others_loads: dict[str, int] = {}
        self._connection = connection
        self._role = role
        self._name = name
        self._share: set[int] = set()
        self._ever_held: set[int] = set()
        # Kept through failed attempts, so that a lease whose reply was lost is still ours.
        self._tokens: dict[int, str] = {}
        self._lock = asyncio.Lock()

    @property
    def surplus(self) -> list[Lease]:
        """Leases that are now another process's share."""
        return [lease for partition, lease in self.held.items() if partition not in self._share]

    async def renew(self, loan: tuple[int, str] | None = None) -> set[int]:
        """Keep the leases held and take those of our share that are free. Returns partitions with work.

        A `loan` makes a partition the share of the process named, until one joins or leaves.
        """
        async with self._lock:
            failure = None
            try:
                await self._find_share(loan)
            except UnavailableError as error:
                failure = error  # partitions on other nodes can still be served
            partitions = sorted(self.held if self.is_leaving else self._share | self.held.keys())
            waiting = await asyncio.gather(*map(self._renew, partitions))
        if failure and all(count is None for count in waiting):
            raise failure
        return {partition for partition, count in zip(partitions, waiting, strict=True) if count}

    async def release(self, lease: Lease) -> None:
        async with self._lock:
            self.forget(lease)
            await self._ask(lease.partition, lease.token, 0)

    def forget(self, lease: Lease) -> None:
        """Note that a lease is lost."""
        if self.held.get(lease.partition) == lease:
            del self.held[lease.partition], self._tokens[lease.partition]

    async def leave(self) -> None:
        with suppress(UnavailableError):  # then they lapse
            await self._connection.script("heartbeat", keys.HOME, self._role, self._name, 0, 0)
            await asyncio.gather(*map(self.release, list(self.held.values())))

    async def _find_share(self, loan: tuple[int, str] | None) -> None:
        load = keys.PARTITIONS if self.is_leaving else self.load  # so that nobody lends to it
        members, loads, loans = await self._connection.script(
            "heartbeat", keys.HOME, self._role, self._name, LEASE_S, load, *(loan or ())
        )
        self.others_loads = {name: int(told) for name, told in as_dict(loads).items() if name != self._name}
        owners = dict(zip(range(keys.PARTITIONS), cycle(sorted(members))))
        owners |= {int(partition): name for partition, name in as_dict(loans).items() if name in members}
        self._share = {partition for partition, name in owners.items() if name.decode() == self._name}

    async def _renew(self, partition: int) -> int | None:
        lease = Lease(partition, self._tokens.setdefault(partition, secrets.token_hex(8)))
        try:
            waiting = await self._ask(partition, lease.token, LEASE_S)
        except UnavailableError:
            return None
        if waiting is None:
            self.forget(lease)
        elif self._tokens.get(partition) == lease.token:
            self.held[partition] = lease
            self._ever_held.add(partition)
        return waiting

    async def _ask(self, partition: int, token: str, seconds: int) -> int | None:
        inherits = int(partition not in self._ever_held)
        waiting: int | None = await self._connection.script(
            "lease", partition, self._role, self._name, token, seconds, inherits
        )
        return waiting


async def count_members(connection: Connection, role: str) -> int:
    """How many processes of a role are alive."""
    key = f"{keys.prefix(keys.HOME)}members:{role}"
    return int(await connection.command(keys.HOME, "ZCOUNT", key, await connection.now(), "+inf"))
