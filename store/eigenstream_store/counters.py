"""Counters that all processes add to, so that any API reports the whole service."""

import asyncio
from bisect import bisect_left
from collections import Counter, defaultdict
from dataclasses import dataclass

import msgspec

from eigenstream_store import keys
from eigenstream_store.connection import Connection, as_dict
from eigenstream_store.errors import UnavailableError

LATENCY_BUCKETS_S = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 60)
FLUSH_EVERY_S = 1

Series = tuple[str, ...]  # a name, then label values; none of them may come from a user


@dataclass(frozen=True)
class Totals:
    """What the log's own scripts count, exactly."""

    counts: Counter[str]
    oldest_wait_s: float

    @property
    def queued_rows(self) -> int:
        return self.counts["rows_accepted"] - self.counts["rows_scored"] - self.counts["rows_deleted"]


class Counters:
    """Counts in memory and adds to Redis every second. A process that is killed loses that second's counts."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._pending: defaultdict[Series, float] = defaultdict(float)

    def add(self, *series: str, amount: float = 1) -> None:
        self._pending[series] += amount

    def observe(self, *series: str, seconds: float) -> None:
        """Count a latency in its bucket, whose index ends the series, and in the series that ends in `sum`."""
        self._pending[(*series, str(bisect_left(LATENCY_BUCKETS_S, seconds)))] += 1
        self._pending[(*series, "sum")] += seconds

    async def flush(self) -> None:
        pending, self._pending = self._pending, defaultdict(float)
        if not pending:
            return
        pairs = [each for series, amount in pending.items() for each in (msgspec.json.encode(series), amount)]
        try:
            await self._connection.script("count", keys.HOME, *pairs)
        except UnavailableError:
            for series, amount in pending.items():
                self._pending[series] += amount

    async def flush_for_ever(self) -> None:
        while True:
            await asyncio.sleep(FLUSH_EVERY_S)
            await self.flush()

    async def read(self) -> dict[Series, float]:
        await self.flush()
        stored = as_dict(await self._connection.command(keys.HOME, "HGETALL", keys.of_home("counters")))
        return {msgspec.json.decode(series, type=Series): float(amount) for series, amount in stored.items()}

    async def totals(self) -> Totals:
        counts: Counter[str] = Counter()
        for reply in await self._connection.ask_all("HGETALL", "totals"):
            counts.update({name: int(count) for name, count in as_dict(reply).items()})
        oldest = await self._connection.ask_all("ZRANGE", "waiting", 0, 0, "WITHSCORES")
        now = await self._connection.now()
        return Totals(counts, max([0.0, *(now - float(reply[1]) for reply in oldest if reply)]))
