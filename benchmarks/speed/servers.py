"""Starts each system on loopback with an empty folder, and reads what its processes cost."""

import contextlib
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

import httpx
import psutil

from benchmarks.faults.rig import own_environment
from eigenstream_cli.supervisor import ALLOCATOR
from eigenstream_store.embedded import DataFolder

EIGENSTREAM = [sys.executable, "-m", "eigenstream_cli"]
START_SECONDS = 120


@dataclass
class Server:
    folder: Path
    port: int
    roots: list[psutil.Popen] = field(default_factory=list)
    seconds_to_ready: float = 0.0

    def processes(self) -> list[psutil.Process]:
        return [each for root in self.roots for each in (root, *root.children(recursive=True))]

    def per_process(self, measure) -> dict[tuple[str, int], float]:
        """A figure for each process, by role and process id."""
        figures = {}
        for process in self.processes():
            with contextlib.suppress(psutil.NoSuchProcess):  # a rewrite's fork may end at any time
                figures[role_of(process), process.pid] = measure(process)
        return figures

    def cpu_seconds(self) -> dict[tuple[str, int], float]:
        """Counts children that have ended, such as a rewrite, with their parent."""
        return self.per_process(lambda process: sum(process.cpu_times()[:4]))

    @property
    def redis_socket(self) -> Path:
        return Path(unquote(DataFolder(self.folder).url.removeprefix("unix://")))


def role_of(process: psutil.Process) -> str:
    if process.name().startswith(("valkey", "redis")):
        return "redis"
    return next((word for word in process.cmdline() if word in {"up", "api", "bare", "worker"}), "other")


@contextlib.contextmanager
def eigenstream_up(**variables: str) -> Iterator[Server]:
    with _empty_server() as server:
        _start(server, [[*EIGENSTREAM, "up", "--port", server.port, "--data", server.folder]], **variables)
        yield server


@contextlib.contextmanager
def obvious_build(models: bool = True) -> Iterator[Server]:
    with _empty_server() as server:
        # Eigenstream's own server with its own settings, so that the durability is the same.
        _launch(
            server, DataFolder(server.folder).server_command(psutil.virtual_memory().total // 2), **ALLOCATOR
        )
        _wait(server, server.redis_socket.exists)
        baseline = [sys.executable, "-m", "benchmarks.speed.baseline"]
        commands = [
            [*baseline, "worker", server.redis_socket],
            [*baseline, "api", server.redis_socket, server.port],
        ]
        if not models:
            commands = [[*baseline, "bare", server.redis_socket, server.port]]
        _start(server, commands, OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
        yield server


@contextlib.contextmanager
def _empty_server() -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Path(folder), port)
        try:
            yield server
        finally:
            # The folder is thrown away, so nothing is gained by waiting for checkpoints.
            server.roots = [root for root in server.roots if root.poll() is None]
            processes = server.processes()
            for process in processes:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            psutil.wait_procs(processes, timeout=3)


def _start(server: Server, commands: list[list], **variables: str) -> None:
    def ready() -> bool:
        with contextlib.suppress(httpx.TransportError):
            return client.get("/readyz").is_success
        return False

    with httpx.Client(base_url=f"http://127.0.0.1:{server.port}", trust_env=False) as client:
        started = time.perf_counter()
        for command in commands:
            _launch(server, command, **variables)
        _wait(server, ready)
        server.seconds_to_ready = time.perf_counter() - started


def _launch(server: Server, command: list, **variables: str) -> None:
    with (server.folder / "log").open("ab") as log:
        server.roots.append(
            psutil.Popen(
                list(map(str, command)),
                env=own_environment() | variables,
                stdout=log,
                stderr=subprocess.STDOUT,
            )
        )


def _wait(server: Server, condition) -> None:
    deadline = time.monotonic() + START_SECONDS
    while not condition():
        if time.monotonic() > deadline or any(root.poll() is not None for root in server.roots):
            raise RuntimeError(f"The server did not start:\n{(server.folder / 'log').read_text()}")
        time.sleep(0.05)


def by_role(after: dict, before: dict | None = None) -> dict[str, float]:
    """Sums figures over the processes of each role, less what they were before."""
    totals: dict[str, float] = {}
    for (role, pid), figure in after.items():
        totals[role] = totals.get(role, 0) + figure - (before or {}).get((role, pid), 0)
    return totals


def listed(figures: dict[str, float], form: str = ".1f") -> str:
    return ", ".join(f"{role} {figure:{form}}" for role, figure in figures.items())
