import numpy as np
import pytest

from eigenstream_store import keys
from eigenstream_store.changes import Changes
from eigenstream_store.leases import Leases, count_members
from eigenstream_store.scores import PACKED
from eigenstream_store.turns import LeaseLostError
from tests.support.store import append, take_lease

pytestmark = pytest.mark.anyio


async def worked(store, lease):
    """What a worker would commit for the three rows of the stream's first batch."""
    (work,) = await store.turns.read(lease, 2**20, 2**20)
    changes = Changes(work.stream, work.generation, work.last_commit)
    changes.advance(work.entries, np.zeros(3, PACKED).tobytes())
    return changes


async def commit(store, lease, changes):
    await store.turns.commit(lease, [changes], 2**20, 100)
    return (await store.streams.get("a")).count("rows_scored"), (await store.counters.totals()).queued_rows


async def test_a_repeated_commit_changes_nothing(store):
    await append(store, "a", np.zeros((3, 2)))
    lease = await take_lease(store, "a")
    changes, rival = await worked(store, lease), await worked(store, lease)

    assert [await commit(store, lease, each) for each in (changes, changes, rival)] == [(3, 0)] * 3
    assert await store.turns.read(lease, 2**20, 2**20) == []


async def test_a_worker_that_was_replaced_cannot_commit(store):
    await append(store, "a", np.zeros((3, 2)))
    old = await take_lease(store, "a")
    changes = await worked(store, old)
    new = await take_lease(store, "a")

    with pytest.raises(LeaseLostError):
        await commit(store, old, changes)
    assert await commit(store, new, await worked(store, new)) == (3, 0)


async def test_a_deleted_stream_cannot_come_back(store):
    await append(store, "a", np.zeros((3, 2)))
    lease = await take_lease(store, "a")
    changes = await worked(store, lease)
    await store.streams.delete("a")
    await append(store, "a", np.ones((3, 2)))

    assert await commit(store, lease, changes) == (0, 3)


async def test_partitions_are_shared_out_and_never_held_twice(store):
    first, second = (Leases(store.connection, "worker", name) for name in "ab")
    for leases in (first, second, first):
        await leases.renew()
    assert (len(first.held), len(second.held), len(first.surplus)) == (
        keys.PARTITIONS,
        0,
        keys.PARTITIONS / 2,
    )

    for lease in first.surplus:
        await first.release(lease)
    await second.renew()
    assert sorted([*first.held, *second.held]) == list(range(keys.PARTITIONS))

    await first.leave()
    await second.renew()
    assert len(second.held) == keys.PARTITIONS


async def test_a_lent_partition_moves_until_a_worker_joins(store):
    async def settle(*workers):
        for leases in workers * 3:
            await leases.renew()
            for lease in leases.surplus:
                await leases.release(lease)
        assert sorted(n for leases in workers for n in leases.held) == list(range(keys.PARTITIONS))

    first, second, third = (Leases(store.connection, "worker", name) for name in "abc")
    second.load = 3
    await settle(first, second)
    assert first.others_loads == {"b": 3}

    await first.renew(loan=(0, "b"))
    await first.renew(loan=(2, "nobody"))
    await settle(first, second)
    assert (0 in second.held, 2 in first.held, len(second.held)) == (True, True, 17)

    await settle(first, second, third)
    assert sorted(first.held) == list(range(0, keys.PARTITIONS, 3))
    assert await count_members(store.connection, "worker") == 3

    third.is_leaving = True
    await settle(first, second, third)
    assert first.others_loads == {"b": 3, "c": keys.PARTITIONS}
