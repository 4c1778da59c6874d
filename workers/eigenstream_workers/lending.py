"""Evens out the work when a few busy streams fall to one worker."""

import random
from collections.abc import Mapping

MOST_STREAMS = 2000  # more than this spread evenly by themselves, and their models would be slow to move


class Lender:
    """A worker's load is the number of its partitions that are busy. Call `choose` with each heartbeat."""

    def __init__(self) -> None:
        self.streams = 0  # of all workers
        self._were_behind: set[int] = set()

    def choose(self, behind: Mapping[int, int], others_loads: Mapping[str, int]) -> tuple[int, str] | None:
        """Takes the count of models in each partition that is behind. Gives a partition, and who is to have it.

        Only those count that were behind last time too, by when the others have told of the same burst.
        """
        lasting, self._were_behind = self._were_behind & behind.keys(), set(behind)
        # By a margin, so that a partition is not passed back and forth.
        takers = [name for name, load in others_loads.items() if len(lasting) >= 1.25 * (load + 1)]
        if not takers or self.streams > MOST_STREAMS:
            return None
        self._were_behind = set()
        return min(lasting, key=behind.__getitem__), random.choice(takers)  # as others may be choosing too
