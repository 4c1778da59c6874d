"""Senders that retry until they hear a 2xx, and note what the service makes of their rows."""

import contextlib
import random
import threading
import time
from collections import Counter
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np

from benchmarks.faults.rig import wait_for
from eigenstream.batch import Batch

BATCH_ROWS = (1, 7, 40, 150, 400)
WIDTHS = (6, 3, 12, 38)
ROWS_BETWEEN_FAULTS = 1500
SCORE_COLUMNS = ("score", "pca_error", "autoencoder_error", "anomalous")


def simulate(rows: int, width: int, seed: int) -> Batch:
    """Sensors that follow two hidden quantities. Now and then one drifts off, or misses a reading."""
    generator = np.random.default_rng(seed)
    values = generator.normal(size=(rows, 2)) @ generator.normal(size=(2, width))
    values += 20 + 0.05 * generator.normal(size=values.shape)
    for start in range(ROWS_BETWEEN_FAULTS, rows, ROWS_BETWEEN_FAULTS):
        values[start : start + generator.integers(20, 80), generator.integers(width)] += 10
    values[generator.random(values.shape) < 0.002] = np.nan
    return Batch(tuple(f"x{n}" for n in range(width)), values.round(4), 1.7e9 + np.arange(rows, dtype=float))


class Caller:
    """Repeats a request, at any API that is up, for as long as the answer is a 503 or none."""

    def __init__(self, urls: Collection[str]) -> None:
        self.retries: Counter[str] = Counter()  # by cause
        self.closing = threading.Event()
        self._urls = urls
        self._http = httpx.Client(timeout=30, trust_env=False)

    def call(self, method: str, path: str, **options) -> httpx.Response:
        while not self.closing.is_set():
            try:
                response = self._http.request(method, random.choice(list(self._urls)) + path, **options)
                if response.status_code != 503:
                    return response
                self.retries[response.json()["detail"].split(".")[0]] += 1
            except httpx.TransportError, IndexError:
                self.retries["No answer"] += 1
            time.sleep(0.1)
        raise InterruptedError

    def get(self, path: str, **params) -> dict:
        return self.call("GET", path, params=params).raise_for_status().json()

    def close(self) -> None:
        self._http.close()


class Sender:
    """One stream's device. It sends as many rows as it is `allowed`, and reads back their scores."""

    def __init__(self, caller: Caller, stream: str, rows: int, width: int, seed: int) -> None:
        self.stream, self.path = stream, f"/v1/streams/{stream}"
        self.allowed = 0
        self._caller = caller
        self._shape = (rows, width)
        self._random = random.Random(seed)
        self._lock = threading.Lock()
        self._begin()

    @property
    def sent(self) -> Batch:
        return self._rows[: self.accepted]

    def start_over(self) -> None:
        """Delete the stream, and make it again with other readings under the same idempotency keys."""
        with self._lock:
            self._caller.call("DELETE", self.path)
            self.allowed -= self.accepted
            self._begin()

    def resume_at(self, row: int) -> None:
        """Carry on with a stream that has this sender's earlier rows."""
        self.accepted = self.allowed = row

    def read_incidents(self) -> None:
        """Call before they expire: Redis keeps only so many."""
        found = self._caller.get("/v1/incidents", stream=self.stream, limit=1000)["incidents"]
        self.incidents |= {each["id"]: each for each in found}

    def run(self) -> None:
        while not self._caller.closing.wait(0.02):
            with self._lock:
                if self.accepted < self.allowed:
                    self._send()
                if self.read < self.accepted:
                    self._read_scores()

    def _begin(self) -> None:
        self._rows = simulate(*self._shape, seed=self._random.getrandbits(32))
        self.accepted = self.read = 0
        self.scores = np.full((len(self._rows), len(SCORE_COLUMNS)), np.nan)
        self.was_read = np.zeros(len(self._rows), bool)  # the others expired first
        self.incidents: dict[str, dict] = {}  # by id, each as last read

    def _send(self) -> None:
        batch = self._rows[self.accepted : min(self.allowed, self.accepted + self._random.choice(BATCH_ROWS))]
        rows = np.where(np.isnan(batch.values), None, batch.values).tolist()
        table = {"features": batch.features, "rows": rows, "timestamps": batch.timestamps.tolist()}
        headers = {"Idempotency-Key": str(self.accepted)}
        for _ in range(1 + (self._random.random() < 0.05)):  # as if the reply had been lost
            reply = self._caller.call("POST", f"{self.path}/rows", json=table, headers=headers)
            if reply.json() != {"accepted": len(batch), "first_row": self.accepted}:
                raise AssertionError(f"{self.stream} had {self.accepted} rows, and then heard {reply.text}")
        self.accepted += len(batch)

    def _read_scores(self) -> None:
        reply = self._caller.call(
            "GET", f"{self.path}/scores", params={"from_row": self.read, "limit": 20_000}
        )
        if reply.status_code == 410:
            self.read = reply.json()["oldest_row"]
        elif rows := (page := reply.raise_for_status().json())["row"]:
            self.scores[rows] = np.array([page[name] for name in SCORE_COLUMNS], float).T
            self.was_read[rows] = True
            self.read = rows[-1] + 1


class Traffic(contextlib.AbstractContextManager):
    """Senders in threads. Each can send up to `rows`, as `release` lets it."""

    def __init__(self, urls: Collection[str], streams: Collection[str], rows: int, seed: int) -> None:
        self.caller = Caller(urls)
        self.senders = [
            Sender(self.caller, stream, rows, WIDTHS[n % len(WIDTHS)], seed * 1000 + n)
            for n, stream in enumerate(streams)
        ]
        self.released = 0
        self._threads = ThreadPoolExecutor(len(streams))
        self._runs = [self._threads.submit(sender.run) for sender in self.senders]

    def __exit__(self, *_) -> None:
        self.caller.closing.set()
        self._threads.shutdown()
        self.caller.close()

    def release(self, rows: int) -> None:
        for sender in self.senders:
            sender.allowed += rows
            self.released += rows

    def wait_until_unsent(self, rows: int) -> None:
        """Until no more than this many rows of each sender, on average, are still to be accepted."""
        most = rows * len(self.senders)
        self.wait_for(
            lambda: sum(s.allowed - s.accepted for s in self.senders) <= most, "rows to be accepted"
        )

    def wait_until_scored(self) -> None:
        self.wait_for(lambda: all(s.read == s.allowed for s in self.senders), "all rows to be scored")

    def wait_for(self, condition, what: str) -> None:
        """Raises what has stopped a sender, if anything has."""
        wait_for(lambda: any(run.result() for run in self._runs if run.done()) or condition(), what)
