"""A partition's turns, taken by hand against a real store."""

import asyncio
import threading

import numpy as np
import pytest

from eigenstream import Detector
from eigenstream.detection.results import Reason
from eigenstream_store.capacity import KB
from eigenstream_workers.allowance import Allowance
from eigenstream_workers.compute import compute
from eigenstream_workers.partition import Partition
from tests.support.pump import healthy, with_fault
from tests.support.store import append, take_lease

pytestmark = pytest.mark.anyio


async def new_worker(store, history_bytes=None):
    allowance = Allowance()
    allowance.history_bytes = history_bytes or allowance.history_bytes
    return Partition(store, await take_lease(store, "a"), allowance)


async def drain(partition):
    while await partition.take_turn():
        pass


@pytest.mark.parametrize("history_bytes", [None, 16 * KB], ids=["from the log", "from checkpoints"])
async def test_a_new_worker_for_every_batch_changes_nothing(store, history_bytes):
    values, scores = with_fault(4000, 2000, 2400), []
    for start in range(0, len(values), 190):
        await append(store, "a", values[start : start + 190])
        await drain(partition := await new_worker(store, history_bytes))
        scores.append((await store.scores.read("a", start, start + 190)).scores.score)

    expected = (alone := Detector()).process(values)
    incidents, _ = await store.incidents.page(100)
    np.testing.assert_allclose(np.concatenate(scores), expected.scores.score, rtol=1e-4)
    assert [(each.first_row, each.last_row) for each in incidents[::-1]] == [
        (each.first_row, each.last_row) for each in expected.incidents
    ]
    assert partition.roster.streams["a"].model.detector.checkpoint() == alone.checkpoint()


async def test_history_gives_way_and_evidence_stays(store):
    partition, values = await new_worker(store, 64 * KB), with_fault(20_000, 1000, 1050)
    for start in range(0, len(values), 200):
        await append(store, "a", values[start : start + 200], key=str(start))
        await drain(partition)

    (incident,), _ = await store.incidents.page(100)
    assert 17_000 < await store.log.oldest_row("a") < 19_500
    assert 17_000 < await store.scores.oldest_row("a") < 19_500
    assert len(await store.snapshots.summaries("a")) == 2
    assert await store.incidents.evidence(incident.id)


async def test_a_batch_that_breaks_the_detector_is_counted_and_passed_over(store, monkeypatch):
    def process(self, batch, **options):
        result = real(self, batch, **options)
        if (batch.values == 666).any():
            raise RuntimeError("a fault of our own, after the state has changed")
        return result

    real, values = Detector.process, healthy(600)
    monkeypatch.setattr(Detector, "process", process)
    for batch in (values[:300], np.full((2, 6), 666.0), values[300:]):
        await append(store, "a", batch)
    await drain(await new_worker(store))

    monkeypatch.undo()
    alone = Detector()
    alone.process(values[:300])
    alone.skip(2)
    scores = (await store.scores.read("a", 300, 602)).scores
    assert scores.reason.tolist() == [Reason.FAILED] * 2 + [Reason.SCORED] * 300
    np.testing.assert_allclose(scores.score[2:], alone.process(values[300:]).scores.score, rtol=1e-4)
    assert (
        (await store.streams.get("a")).status.rows_failed
        == (await store.counters.totals()).counts["rows_failed"]
        == 2
    )


async def test_a_stream_that_cannot_be_published_is_held_with_its_rows(store, monkeypatch):
    await append(store, "a", healthy(300))
    partition = await new_worker(store)
    with monkeypatch.context() as patch:
        patch.setattr(Detector, "snapshot", lambda _: 1 / 0)
        await drain(partition)
    held = await store.streams.get("a")
    await append(store, "a", healthy(1))
    await drain(partition)

    freed = await store.streams.get("a")
    assert ("ZeroDivisionError" in held.status.error, held.count("rows_scored")) == (True, 0)
    assert (freed.status.error, freed.count("rows_scored")) == (None, 301)


async def test_a_partition_that_is_handed_over_is_not_there_to_be_lent(store):
    await append(store, "a", healthy(200_000))
    running = asyncio.create_task((partition := await new_worker(store)).run())
    async with asyncio.timeout(60):
        while not partition.is_behind:
            await asyncio.sleep(0.001)
    partition.ask_to_stop(0)
    assert (partition.is_busy, partition.is_behind) == (True, False)
    await running


async def test_a_hand_over_drops_the_waiting_turn_and_still_saves(store):
    await append(store, "a", healthy(300))
    await drain(partition := await new_worker(store))
    await append(store, "a", healthy(5000))
    others_turns = asyncio.ensure_future(compute((done := threading.Event()).wait, 30))
    running = asyncio.create_task(partition.run())
    while not partition.is_busy:
        await asyncio.sleep(0.01)
    partition.ask_to_stop(0.2)
    await asyncio.sleep(0.3)  # so that the time for saving would be over, if it counted from now
    done.set()
    await asyncio.gather(others_turns, running)

    record = await store.streams.get("a")
    assert (record.count("rows_scored"), record.saved) == (300, record.offset)
