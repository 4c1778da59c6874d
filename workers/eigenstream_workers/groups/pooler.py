"""A worker's chore: follows the groups whose names fall in its partitions."""

import asyncio
import logging
import time
from contextlib import suppress

from eigenstream_store import keys
from eigenstream_store.errors import UnavailableError
from eigenstream_store.groups import Groups
from eigenstream_store.leases import Leases
from eigenstream_store.store import Store
from eigenstream_workers.groups.follower import Follower

logger = logging.getLogger(__name__)

LOOK_EVERY_S = 1
PAUSE_AFTER_FAULT_S = 20


class Pooler:
    """The leases only spare double work. Two workers on one group would do no harm."""

    def __init__(self, store: Store, leases: Leases) -> None:
        self._store = store
        self._leases = leases
        self._followers: dict[bytes, Follower] = {}  # by the group's generation

    async def run(self) -> None:
        while True:
            with suppress(UnavailableError):
                await self._follow_all()
            await asyncio.sleep(LOOK_EVERY_S)

    async def _follow_all(self) -> None:
        self._followers = {
            group.generation: self._followers.get(group.generation) or Follower(self._store, group.name)
            for group in await Groups(self._store.connection).all()
            if keys.partition_of(group.name) in self._leases.held
        }
        for follower in self._followers.values():
            if follower.due_at <= time.monotonic():
                await self._follow(follower)

    async def _follow(self, follower: Follower) -> None:
        try:
            await follower.take_round()
        except UnavailableError:
            raise
        except Exception:
            logger.exception("Group %r failed in its round, which will be taken again", follower.name)
            follower.due_at = time.monotonic() + PAUSE_AFTER_FAULT_S
