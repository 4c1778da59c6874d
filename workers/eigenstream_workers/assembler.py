"""Makes rows of one partition's staged samples. All its state is in the store, so any worker can carry on."""

import asyncio
import logging
from contextlib import suppress

from eigenstream.formats.samples.assembly import Assembly
from eigenstream.formats.samples.samples import Skipped
from eigenstream.formats.samples.settings import SampleReport
from eigenstream_store.capacity import KB, MB
from eigenstream_store.entries import NewEntry, row_entries
from eigenstream_store.errors import UnavailableError
from eigenstream_store.leases import Lease
from eigenstream_store.staging import Staged, Step
from eigenstream_store.store import Store
from eigenstream_store.turns import LeaseLostError
from eigenstream_workers.compute import compute

logger = logging.getLogger(__name__)

BYTES_PER_TURN, BYTES_PER_STREAM = 2 * MB, 512 * KB
LOOK_AGAIN_S = 60  # in case a signal was lost
RETRY_AFTER_S = 1


class Assembler:
    def __init__(self, store: Store, lease: Lease) -> None:
        self._store = store
        self._lease = lease
        self._listening_since: float | None = None

    async def run(self) -> None:
        """Until it is cancelled, which is safe at any moment, or the lease is lost."""
        with suppress(LeaseLostError), self._store.staged_signals.watch([self._lease.partition]) as watch:
            while True:
                if (idle_s := await self._try_turn()) > 0:
                    await watch.wait(min(idle_s, LOOK_AGAIN_S))

    async def take_turn(self) -> float:
        """Trade staged samples for the rows that are ready. Returns how long there is nothing to do."""
        backlog = await self._store.staging.read(self._lease, BYTES_PER_TURN, BYTES_PER_STREAM)
        listening_since = self._listening_since = self._listening_since or backlog.now
        if backlog.streams:
            steps = await compute(
                lambda: [_step(each, backlog.now, listening_since) for each in backlog.streams]
            )
            await asyncio.gather(
                *(self._commit(each, *step) for each, step in zip(backlog.streams, steps, strict=True))
            )
        return backlog.next_due - backlog.now

    async def _try_turn(self) -> float:
        try:
            return await self.take_turn()
        except LeaseLostError:
            raise
        except UnavailableError:
            self._listening_since = None  # nor could senders stage the rest of their rows
        except Exception:
            logger.exception(
                "Partition %d could not assemble rows, and will try again", self._lease.partition
            )
        return RETRY_AFTER_S

    async def _commit(self, staged: Staged, step: Step, assembly: Assembly) -> None:
        if await self._store.staging.commit(self._lease, staged, step):
            self._store.counters.add("samples_used", assembly.source, amount=assembly.used)
            for reason, count in assembly.skipped.counts.items():
                self._store.counters.add("samples_skipped", assembly.source, reason, amount=count)


def _step(staged: Staged, now: float, listening_since: float) -> tuple[Step, Assembly]:
    report = SampleReport.model_validate_json(staged.report)
    try:
        assembly = Assembly(staged.state, staged.settings.samples)
        entries = _assemble(assembly, staged, now, listening_since)
    except Exception as error:
        # To hold the stream would fill its queue, and a sender of many streams would then be refused for all.
        logger.exception("The samples of stream %r could not be assembled", staged.stream)
        assembly, entries = Assembly(b"", staged.settings.samples), []
        assembly.skipped.add("failed", type(error).__name__, report.waiting + len(staged.entries))
    return Step(assembly.state(), _updated(report, assembly), assembly.due, entries), assembly


def _assemble(assembly: Assembly, staged: Staged, now: float, listening_since: float) -> list[NewEntry]:
    for arrived_at, data in staged.entries:
        assembly.add(data, arrived_at)
    # Behind a backlog, time has passed only as far as the entries that were read.
    reached = staged.entries[-1][0] if staged.has_more else now
    batches = assembly.take_batches(reached, max(listening_since, staged.refused_at))
    entries = [entry for batch in batches for entry in row_entries(batch)]
    return [*entries, NewEntry("leave")] if assembly.take_leave() else entries


def _updated(report: SampleReport, assembly: Assembly) -> bytes:
    skipped = Skipped(report.skipped, report.examples)
    skipped.merge(assembly.skipped)
    return (
        SampleReport(
            source=assembly.source,
            used=report.used + assembly.used,
            waiting=assembly.waiting,
            skipped=skipped.counts,
            examples=skipped.examples | assembly.skipped.examples,
        )
        .model_dump_json()
        .encode()
    )
