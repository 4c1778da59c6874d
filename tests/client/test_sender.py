import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing

import numpy as np
import pytest

from eigenstream_client import (
    ClientError,
    InvalidInputError,
    RefusedError,
    Sender,
    SpoolError,
    UnavailableError,
)
from tests.support.relay import HANG_UP, LOSE_REPLY
from tests.support.service import free_port, wait_for

NOWHERE = f"http://127.0.0.1:{free_port()}"


def stored(client, stream):
    return [row[0] for row in client.rows(stream, from_row=0, limit=100_000).rows]


def test_rows_from_several_threads_arrive_in_order(client, stream):
    def produce(name):
        for number in range(2000):
            sender.send(name, {"n": np.int64(number)})

    names = [f"{stream}-{number}" for number in range(3)]
    with Sender(client.url, max_bytes=100_000) as sender:  # so small that they have to wait for room
        threads = [threading.Thread(target=produce, args=(name,)) for name in names]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert (sender.sent, sender.dropped, sender.pending) == (6000, 0, 0)
    assert [stored(client, name) for name in names] == [list(range(2000))] * 3


def test_rows_keep_the_time_of_reading_across_an_outage(client, relay, stream):
    relay.faults = [LOSE_REPLY, (401, {}), (503, {})]
    with Sender(relay.url, interval=0.01) as sender:
        before = time.time()
        sender.send(stream, {"n": 0})
        after = time.time()
        wait_for(lambda: sender.error)
        sender.send(stream, {"n": 1, "timestamp": "2027-01-02T10:00:00Z"})
    page = client.rows(stream)
    assert (page.rows, page.timestamp[1], sender.error) == ([[0], [1]], 1798884000, None)
    assert before <= page.timestamp[0] <= after


def test_the_spool_survives_a_kill(client, relay, stream, tmp_path):
    relay.otherwise, spool = LOSE_REPLY, tmp_path / "spool"
    script = f"""
import os, time, eigenstream_client
sender = eigenstream_client.Sender({relay.url!r}, spool={str(spool)!r}, interval=0.01)
sender.send({stream!r}, {{"n": 0}})
while not sender.error:
    time.sleep(0.01)
sender.send({stream!r}, {{"n": 1}})
os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=60).returncode == -9
    assert stored(client, stream) == [0]
    with Sender(client.url, spool=spool) as sender:
        sender.send(stream, {"n": 2})
    assert stored(client, stream) == [0, 1, 2]


def test_a_full_spool_can_drop_its_oldest_rows(client, relay, stream, tmp_path):
    relay.otherwise, spool = HANG_UP, tmp_path / "spool"
    sender = Sender(relay.url, spool=spool, max_bytes=50_000, when_full="drop_oldest")
    for number in range(5000):
        sender.send(stream, {"n": number})
    sender.close(timeout=0)
    assert spool.stat().st_size < 80_000
    Sender(client.url, spool=spool).close()
    numbers = stored(client, stream)
    assert (len(numbers) + sender.dropped, numbers[-1], numbers) == (5000, 4999, sorted(set(numbers)))


def test_closing_says_when_rows_are_lost(relay, stream):
    relay.otherwise = HANG_UP
    sender = Sender(relay.url)
    sender.send(stream, {"n": 0})
    with pytest.raises(UnavailableError, match="not been sent"):
        sender.close(timeout=0)
    with pytest.raises(ClientError, match="closed"):
        sender.send(stream, {"n": 1})


def test_a_request_that_is_too_large_for_a_proxy_is_halved(client, relay, stream):
    relay.faults = [(413, {})]
    with Sender(relay.url, interval=60) as sender:
        for number in range(4):
            sender.send(stream, {"n": number})
    assert (stored(client, stream), len(relay.posts)) == ([0, 1, 2, 3], 3)


def test_a_refused_stream_does_not_hold_up_the_others(client, stream):
    with Sender(client.url, interval=60) as sender:
        sender.send(f"{stream}-wide", {f"f{number}": 1.0 for number in range(10_001)})
        sender.send(stream, {"n": 1})
        with pytest.raises(RefusedError, match="limit"):
            sender.flush()
    assert (sender.sent, sender.refused, stored(client, stream)) == (1, 1, [1])


@pytest.mark.parametrize(
    "row", [{}, {"a": "1"}, {"a": [1]}, {"a": float("inf")}, {" ": 1}, {"a": 1, "timestamp": "soon"}, [1]]
)
def test_a_bad_row_is_refused_at_once(row):
    with Sender(NOWHERE) as sender, pytest.raises(InvalidInputError):
        sender.send("a", row)


def test_a_spool_has_one_owner_and_overwrites_nothing(tmp_path):
    with Sender(NOWHERE, spool=tmp_path / "spool"), pytest.raises(SpoolError, match="in use"):
        Sender(NOWHERE, spool=tmp_path / "spool")
    (tmp_path / "notes").write_text("Some notes. " * 100)
    with closing(sqlite3.connect(tmp_path / "other")) as other:
        other.execute("CREATE TABLE rows (a)")
    for name in ("notes", "other", "no/folder"):
        with pytest.raises(SpoolError, match=name):
            Sender(NOWHERE, spool=tmp_path / name)
    assert (tmp_path / "notes").read_text() == "Some notes. " * 100
