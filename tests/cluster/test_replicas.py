"""What is promised when there are replicas, and when one takes over."""

import asyncio

import numpy as np
import pytest

from benchmarks.faults.rig import Embedded, Processes, kill, wait_for
from eigenstream.batch import Batch
from eigenstream_store import keys
from eigenstream_store.changes import Changes
from eigenstream_store.entries import row_entries
from eigenstream_store.errors import UnavailableError
from eigenstream_store.leases import Leases
from eigenstream_store.scores import PACKED
from eigenstream_store.settings import StreamSettings
from eigenstream_store.store import Store
from tests.support.servers import Server


@pytest.fixture
def processes(tmp_path):
    with Processes(tmp_path) as started:
        yield started


def rows(count, value=1.0):
    return row_entries(Batch(("x",), np.full((count, 1), value)))


def test_rows_are_accepted_only_once_the_replica_has_them(processes):
    primary, replica = Server(processes, repl_diskless_sync_delay=0), Server(processes)
    replica.client.replicaof("127.0.0.1", primary.port)
    wait_for(lambda: replica.replication["master_link_status"] == "up", "the replica")
    wait_for(lambda: primary.replication["slave0"]["offset"] > 0 or not primary.client.incr("n"), "an answer")

    async def check():
        async with Store(primary.url) as store:
            await store.streams.save_settings("pump", None, {}, StreamSettings())
            replica.process.suspend()
            for _ in range(2):  # the repeat finds its key, and still must not be taken for safe
                with pytest.raises(UnavailableError, match="replica has not confirmed"):
                    await store.log.append("pump", rows(3), key="a")
            replica.process.resume()
            assert (await store.log.append("pump", rows(3), key="a")).first_row == 0

    asyncio.run(check())
    assert replica.client.hget(keys.of_stream("meta", "pump"), "rows_accepted") == b"3"


def test_scores_of_rows_that_a_failover_took_back_are_not_committed(processes):
    """A worker may read a batch that no replica has. Another batch then gets its row numbers."""
    server = Embedded(processes)
    [file] = server.data.path.glob("appendonlydir/*.incr.aof")

    async def check():
        async with Store(server.url) as store:
            await store.streams.save_settings("pump", None, {}, StreamSettings())
            await (leases := Leases(store.connection, "worker", "one")).renew()
            lease, replicated = leases.held[keys.partition_of("pump")], file.read_bytes()
            await store.log.append("pump", rows(3))
            [work] = await store.turns.read(lease, 2**20, 2**20)

            kill(server.process)
            file.write_bytes(replicated)
            await asyncio.to_thread(server.start)
            await store.log.append("pump", rows(3, value=2.0))

            changes = Changes("pump", work.generation, work.last_commit)
            changes.advance(work.entries, bytes(3 * PACKED.itemsize))
            await store.turns.commit(lease, [changes], 2**20, 100)
            return await store.turns.read(lease, 2**20, 2**20)

    assert [work.entries[0].batch().values[0, 0] for work in asyncio.run(check())] == [2.0]
