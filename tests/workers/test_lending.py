import numpy as np
import pytest
from redis import Redis

from eigenstream import Detector
from eigenstream_store import keys
from eigenstream_workers.lending import Lender
from tests.support.pump import column, healthy
from tests.support.service import Service, path_of, wait_for


@pytest.mark.parametrize(
    ("before", "now", "loads", "loan"),
    [
        ({1: 5, 2: 3}, {1: 5, 2: 3}, {"busy": 1, "idle": 0}, (2, "idle")),
        ({1: 5}, {1: 5}, {"idle": 0}, None),
        ({1: 5}, {1: 5, 2: 3}, {"idle": 0}, None),
        ({1: 1, 2: 1}, {1: 1, 2: 1}, {}, None),
    ],
    ids=["the smaller goes", "its only one", "a passing burst", "alone"],
)
def test_what_is_lent(before, now, loads, loan):
    lender = Lender()
    assert lender.choose(before, loads) is None
    assert lender.choose(now, loads) == loan


def test_nothing_is_lent_in_a_large_fleet():
    lender = Lender()
    lender.streams = 10_000
    assert [lender.choose({1: 5, 2: 3}, {"idle": 0}) for _ in range(2)] == [None, None]


@pytest.mark.parametrize("mine", range(2, 17))
def test_a_loan_is_never_reason_for_one_back(mine):
    def lends(own, other):
        lender, behind = Lender(), dict.fromkeys(range(own), 1)
        return lender.choose(behind, {"other": other}) or lender.choose(behind, {"other": other})

    assert lends(mine, 0)
    assert not any(lends(mine, theirs) and lends(theirs + 1, mine - 1) for theirs in range(17))


def test_two_busy_streams_of_one_worker_come_apart_and_score_the_same(tmp_path):
    names = [next(f"s{n}" for n in range(999) if keys.partition_of(f"s{n}") == p) for p in (0, 2)]
    settings, values = {"models": {"conv_autoencoder": {}}}, healthy(40_000)
    with Service(tmp_path, "--workers", 2) as service, Redis.from_url(service.redis_url) as redis:

        def holders():
            return [redis.hget(f"{keys.prefix(partition)}lease:worker", "holder") for partition in range(3)]

        wait_for(lambda: holders() == [b"local-0", b"local-1", b"local-0"])
        for name in names:
            service.api.put(path_of(name), json=settings).raise_for_status()
        for name in names:
            service.api.push(name, values).raise_for_status()
        wait_for(lambda: holders()[0] != holders()[2])
        scores = [service.api.scored(name) and service.api.scores(name)["score"] for name in names]

    expected = Detector(**settings).process(values).scores.score
    for each in scores:
        np.testing.assert_allclose(column(each), expected, rtol=1e-4)
