import pytest

from eigenstream_store import keys
from eigenstream_store.settings import StreamSettings
from eigenstream_store.streams import StreamFilter

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("limit", [5, 40, 200])
async def test_a_list_is_whole_even_if_one_partition_holds_its_start(store, limit):
    crowded = [name for number in range(2000) if keys.partition_of(name := f"a{number}") == 7]
    names = sorted([*crowded, *(f"b{number}" for number in range(60))])
    for name in names:
        await store.streams.save_settings(name, None, {}, StreamSettings())
    assert await store.streams.names(StreamFilter(), limit) == names[:limit]
    assert await store.streams.worst(StreamFilter(), limit) == names[:limit]
