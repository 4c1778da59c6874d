import asyncio
import csv
import io

import numpy as np
import pytest

from eigenstream_store import keys
from eigenstream_store.groups import Groups
from eigenstream_store.store import Store
from eigenstream_workers.groups.follower import Follower
from tests.support.service import path_of, wait_for

FEATURES = ["cpu", "ram"]
EXACT = {"half_life_s": None}


def server(load, rows, seed=0, leak=0):
    random = np.random.default_rng(seed)
    cpu = load + random.normal(0, 2, rows)
    return np.c_[cpu, 15 + leak + 0.7 * cpu + random.normal(0, 1, rows)]


@pytest.fixture
def group(api, stream):
    """The path of a group of the streams that `join` labels."""
    yield f"/v1/groups/{stream}"
    api.delete(f"/v1/groups/{stream}")


@pytest.fixture
def define(api, stream, group):
    return lambda **more: api.put(
        group, json={"labels": {"fleet": stream}, **EXACT, **more}
    ).raise_for_status()


@pytest.fixture
def join(api, stream):
    def add(suffix, values, features=FEATURES, timestamps=None, **settings):
        name = f"{stream}-{suffix}"
        api.put(
            path_of(name), json={"labels": {"fleet": stream, "id": str(suffix)}, **settings}
        ).raise_for_status()
        api.feed(name, values, features, timestamps)
        return name

    return add


def learned(api, group, rows):
    wait_for(lambda: api.json(group)["rows_learned"] >= rows, what=f"{rows} rows in the group")
    components = api.json(f"{group}/components")
    assert components["rows_learned"] == rows
    return components


def test_a_group_pools_its_members_and_outlives_them(api, stream, group, define, join):
    parts = [server(load, 40, load) for load in range(10, 100, 10)] + [server(20, 40, leak=55)]
    names = [join(number, part) for number, part in enumerate(parts[:5])]
    api.feed(f"{stream}-outsider", server(1000, 40), FEATURES)
    define()
    learned(api, group, 200)
    names += [join(number, part[:, ::-1], FEATURES[::-1]) for number, part in enumerate(parts[5:], 5)]
    define()  # the same again changes nothing
    components, rows = learned(api, group, 400), np.concatenate(parts)
    assert components["features"] == FEATURES
    assert components["mean"] == pytest.approx(rows.mean(axis=0))
    loadings = np.array(components["loadings"])
    assert loadings.T @ loadings == pytest.approx(np.cov(rows.T, bias=True))

    odd, *others = api.json(f"{group}/members")["members"]
    assert (odd["stream"], odd["unlike"], len(others)) == (names[-1], True, 9)
    assert not any(each["unlike"] for each in others)
    assert odd["readings"] == pytest.approx(parts[-1][-30:].mean(axis=0))
    standardised = (np.array(odd["readings"]) - components["mean"]) / components["scale"]
    assert odd["codes"] == pytest.approx(components["components"] @ standardised)
    (record,) = api.json(f"{group}/members", format="records", label="id=9")
    assert (record["cpu"], record["code_1"], record["unlike"]) == (odd["readings"][0], odd["codes"][1], True)
    table = list(csv.DictReader(io.StringIO(api.get(f"{group}/components", params={"format": "csv"}).text)))
    assert [float(row["loading"]) for row in table] == pytest.approx(loadings.ravel())
    assert stream in [each["name"] for each in api.json("/v1/groups", format="records")]

    for name in names:
        api.delete(path_of(name)).raise_for_status()
    wait_for(lambda: api.json(group)["members"] == 0)
    assert api.json(f"{group}/members")["members"] == []
    assert api.json(f"{group}/components") == components
    join(0, parts[0])  # the name is an old one, and the stream is new
    learned(api, group, 440)


def test_rival_and_interrupted_rounds_count_no_row_twice(service, api, stream, group, define, join):
    async def interfere():
        async with Store(service.redis_url) as store:
            rounds = [asyncio.create_task(Follower(store, stream).take_round()) for _ in range(4)]
            await asyncio.sleep(0.01)
            rounds[0].cancel()
            await asyncio.wait(rounds)

    define()
    parts = [server(10 * number, 20, number) for number in range(6)]
    for number, part in enumerate(parts):
        name = join(number % 2, part)
        asyncio.run(interfere())
    api.put(path_of(name), json={"labels": {}})
    wait_for(lambda: api.json(group)["members"] == 1)
    join(1, parts[0])
    assert learned(api, group, 140)["mean"] == pytest.approx(np.concatenate([*parts, parts[0]]).mean(axis=0))


def test_stopped_and_anomalous_rows_are_not_learned(api, group, define, join):
    values = np.c_[server(50, 1500), np.ones(1500)]
    values[200:300], values[1400:, 1] = 0, 1e6
    name = join(
        0, values, [*FEATURES, "running"], active_when={"feature": "running", "min": 1, "settle_rows": 0}
    )
    define(features=FEATURES)
    scores = api.scores(name)
    flagged = np.array(scores["anomalous"], bool) | (np.array(scores["score"], float) >= 1)
    components = learned(api, group, 1400 - flagged.sum())
    assert components["scale"] == pytest.approx(values[300:1400, :2].std(axis=0), rel=0.1)
    assert api.json(f"{group}/members")["members"][0]["readings"][1] == 1e6


def test_counters_are_pooled_as_rates(api, group, define, join):
    for number in (1, 2):
        values = server(30 * number, 100, number)
        values[:, 0] = 1e6 * number + np.cumsum(15 * values[:, 0])
        join(number, values, timestamps=1.7e9 + 15 * np.arange(100))
    define()
    components = learned(api, group, 200)
    assert (components["counters"], components["mean"][0]) == (["cpu"], pytest.approx(45, abs=1))


def test_rows_that_retention_took_first_are_counted(service, api, stream, group, define, join):
    async def fall_behind():
        async with Store(service.redis_url) as store:
            groups = Groups(store.connection)
            earlier = await groups.get(stream, with_pool=True)
            for seed in range(3):
                api.feed(name, server(50, 40, seed), FEATURES)
            learned(api, group, 160)
            log = keys.of_stream("log", name)
            await store.connection.command(keys.partition_of(name), "XTRIM", log, "MAXLEN", 1)
            assert await groups.save(await groups.get(stream), earlier.status, earlier.pool)

    name = join(0, server(50, 40))
    define()
    learned(api, group, 40)
    asyncio.run(fall_behind())
    learned(api, group, 80)
    assert api.json(group)["rows_missed"] == 80


def test_mistakes_are_explained(api, group, define, join):
    assert api.get(group).status_code == api.delete(group).status_code == 404
    assert api.put(group, json={"label": {"a": "b"}}).status_code in (400, 422)
    join(0, server(50, 40))
    define(features=["CPU"])
    wait_for(lambda: api.json(group)["updated_at"])
    reply = api.get(f"{group}/members")
    assert reply.status_code == 409
    assert "the features that it names" in reply.json()["detail"]
    define(features=["cpu", "cpu"])
    assert learned(api, group, 40)["components"] == [[1.0]]
