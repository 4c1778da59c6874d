"""What gives way when room is short or a stream is idle."""

import asyncio

import numpy as np
import pytest

from benchmarks.faults.rig import Embedded, Processes
from eigenstream.batch import Batch
from eigenstream.detection.detector import Detector
from eigenstream_store.capacity import MB
from eigenstream_store.entries import row_entries
from eigenstream_store.settings import StreamSettings
from eigenstream_store.store import Store
from eigenstream_workers import learner
from tests.support.pump import FEATURES, healthy


@pytest.fixture
def server(tmp_path):
    with Processes(tmp_path) as processes:
        yield Embedded(processes, 32 * MB)


def with_worker(server, check):
    async def run():
        async with Store(server.url) as store, asyncio.TaskGroup() as tasks, asyncio.timeout(180):
            tasks.create_task(
                (worker := learner.Learner(store, "one", 100 * MB)).run(stop := asyncio.Event())
            )
            await store.streams.save_settings("pump", None, {}, StreamSettings())
            await check(store, worker)
            stop.set()

    asyncio.run(run())


async def feed(store, values):
    receipt = await store.log.append("pump", row_entries(Batch(tuple(FEATURES), values)))
    await store.streams.wait_until("pump", lambda it: it.count("rows_scored") > receipt.first_row, 180)


def test_an_idle_model_leaves_the_worker_and_comes_back_the_same(server, monkeypatch):
    monkeypatch.setattr(learner, "EVICT_IDLE_AFTER_S", 0.1)
    values = healthy(1200)

    async def check(store, worker):
        await feed(store, values[:900])
        while any(partition.roster.streams for partition in worker._partitions.values()):
            await asyncio.sleep(0.05)
        await feed(store, values[900:])
        stored = await store.scores.read("pump", 900, 1200)
        expected = Detector().process(Batch(tuple(FEATURES), values)).scores.score[900:]
        np.testing.assert_allclose(stored.scores.score, expected, rtol=1e-4, equal_nan=False)

    with_worker(server, check)


def test_an_idle_stream_s_history_gives_way_when_memory_runs_short_but_its_model_stays(server):
    async def check(store, _):
        for seed in range(6):
            await feed(store, healthy(1000, seed))
        assert await store.log.oldest_row("pump") == 0

        server.client.setrange("ballast", 24 * MB, "x")
        while await store.log.oldest_row("pump") < 5000:
            await asyncio.sleep(0.1)
        await feed(store, healthy(10))
        assert (await store.streams.get("pump")).status.state == "normal"

    with_worker(server, check)
