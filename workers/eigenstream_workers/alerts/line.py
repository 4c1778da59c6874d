"""The way to one target: tries until it gets through, and keeps the counts."""

import asyncio
import logging
import random
import time
from collections.abc import Callable, Sequence
from itertools import count

from eigenstream_store.counters import Counters
from eigenstream_store.turns import LeaseLostError
from eigenstream_workers.alerts.notices import Notice
from eigenstream_workers.alerts.sender import DeliveryError, Sender
from eigenstream_workers.alerts.targets import Target

logger = logging.getLogger(__name__)

FIRST_RETRY_S, LAST_RETRY_S = 0.5, 30
MAX_RETRY_AFTER_S = 600
OUTCOMES = ("delivered", "failed", "refused", "history", "lost")


class Line:
    def __init__(self, name: str, target: Target, counters: Counters) -> None:
        self.name = name
        self.target = target
        self._counters = counters
        self._sender = Sender(target)
        self._problem: str | None = None
        for outcome in OUTCOMES:  # a series that begins at 1 shows no increase
            self.count(outcome, 0)

    def count(self, outcome: str, amount: int = 1) -> None:
        self._counters.add("alerts", self.name, outcome, amount=amount)

    async def deliver(self, notice: Notice, is_ours: Callable[[], bool]) -> None:
        """Returns when the target has the notice, or has refused it for so long that the others must go first."""
        refused_since = None
        for attempt in count():
            if not is_ours():
                raise LeaseLostError
            if (error := await self.attempt([notice])) is None:
                self.count("delivered")
                return
            now = time.monotonic()
            refused_since = (refused_since or now) if error.is_refusal else None
            if refused_since and now - refused_since >= self.target.give_up_after_s:
                logger.error('Target "%s" keeps refusing alert %s, which is given up.', self.name, notice.id)
                self.count("refused")
                return
            await asyncio.sleep(retry_pause(attempt, error.retry_after_s))

    async def attempt(self, notices: Sequence[Notice]) -> DeliveryError | None:
        try:
            await self._sender.send(notices)
        except DeliveryError as error:
            self.count("failed")
            self._report(str(error))
            return error
        self._report(None)
        return None

    async def close(self) -> None:
        await self._sender.aclose()

    def _report(self, problem: str | None) -> None:
        """Once for each change, and not for each attempt."""
        if problem != self._problem:
            news = f"is failing: {problem}. Its alerts are kept and tried again" if problem else "works again"
            logger.warning('Target "%s" %s.', self.name, news)
        self._problem = problem


def retry_pause(attempt: int, asked_s: float) -> float:
    backed_off = min(FIRST_RETRY_S * 2.0 ** min(attempt, 16), LAST_RETRY_S) * random.uniform(0.7, 1)
    return max(backed_off, min(asked_s, MAX_RETRY_AFTER_S))
