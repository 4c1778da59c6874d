"""A disk that really fills: a small tmpfs."""

import asyncio
import shutil
import subprocess

import numpy as np
import pytest

from benchmarks.faults.rig import Embedded, Processes
from eigenstream.batch import Batch
from eigenstream_store.capacity import DISK_RESERVE_BYTES, MB
from eigenstream_store.entries import row_entries
from eigenstream_store.errors import NoRoomError
from eigenstream_store.settings import StreamSettings
from eigenstream_store.store import Store
from tests.support.service import wait_for


@pytest.fixture
def server(tmp_path):
    size = f"size={DISK_RESERVE_BYTES + 100 * MB}"
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", size, "tmpfs", tmp_path], capture_output=True
    ).returncode:
        pytest.skip("this user may not mount a tmpfs")
    try:
        with Processes(tmp_path) as processes:
            yield Embedded(processes)
    finally:
        subprocess.run(["umount", tmp_path], check=True)


def is_accepted(server):
    async def push():
        async with Store(server.url, server.data.path) as store:
            await store.streams.save_settings("pump", None, {}, StreamSettings())
            try:
                return await store.log.append("pump", row_entries(Batch(("x",), np.ones((1, 1)))))
            except NoRoomError as error:
                assert "disk" in str(error)  # noqa: PT017

    return asyncio.run(push()) is not None


def test_rows_are_refused_before_the_disk_is_full_and_taken_again_when_there_is_room(server, tmp_path):
    assert is_accepted(server)
    (other := tmp_path / "other").write_bytes(bytes(150 * MB))
    assert not is_accepted(server)
    other.unlink()
    assert is_accepted(server)


def test_a_disk_that_is_full_of_dead_history_frees_itself(server, tmp_path):
    for _ in range(110):
        server.client.set("rewritten", bytes(MB))
    wait_for(lambda: is_accepted(server), timeout_s=30)
    assert shutil.disk_usage(tmp_path).used < 50 * MB
