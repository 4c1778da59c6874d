"""Two APIs and two workers on a real cluster, through a slot migration and a failover."""

import asyncio
from collections import Counter

import pytest
from redis.crc import key_slot

from benchmarks.faults.audit import audit
from benchmarks.faults.rig import Embedded, Processes, Rig
from benchmarks.faults.traffic import Traffic
from eigenstream_store import keys
from eigenstream_store.entries import NewEntry
from eigenstream_store.settings import StreamSettings
from eigenstream_store.store import Store
from tests.support.contents import contents
from tests.support.servers import PASSWORD, Cluster
from tests.support.service import run

STREAMS = [f"device-{n}" for n in range(8)]
STEP = 300


def slot_of(partition):
    return key_slot(keys.prefix(partition).encode())


@pytest.fixture(scope="module")
def processes(tmp_path_factory):
    with Processes(tmp_path_factory.mktemp("cluster")) as started:
        yield started


@pytest.fixture(scope="module")
def formed(processes):
    return Cluster(processes)


@pytest.fixture
def cluster(formed):
    formed.client.flushall()
    return formed


@pytest.mark.parametrize("nodes", [2, 3, 4, 5, 6, 8, 16, 32])
def test_nodes_with_even_ranges_of_slots_get_even_shares_of_the_partitions(nodes):
    shares = Counter(slot_of(partition) * nodes // 16_384 for partition in range(keys.PARTITIONS))
    assert all(abs(shares[node] - keys.PARTITIONS / nodes) < 1.5 and shares[node] for node in range(nodes))


def test_a_backup_goes_from_the_embedded_server_to_a_cluster_and_back(processes, cluster, tmp_path):
    async def fill(url):
        async with Store(url) as store:
            for name in STREAMS:
                await store.streams.save_settings(name, None, {}, StreamSettings(), [NewEntry("reset")])

    embedded = Embedded(processes)
    asyncio.run(fill(embedded.url))
    assert run("backup", tmp_path / "one", "--redis-url", embedded.url).returncode == 0
    assert run("restore", tmp_path / "one", "--redis-url", cluster.url).returncode == 0
    assert all(node.client.dbsize() for node in cluster.primaries())
    expected = contents(embedded.client)
    assert contents(cluster.client) == expected

    embedded.client.flushall()
    assert run("backup", tmp_path / "two", "--redis-url", cluster.url).returncode == 0
    assert run("restore", tmp_path / "two", "--redis-url", embedded.url).returncode == 0
    assert contents(embedded.client) == expected


def test_nothing_is_lost_in_a_migration_or_a_failover(processes, cluster):
    rig = Rig(processes, cluster.url, cluster.client)
    rig.start(apis=2, workers=2)
    with Traffic(rig.apis, STREAMS, 7 * STEP, seed=3) as traffic:

        def send_until_refused():
            refusals = traffic.caller.retries.total()
            traffic.release(STEP)
            traffic.wait_for(lambda: traffic.caller.retries.total() > refusals, "a refusal")

        def be_under_load():
            traffic.release(STEP)
            traffic.wait_until_unsent(STEP // 2)

        be_under_load()
        assert len({cluster.owner(slot_of(keys.partition_of(name))) for name in STREAMS}) == 3
        cluster.migrate(slot_of(keys.partition_of(STREAMS[0])), halfway=send_until_refused)
        be_under_load()
        cluster.migrate(slot_of(keys.HOME), halfway=lambda: traffic.release(STEP))
        be_under_load()
        traffic.release(STEP)
        cluster.lose(cluster.nodes[0])  # the one that every process was told about
        rig.client = cluster.client
        be_under_load()
        found = audit(rig, traffic)

    assert found.differences == []
    assert found.rows == found.scores_compared == 7 * STEP * len(STREAMS)
    assert found.incidents > 0
    assert PASSWORD not in processes.logs()
