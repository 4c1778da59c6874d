import itertools

import numpy as np
import pytest

from eigenstream_store import keys
from eigenstream_store.errors import NoRoomError
from tests.support.store import append


@pytest.mark.anyio
async def test_any_range_of_a_split_batch_is_read_back(store):
    values = np.random.default_rng(0).normal(size=(5000, 40))
    await append(store, "a", values[:1])
    await append(store, "a", values[1:])

    for first, end in [
        (0, 5000),
        (0, 1),
        (1, 2),
        (1228, 1230),
        (3000, 9000),
        (4999, 5000),
        (7, 7),
        (6000, 7000),
    ]:
        span = await store.log.rows("a", first, end)
        assert span.first_row == first
        assert span.batch.values.tolist() == values[first:end].tolist()
    assert len((await store.log.rows("a", 10, 5000, max_cells=4000)).batch) == 100


@pytest.mark.anyio
async def test_a_flood_is_refused_and_its_neighbour_is_not(store):
    *floods, quiet = itertools.islice(
        (name for name in map(str, itertools.count()) if keys.partition_of(name) == 3), 4
    )
    refusals = []
    for flood in floods:
        with pytest.raises(NoRoomError) as refusal:  # noqa: PT012
            for _ in range(100):
                await append(store, flood, np.zeros((1000, 38)))
        refusals.append(str(refusal.value))

    assert "This stream has its limit" in refusals[0]
    assert "partition has its limit" in refusals[-1]
    assert (await append(store, quiet, np.zeros((10, 38)))).first_row == 0


@pytest.mark.anyio
async def test_deletion_leaves_no_key_and_no_queue(store):
    await append(store, "a", np.zeros((10, 2)), key="k")
    await store.streams.delete("a")

    totals = await store.counters.totals()
    assert await store.connection.command(0, "KEYS", "*") == [
        keys.of_partition("totals", keys.partition_of("a")).encode()
    ]
    assert (totals.queued_rows, totals.counts["queued_bytes"], totals.oldest_wait_s) == (0, 0, 0)
