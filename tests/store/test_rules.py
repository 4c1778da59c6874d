import asyncio

import pytest

from eigenstream_store import rules
from eigenstream_store.errors import ConflictError
from eigenstream_store.rules import Rule
from eigenstream_store.settings import SnapshotReference
from eigenstream_store.store import Store

pytestmark = pytest.mark.anyio

PLAIN = Rule("*", {}, {"start_from": None})


def starting_from(reference):
    return Rule("*", {}, {"start_from": dict(reference)})


async def test_rules_that_come_at_once_keep_each_others_snapshots(store, bare_redis):
    references = [SnapshotReference(stream="pump: é", version=2**53 - n) for n in range(40)]

    async def put(number, reference):
        async with Store(bare_redis) as own:  # as another API process has
            await own.rules.put(str(number), starting_from(reference), b"%d" % number * 100_000)

    await asyncio.gather(*(put(*each) for each in enumerate(references)))
    kept = [await store.rules.start(each) == b"%d" % n * 100_000 for n, each in enumerate(references)]
    assert all(kept)


async def test_a_snapshot_goes_with_the_last_rule_that_names_it(store):
    reference = SnapshotReference(stream="pump", version=3)
    for name in "ab":
        await store.rules.put(name, starting_from(reference), b"file")
    assert [await store.rules.delete("a"), await store.rules.delete("a")] == [True, False]
    assert await store.rules.start(reference) == b"file"
    await store.rules.put("b", PLAIN)
    assert await store.rules.start(reference) is None


async def test_rules_that_come_at_once_stay_within_the_limit(store, monkeypatch):
    monkeypatch.setattr(rules, "MAX_RULES", 2)
    puts = (store.rules.put(name, PLAIN) for name in "abc")
    outcomes = await asyncio.gather(*puts, return_exceptions=True)
    assert sum(isinstance(each, ConflictError) for each in outcomes) == 1
    first, _ = await store.rules.all()
    await store.rules.put(first, Rule("web-*", {}, {}))
    assert (await store.rules.all())[first].pattern == "web-*"
