"""The staging log and the assembler on a real Redis, with the test in the place of the other processes."""

import asyncio
import time
from dataclasses import replace

import pytest

from eigenstream.formats.samples.samples import Samples
from eigenstream.formats.samples.settings import SampleReport
from eigenstream_store.entries import NewEntry
from eigenstream_store.errors import NoRoomError, UnknownStreamError
from eigenstream_store.settings import StreamSettings
from eigenstream_store.staging import Step
from eigenstream_store.turns import LeaseLostError
from eigenstream_workers.assembler import Assembler
from tests.support.store import take_lease

pytestmark = pytest.mark.anyio

STEP = Step(b"state", b"{}", None, [NewEntry("leave")])


@pytest.fixture
async def lease(store):
    """Of the stream `s`, which has one staged entry."""
    await create(store, b"first")
    return await take_lease(store, "s")


async def create(store, data):
    await store.streams.save_settings("s", None, {}, StreamSettings())
    await store.staging.append("s", data, "digest", (await store.streams.get("s")).generation)


async def read(store, lease):
    return (await store.staging.read(lease, 2**20, 2**20)).streams


async def queued_bytes(store):
    return (await store.counters.totals()).counts["queued_bytes"]


async def test_a_step_counts_once_and_leaves_what_came_since(store, lease):
    [staged] = await read(store, lease)
    await store.staging.append("s", b"second", "digest")
    assert [await store.staging.commit(lease, staged, STEP) for _ in range(2)] == [True, False]
    [staged] = await read(store, lease)
    assert (staged.state, [data for _, data in staged.entries]) == (b"state", [b"second"])
    await store.staging.commit(lease, staged, STEP)
    record = await store.streams.get("s")
    assert (await read(store, lease), record.count("entries")) == ([], 2)
    assert await queued_bytes(store) == record.count("queued_bytes")


async def test_a_step_needs_the_lease(store, lease):
    [staged] = await read(store, lease)
    successor = await take_lease(store, "s")
    with pytest.raises(LeaseLostError):
        await store.staging.commit(lease, staged, STEP)
    assert await read(store, successor) == [staged]


async def test_a_step_that_was_read_before_a_failover_is_refused(store, lease):
    [staged] = await read(store, lease)
    assert not await store.staging.commit(lease, replace(staged, history=b"of another server"), STEP)
    assert await read(store, lease) == [staged]


async def test_deletion_takes_the_samples_along_for_good(store, lease):
    [staged] = await read(store, lease)
    await store.streams.delete("s")
    assert (await read(store, lease), await queued_bytes(store)) == ([], 0)
    await create(store, b"anew")
    assert not await store.staging.commit(lease, staged, STEP)


async def test_new_labels_have_to_be_introduced(store, lease):
    with pytest.raises(UnknownStreamError):
        await store.staging.append("s", b"data", "others")


async def test_staged_bytes_fill_the_queue(store, lease):
    await store.staging.append("s", bytes((await store.capacity.room()).stream_queue_bytes), "digest")
    with pytest.raises(NoRoomError):
        await store.staging.append("s", b"more", "digest")
    assert (await read(store, lease))[0].refused_at > 0


async def test_samples_that_cannot_be_assembled_are_counted_and_block_nothing(store, lease):
    assembler = Assembler(store, lease)
    await assembler.take_turn()
    await store.staging.append("s", Samples({}, ["a"], [time.time()], [1.0]).pack("json"), "digest")
    await assembler.take_turn()
    report = SampleReport.model_validate_json((await store.streams.get("s")).fields["samples"])
    assert (report.skipped, report.waiting) == ({"failed": 1}, 1)


async def test_the_next_worker_completes_a_row_that_waited_through_an_outage(store):
    def samples(names, at):
        return Samples({}, list(names), [at] * len(names), [at] * len(names)).pack("json")

    async def run_until(lease, rows):
        running = asyncio.create_task(Assembler(store, lease).run())
        async with asyncio.timeout(60):
            while (await store.streams.get("s")).count("rows_accepted") < rows:
                await asyncio.sleep(0.05)
        running.cancel()

    await store.streams.save_settings("s", None, {}, StreamSettings(samples={"wait": 1}))
    await store.staging.append("s", samples("ab", 1.0), "digest", (await store.streams.get("s")).generation)
    await run_until(lease := await take_lease(store, "s"), rows=1)
    await store.staging.append("s", samples("a", 2.0), "digest")
    await Assembler(store, lease).take_turn()
    while not await read(store, lease):  # its wait runs out while nobody is there
        await asyncio.sleep(0.05)
    await Assembler(store, lease := await take_lease(store, "s")).take_turn()
    await store.staging.append("s", samples("ab", 2.0), "digest")
    await run_until(lease, rows=2)
    assert (await store.log.rows("s", 0, 9)).batch.values.tolist() == [[1, 1], [2, 2]]
