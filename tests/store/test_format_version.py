"""The data's format version rises when a newer release serves it, and only then."""

from types import SimpleNamespace

import pytest

from benchmarks.faults.rig import Embedded, Processes, Rig
from eigenstream_store import keys
from eigenstream_store.backup.archive import Archive
from eigenstream_store.backup.saving import save
from eigenstream_store.checks import FORMAT_VERSION
from eigenstream_store.errors import UnavailableError
from eigenstream_store.store import Store
from tests.support.service import run

KEY = keys.of_home("format")


@pytest.fixture
def rig(tmp_path):
    with Processes(tmp_path) as processes:
        server = Embedded(processes)
        server.client.set(KEY, 1)
        yield Rig(processes, server.url, server.client), server.url


def test_commands_beside_an_older_service_leave_its_format(rig, tmp_path):
    rig, url = rig
    run("token", "create", "gateway", "--scope", "write", "--redis-url", url).check_returncode()
    run("backup", tmp_path / "backup", "--redis-url", url).check_returncode()
    assert int(rig.client.get(KEY)) == 1
    with (tmp_path / "backup").open("rb") as file:
        assert Archive(file).header.data_format == 1


@pytest.mark.parametrize(("saved", "found"), [(1, 2), (2, 1)])
def test_a_restore_leaves_the_higher_format(rig, tmp_path, saved, found):
    rig, url = rig
    rig.client.set(KEY, saved)
    run("backup", tmp_path / "backup", "--redis-url", url).check_returncode()
    rig.client.set(KEY, found)
    run("restore", tmp_path / "backup", "--redis-url", url).check_returncode()
    assert int(rig.client.get(KEY)) == 2


@pytest.mark.anyio
async def test_a_backup_across_an_upgrade_fails(rig):
    rig, url = rig
    upgrading = SimpleNamespace(write=lambda _: rig.client.set(KEY, 2))
    async with Store(url) as store:
        with pytest.raises(UnavailableError, match="upgraded"):
            await save(store.connection, upgrading)


def test_serving_raises_the_format_even_on_a_full_redis(rig):
    rig, _ = rig
    rig.client.config_set("maxmemory", 1)
    rig.start(apis=1)
    assert int(rig.client.get(KEY)) == FORMAT_VERSION
