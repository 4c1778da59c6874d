"""The backup's own logic, on keys of every type."""

import asyncio
import io
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.faults.rig import Embedded, Processes
from eigenstream.errors import StateError
from eigenstream_store import checks, keys
from eigenstream_store.backup import archive, restoring, saving
from eigenstream_store.backup.archive import Archive, Piece, Writer
from eigenstream_store.errors import ConflictError, NoRoomError, UnavailableError
from eigenstream_store.leases import Leases
from eigenstream_store.store import Store
from tests.support.contents import contents
from tests.support.servers import Server


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with Processes(tmp_path_factory.mktemp("keys")) as processes:
        yield Embedded(processes), Server(processes)


@pytest.fixture
def source(servers):
    servers[0].client.flushall()
    return servers[0]


@pytest.fixture
def target(servers):
    """An older Redis than the source, and one that could not read its dumps."""
    servers[1].client.flushall()
    return servers[1]


def key(partition, name):
    return keys.prefix(partition) + name


def on(server, work):
    async def run():
        async with Store(server.url) as store:
            return await work(store.connection)

    return asyncio.run(run())


def back_up(server, file=None):
    file = file or io.BytesIO()
    on(server, lambda connection: saving.save(connection, file))
    return file.getvalue()


def restore(server, data):
    return on(server, lambda connection: restoring.restore(connection, Archive(io.BytesIO(data))))


def fill(client):
    many = [b"%d\xff\0" % n for n in range(2500)]
    client.set(key(0, "text:a *[b]\n{c}"), b"")
    client.set(key(1, "large"), bytes(range(256)) * 20_000, pxat=2**43)
    client.hset(key(2, "hash"), mapping=dict(zip(many, reversed(many), strict=True)))
    client.sadd(key(3, "set"), *many)
    client.zadd(key(4, "zset"), {member: 1.7e9 + n / 7 for n, member in enumerate(many)} | {"top": "inf"})
    client.rpush(key(5, "list"), *many, *many)
    with client.pipeline() as together:
        for n in range(1, 300):
            together.xadd(key(31, "stream"), {"a": many[n], "b": ""}, id=f"{n}-{n}")
        together.xdel(key(31, "stream"), "299-299")
        together.xadd(key(31, "emptied"), {"a": 1}, id="7-7", maxlen=0, approximate=False)
        together.execute()


def test_keys_of_every_type_come_back_the_same_on_another_version(source, target):
    fill(source.client)
    before = contents(source.client)
    restore(target, back_up(source))
    assert contents(target.client) == contents(source.client) == before


def test_leases_and_other_programs_keys_are_left_out(source, target):
    on(source, lambda connection: Leases(connection, "worker", "one").renew())
    source.client.set("theirs", 1)
    source.client.set(key(7, "meta:lease:x"), 1)
    restore(target, back_up(source))
    assert target.client.keys() == [key(7, "meta:lease:x").encode()]


def test_all_that_belongs_to_no_stream_comes_back(source, target):
    homes = [keys.of_home(kind) for kind in get_args(keys.HomeKey) if kind != "format"]
    for home in homes:
        source.client.hset(home, "field", home)
    source.client.set(keys.of_home("format"), 1)
    restore(target, back_up(source))
    assert [target.client.hget(home, "field").decode() for home in homes] == homes
    assert target.client.get(keys.of_home("format")) == b"1"


class Meddling(io.BytesIO):
    """A file that acts whenever it is written to, which is between the backup's reads."""

    def __init__(self, act):
        super().__init__()
        self._act = act

    def write(self, data):
        self._act()
        return super().write(data)


def test_a_partition_is_saved_as_of_one_moment(source, target):
    names = [key(9, f"count:{n}") for n in range(100)]

    def count():
        with source.client.pipeline() as together:
            for name in names:
                together.incr(name)
            together.execute()

    restore(target, back_up(source, Meddling(count)))
    [saved] = set(target.client.mget(names))
    assert 0 < int(saved) < int(source.client.get(names[0]))


def test_a_backup_fails_if_its_copies_expire(source):
    fill(source.client)
    with pytest.raises(UnavailableError, match="Run the backup again"):
        back_up(
            source, Meddling(lambda: [source.client.delete(each) for each in source.client.keys("backup*")])
        )


def test_a_backup_that_cannot_be_written_leaves_no_copies(source):
    def fail():
        if source.client.keys("backup*"):
            raise OSError

    fill(source.client)
    before = contents(source.client)
    with pytest.raises(OSError):  # noqa: PT011
        back_up(source, Meddling(fail))
    assert contents(source.client) == before


def test_a_redis_that_is_out_of_memory_can_be_saved_but_takes_no_part_of_a_backup(source, target):
    fill(source.client)
    for server, limit in ((source, 1), (target, "4mb")):
        server.client.config_set("maxmemory", limit)
    try:
        data = back_up(source)
        with pytest.raises(NoRoomError, match="Nothing was restored"):
            restore(target, data)
    finally:
        for server in (source, target):
            server.client.config_set("maxmemory", "256mb")
    assert target.client.keys() == []


def test_a_restore_that_dies_while_renaming_is_finished_by_the_next(source, target, monkeypatch):
    fill(source.client)
    source.client.zadd(keys.of_partition("streams", 0), {"pump": 0})
    data = back_up(source)

    async def die(connection, fate):
        if fate == "keep":
            await connection.script("move_copies", 0, restoring._prefix(0), fate)
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(restoring, "_move", die)
        with pytest.raises(KeyboardInterrupt):
            restore(target, data)
    assert restore(target, data) == 1
    assert contents(target.client) == contents(source.client)


@pytest.mark.parametrize(
    "theirs", [keys.of_partition("streams", 30), keys.of_home("tokens"), keys.of_home("rules")]
)
def test_nothing_is_overwritten(source, target, theirs):
    fill(source.client)
    target.client.zadd(theirs, {"a": 0})
    with pytest.raises(ConflictError, match="overwrites nothing"):
        restore(target, back_up(source))
    assert target.client.keys() == [theirs.encode()]


def test_nothing_is_restored_under_a_running_worker(source, target):
    target.client.zadd(key(0, "members:worker"), {"one": 2**40})
    with pytest.raises(ConflictError, match="Stop it"):
        restore(target, back_up(source))


def small_backup():
    writer = Writer(file := io.BytesIO(), checks.FORMAT_VERSION, created_at=0)
    writer.add(Piece(3, b"name", "hash", [[b"field", b"value"]]))
    writer.finish()
    return file.getvalue()


@given(st.data())
def test_any_cut_or_changed_byte_is_noticed(data):
    whole = small_backup()
    at, flip = data.draw(st.integers(0, len(whole) - 1)), data.draw(st.integers(1, 255))
    assert len(list(Archive(io.BytesIO(whole)).pieces())) == 1
    for broken in (whole[:at], whole[:at] + bytes([whole[at] ^ flip]) + whole[at + 1 :], whole + whole[at:]):
        with pytest.raises(StateError, match=r"damaged or cut short|not an Eigenstream backup"):
            Archive(io.BytesIO(broken))


@pytest.mark.parametrize("module", [archive, checks])
def test_a_newer_format_is_refused(module, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(module, "FORMAT_VERSION", 99)
        newer = small_backup()
    with pytest.raises(StateError, match=r"format 99, and this release reads up to \d+. Upgrade"):
        Archive(io.BytesIO(newer))
