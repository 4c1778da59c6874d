"""Evens out the work when a few busy streams fall to one worker."""

import random
from collections.abc import Mapping

MOST_STREAMS = 64  # in a partition that is lent, so that moving its models takes only a moment


class Lender:
    """A worker's load is the number of its partitions that are busy. Call `choose` with each heartbeat."""

    def __init__(self) -> None:
        self._were_behind: set[int] = set()

    def choose(self, behind: Mapping[int, int], others_loads: Mapping[str, int]) -> tuple[int, str] | None:
        """Takes the count of streams in each partition that is behind. Gives a partition, and who is to have it.

        Only those count that were behind last time too, by when the others have told of the same burst.
        """
        lasting, self._were_behind = self._were_behind & behind.keys(), set(behind)
        movable = [partition for partition in lasting if behind[partition] <= MOST_STREAMS]
        # By a margin, so that a partition is not passed back and forth.
        takers = [name for name, load in others_loads.items() if len(lasting) >= 1.25 * (load + 1)]
        if not (movable and takers):
            return None
        self._were_behind = set()
        return min(movable, key=behind.__getitem__), random.choice(takers)  # as others may be choosing too
