"""Which of a group's features are cumulative counters. Its members' detectors know, so a few are asked."""

import heapq
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress

from eigenstream.detection.snapshot import load
from eigenstream.errors import StateError
from eigenstream_store.errors import NotFoundError
from eigenstream_store.store import Store
from eigenstream_store.streams import StreamRecord
from eigenstream_workers.compute import compute

VOTERS = 7
ASK_AGAIN_AFTER_ROWS = 1000
MIN_ROWS_LEARNED = 64  # before which a detector may not have noticed

Ballot = dict[str, bool]


class CounterPoll:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._ballots: dict[tuple[str, int, int, int], Ballot] = {}

    async def counters(self, members: Sequence[StreamRecord], before: Collection[str]) -> set[str]:
        """By the majority of those that have learned most. On a tie, a feature stays what it was."""
        ballots = {}
        for member in heapq.nlargest(VOTERS, members, key=lambda each: each.status.rows_learned):
            rows = member.status.rows_learned
            key = (
                member.generation,
                member.count("revision"),
                rows.bit_length(),
                rows // ASK_AGAIN_AFTER_ROWS,
            )
            ballots[key] = self._ballots[key] if key in self._ballots else await self._ask(member)
        self._ballots = ballots
        margins = Counter(before)
        for ballot in ballots.values():
            margins.update({feature: 2 if is_counter else -2 for feature, is_counter in ballot.items()})
        return set(+margins)

    async def _ask(self, member: StreamRecord) -> Ballot:
        with suppress(NotFoundError, StateError):
            _, file = await self._store.snapshots.read(member.name, member.status.version)
            snapshot = await compute(load, file)
            is_sure = snapshot.rows_learned >= MIN_ROWS_LEARNED
            votes = zip(snapshot.features, snapshot.is_counter.tolist(), strict=True)
            return {feature: is_counter for feature, is_counter in votes if is_counter or is_sure}
        return {}
