"""A real embedded server with nothing else running, for tests that play the worker or the API themselves."""

from contextlib import contextmanager

import pytest

from eigenstream.batch import Batch
from eigenstream_cli.redis_access import start_embedded
from eigenstream_cli.supervisor import Supervisor
from eigenstream_store import keys
from eigenstream_store.embedded import DataFolder
from eigenstream_store.entries import row_entries
from eigenstream_store.leases import Leases
from eigenstream_store.settings import StreamSettings
from eigenstream_store.store import Store


@contextmanager
def embedded_server(path, memory_mib=512):
    folder = DataFolder(path)
    with folder.claim() as lock, Supervisor() as supervisor:
        start_embedded(supervisor, folder, lock, memory_mib)
        yield folder.url


async def append(store, stream, values, **options):
    await store.streams.save_settings(stream, None, {}, StreamSettings())
    batch = Batch(tuple(f"x{n}" for n in range(values.shape[1])), values)
    return await store.log.append(stream, row_entries(batch), **options)


async def take_lease(store, stream):
    """Takes over at once from an earlier holder, as they share a name."""
    leases = Leases(store.connection, "worker", "test")
    await leases.renew()
    return leases.held[keys.partition_of(stream)]


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def bare_redis(tmp_path_factory):
    with embedded_server(tmp_path_factory.mktemp("redis")) as url:
        yield url


@pytest.fixture
async def store(bare_redis, anyio_backend):
    """An empty store with no API or worker."""
    async with Store(bare_redis) as empty:
        await empty.connection.command(0, "FLUSHALL")
        yield empty
