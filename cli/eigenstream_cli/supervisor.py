"""Keeps child processes running, and sees to it that none outlives this one."""

import os
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import click

FIRST_RETRY_S, LAST_RETRY_S = 0.1, 5.0
STOP_PATIENCE_S = 30
FORK_NICENESS = 15  # which still gets a tenth of a core beside a busy worker
# glibc would hand the memory of each large buffer back to the kernel, and fault it in again for the next.
ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(8 * 2**20), "MALLOC_TRIM_THRESHOLD_": str(32 * 2**20)}


@dataclass
class Child:
    name: str
    command: Sequence[str]
    variables: Mapping[str, str] = field(default_factory=dict)  # secrets go here, as anyone can see arguments
    descriptors: Sequence[int] = ()
    prepare: Callable[[], None] | None = None  # before each start
    process: subprocess.Popen[bytes] | None = None
    started_at: float = 0.0
    retry_s: float = FIRST_RETRY_S
    restart_at: float | None = None

    @property
    def has_ended(self) -> bool:
        return self.process is not None and self.process.poll() is not None

    def put_forks_last(self) -> None:
        """Have the processes that it has forked give way to all others, on Linux. It is cheap to call often."""
        if self.process and not self.has_ended:
            pid = self.process.pid
            with suppress(OSError):
                for fork in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
                    os.setpriority(os.PRIO_PROCESS, int(fork), FORK_NICENESS)


class Supervisor:
    """On leaving its block, the groups of children are stopped in the reverse of the order they were started in."""

    def __init__(self) -> None:
        self._groups: list[Sequence[Child]] = []
        self._guard = _start_guard(0)
        # Children are in the guard's process group, so Ctrl-C reaches only us, and we choose the order.
        self._process_group = self._guard.pid

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            for group in reversed(self._groups):
                _stop([child.process for child in group if child.process])
        finally:
            self._guard.communicate()

    def start(self, *children: Child) -> None:
        self._groups.append(children)
        for child in children:
            self._spawn(child)

    def restart_the_dead(self) -> None:
        """Call often. A child that keeps dying is given longer and longer pauses."""
        if self._guard.poll() is not None:
            self._replace_guard()
        now = time.monotonic()
        for child in (child for group in self._groups for child in group if child.has_ended):
            if child.restart_at is None and child.process:
                ran_well = now - child.started_at > LAST_RETRY_S
                child.retry_s = FIRST_RETRY_S if ran_well else min(2 * child.retry_s, LAST_RETRY_S)
                child.restart_at = now + child.retry_s
                click.echo(
                    f"The {child.name} ended with status {child.process.returncode}. Starting it again.",
                    err=True,
                )
            elif child.restart_at is not None and now >= child.restart_at:
                self._spawn(child)

    def _spawn(self, child: Child) -> None:
        if child.prepare:
            child.prepare()
        child.process = subprocess.Popen(
            child.command,
            env={**ALLOCATOR, **os.environ, **child.variables},
            stdin=subprocess.DEVNULL,
            pass_fds=child.descriptors,
            process_group=self._process_group,
        )
        child.started_at, child.restart_at = time.monotonic(), None

    def _replace_guard(self) -> None:
        is_empty = all(child.has_ended for group in self._groups for child in group)
        self._guard = _start_guard(0 if is_empty else self._process_group)
        self._process_group = os.getpgid(self._guard.pid)


def _start_guard(process_group: int) -> subprocess.Popen[bytes]:
    """A shell that kills its process group when its input closes, as it does however this process ends."""
    command = ["/bin/sh", "-c", "trap '' HUP INT TERM; read _; kill -KILL 0"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, process_group=process_group)


def _stop(processes: Sequence[subprocess.Popen[bytes]]) -> None:
    for process in processes:
        process.terminate()
    deadline = time.monotonic() + STOP_PATIENCE_S
    for process in processes:
        try:
            process.wait(max(0.0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
