"""The service as separate processes on loopback, each of which can be killed, frozen or replaced."""

import contextlib
import itertools
import os
import re
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import psutil
import redis

from eigenstream_store import keys
from eigenstream_store.embedded import DataFolder

EIGENSTREAM = [sys.executable, "-m", "eigenstream_cli"]
PATIENCE_S = 180


def wait_for(condition: Callable, what: str, timeout_s: float = PATIENCE_S):
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {timeout_s} s for {what}.")
        time.sleep(0.05)
    return value


def own_environment() -> dict[str, str]:
    """Without EIGENSTREAM_* variables, which could point a process at someone's real Redis."""
    return {name: value for name, value in os.environ.items() if not name.startswith("EIGENSTREAM_")}


class Processes(contextlib.AbstractContextManager):
    """Starts processes, each with a log in `folder`, and kills those that are left at the end."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self._started: list[psutil.Popen] = []
        self._numbers = itertools.count()

    def __exit__(self, *_) -> None:
        for process in self._started:
            kill(process)

    def launch(self, role: str, command: Sequence, **variables: str) -> psutil.Popen:
        """The process gets a `label` and a `log`."""
        label = f"{role}-{next(self._numbers)}"
        log = self.folder / f"{label}.log"
        variables = {**own_environment(), "EIGENSTREAM_WORKER_NAME": label, **variables}
        with log.open("wb") as file:
            # SIGXFSZ stays ignored, so that a write past a size limit fails as one to a full disk does.
            process = psutil.Popen(
                list(map(str, command)), env=variables, stdout=file, stderr=file, restore_signals=False
            )
        process.label, process.log = label, log
        self._started.append(process)
        return process

    def logs(self) -> str:
        return "\n".join(process.log.read_text(errors="replace") for process in self._started)


def kill(process: psutil.Popen) -> None:
    if process.poll() is None:
        children = process.children(recursive=True)  # a rewrite of the append-only file runs in one
        for each in (process, *children):
            with contextlib.suppress(psutil.NoSuchProcess):
                each.kill()
        process.wait()


def answers(client: redis.Redis) -> bool:
    with contextlib.suppress(redis.RedisError):
        return client.ping()
    return False


class Embedded:
    """The embedded server, with the settings that `eigenstream up` gives it."""

    def __init__(self, processes: Processes, memory_bytes: int = 256 * 2**20) -> None:
        self.data = DataFolder(processes.folder / "data")
        self.data.path.mkdir(exist_ok=True)
        self.memory_bytes = memory_bytes
        self.url = self.data.url
        self.client = redis.Redis.from_url(self.url, protocol=2, socket_timeout=60)
        self._processes = processes
        self.start()

    def start(self) -> None:
        self.data.mend()
        self.process = self._processes.launch("redis", self.data.server_command(self.memory_bytes))
        wait_for(lambda: answers(self.client), "Redis to start")


class Rig:
    """APIs and workers against one Redis. `client` is one for that Redis, and all get the `variables`."""

    def __init__(self, processes: Processes, redis_url: str, client: redis.Redis, **variables: str) -> None:
        self.processes = processes
        self.client = client
        self.apis: dict[str, psutil.Popen] = {}  # by URL
        self.workers: list[psutil.Popen] = []
        self._variables = {"EIGENSTREAM_REDIS_URL": redis_url, **variables}

    def start(self, apis: int = 0, workers: int = 0) -> None:
        """Add processes, and wait until all do their share."""
        starting = [self._launch("api", "--port", 0) for _ in range(apis)]
        for _ in range(workers):
            self.add_worker()
        for api in starting:
            self.apis[address_of(api)] = api
        self.settle()

    def add_worker(self) -> None:
        self.workers.append(self._launch("worker"))

    def kill_worker(self, worker: psutil.Popen) -> None:
        self.workers.remove(worker)
        kill(worker)

    def stop_worker(self, worker: psutil.Popen) -> None:
        self.workers.remove(worker)
        worker.terminate()
        if status := worker.wait(PATIENCE_S):
            raise RuntimeError(f"A worker left with status {status}:\n{worker.log.read_text()}")

    def kill_api(self, url: str) -> None:
        kill(self.apis.pop(url))  # first out of the list, as its port may become someone else's

    def holder(self, partition: int) -> psutil.Popen | None:
        name = self.client.hget(f"{keys.prefix(partition)}lease:worker", "holder")
        return next((worker for worker in self.workers if worker.label.encode() == name), None)

    def settle(self) -> None:
        """Wait until the partitions are shared evenly among the workers."""

        def is_even() -> bool:
            for process in (*self.workers, *self.apis.values()):
                _check_running(process)
            holders = [self.holder(partition) for partition in range(keys.PARTITIONS)]
            counts = [holders.count(worker) for worker in self.workers]
            return sum(counts) == keys.PARTITIONS and max(counts) - min(counts) <= 1

        if self.workers:
            wait_for(is_even, "the workers to share the partitions")

    def _launch(self, role: str, *options: object) -> psutil.Popen:
        return self.processes.launch(role, [*EIGENSTREAM, role, *options], **self._variables)


def address_of(api: psutil.Popen) -> str:
    """Waits until it is announced."""

    def announcement() -> re.Match | None:
        _check_running(api)
        return re.search(r"is at (http://\S+)\s", api.log.read_text())

    return wait_for(announcement, "an API to start")[1]


def _check_running(process: psutil.Popen) -> None:
    if process.poll() is not None:
        raise RuntimeError(f"{process.label} ended by itself:\n{process.log.read_text()}")
