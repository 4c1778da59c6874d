"""Real services for tests. `tests/conftest.py` shares one as the `service` fixture."""

import os
import random
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import httpx
import psutil

from eigenstream_store.embedded import DataFolder

EIGENSTREAM = [sys.executable, "-m", "eigenstream_cli"]
_PORTS = iter(random.sample(range(12_000, 22_000), 10_000))


def wait_for(condition, timeout_s=90, what=None):
    """Poll until `condition()` is true, and return its value."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what or condition}"
        time.sleep(0.05)
    return value


def free_port():
    """A new one each time, below those that the system hands out, so that nothing takes it before it is used."""
    for port in _PORTS:
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise RuntimeError("No port is free.")


def run(*arguments, env=None, **options):
    """Run the `eigenstream` command to its end."""
    command = [*EIGENSTREAM, *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, text=True, env=os.environ | (env or {}), timeout=300, **options
    )


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Api(httpx.Client):
    """Plain HTTP, with the few steps that most tests need."""

    def __init__(self, url, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        super().__init__(base_url=url, headers=headers, timeout=60, trust_env=False)

    def json(self, path, **params):
        return self.get(path, params=params).raise_for_status().json()

    def push(self, stream, values, features=None, timestamps=None, **options):
        """POST a matrix, and return the response."""
        rows = [[None if value != value else float(value) for value in row] for row in values]
        table = {"features": list(features or (f"x{n}" for n in range(len(rows[0])))), "rows": rows}
        if timestamps is not None:
            table["timestamps"] = [float(each) for each in timestamps]
        return self.post(f"{path_of(stream)}/rows", json=table, **options)

    def scored(self, stream):
        """Wait until the stream's queue is empty, and return the stream."""

        def caught_up():
            found = self.json(path_of(stream))
            return found["rows_scored"] == found["rows_accepted"] and found

        return wait_for(caught_up, what=f"{stream} to be scored")

    def feed(self, stream, values, features=None, timestamps=None, batch=1000):
        """Push a matrix in batches, and wait until it is scored."""
        for start in range(0, len(values), batch):
            times = None if timestamps is None else timestamps[start : start + batch]
            self.push(stream, values[start : start + batch], features, times).raise_for_status()
        return self.scored(stream)

    def scores(self, stream):
        return self.json(f"{path_of(stream)}/scores", limit=100_000)

    def incidents(self, stream, **params):
        """The oldest first."""
        return self.json("/v1/incidents", stream=stream, limit=1000, **params)["incidents"][::-1]


def path_of(stream):
    return f"/v1/streams/{quote(stream, safe='')}"


class Service:
    """`eigenstream up` on a free port, as a context manager. Its output goes to `log`."""

    def __init__(self, folder, *arguments, env=None, token=None, command="up", program=EIGENSTREAM):
        Path(folder).mkdir(parents=True, exist_ok=True)
        self.data = Path(folder, "data")
        self.log = Path(folder, "up.log")
        self.port = 0  # and the same one again after a restart
        self._command = [*program, command, "--data", str(self.data), *map(str, arguments)]
        self._env = os.environ | (env or {})
        self._token = token

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    @property
    def redis_url(self):
        return DataFolder(self.data).url

    def start(self):
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*self._command, "--port", str(self.port)], stdout=log, stderr=log, env=self._env
            )

        def address():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(r"is at (http://\S+:(\d+))", self.log.read_text())

        try:
            self.url, self.port = wait_for(address).groups()
        except BaseException:
            self.process.kill()
            raise
        self.api = Api(self.url, self._token)
        return self

    def stop(self):
        self.api.close()
        self.process.send_signal(signal.SIGINT)
        return self.process.wait(90)

    def children(self, role=""):
        """By the command's last word (`api`, `worker`), or `valkey`."""
        found = []
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.NoSuchProcess):
                if is_alive(child) and (role in child.name() or child.cmdline()[-1:] == [role]):
                    found.append(child)
        return found

    def kill_everything(self):
        children = self.children()
        for process in [self.process, *children]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()
        wait_for(lambda: not any(map(is_alive, children)))
