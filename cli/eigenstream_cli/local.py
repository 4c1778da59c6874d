"""The whole service on one machine."""

import asyncio
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import partial
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from eigenstream_cli.alert_options import AlertOptions
from eigenstream_cli.listener import check_closed, listen, local_url
from eigenstream_cli.redis_access import start_embedded
from eigenstream_cli.resources import cores, default_model_memory, memory_mib
from eigenstream_cli.supervisor import Child, Supervisor
from eigenstream_store.embedded import CACHED_TAIL_BYTES, DataFolder
from eigenstream_store.errors import SetupError
from eigenstream_store.store import Store

WATCH_EVERY_S, LOOKS_FOR_A_REWRITE = 0.2, 5
BUSY_BYTES = 2**15  # written in that time


@dataclass(frozen=True)
class Plan:
    """The options of `up`."""

    host: str
    port: int
    data: Path
    admin_token: str | None
    max_streams: int
    max_series: int
    workers: int | None
    apis: int | None
    redis_url: str | None
    accept_data_loss: bool
    redis_memory: int | None
    model_memory: int | None
    alerting: AlertOptions


def run_locally(
    plan: Plan, on_ready: Callable[[str], None], on_stop: Callable[[], None] = lambda: None
) -> None:
    """Until Ctrl-C or SIGTERM. `on_ready` is given the service's URL."""
    has_targets = bool(plan.alerting.targets())
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:  # nohup stays in force
            signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        listener = stack.enter_context(listen(plan.host, plan.port))
        if plan.redis_url:
            supervisor, url = stack.enter_context(Supervisor()), plan.redis_url
            rest: Callable[[], None] = partial(time.sleep, WATCH_EVERY_S)
        else:
            folder = DataFolder(plan.data)
            lock = stack.enter_context(folder.claim())
            supervisor = stack.enter_context(Supervisor())
            server = start_embedded(supervisor, folder, lock, plan.redis_memory)
            url, rest = folder.url, _Tender(server, folder).tend
        asyncio.run(_check(plan, url, listener))
        children = [*_apis(plan, url, listener), *_workers(plan, url, listener)]
        if has_targets:
            options = plan.alerting.for_child(local_url(listener))
            children.append(
                _role("notifier", plan, redis_url=url, notifier_name=_family(plan, listener), **options)
            )
        supervisor.start(*children)
        _wait_until_ready(listener, children)
        stack.callback(on_stop)
        on_ready(local_url(listener))
        while True:
            supervisor.restart_the_dead()
            rest()


class _Tender:
    """Left alone, a rewrite of the server's file would take a core from the workers."""

    def __init__(self, server: Child, folder: DataFolder) -> None:
        self._server, self._folder, self._size = server, folder, 0

    def tend(self) -> None:
        """For WATCH_EVERY_S."""
        before, self._size = self._size, sum(self._folder.appended_sizes().values())
        looks = LOOKS_FOR_A_REWRITE if abs(self._size - before) > BUSY_BYTES else 1
        if self._size // CACHED_TAIL_BYTES != before // CACHED_TAIL_BYTES:
            self._folder.free_cache()
        for _ in range(looks):
            self._server.put_forks_last()
            time.sleep(WATCH_EVERY_S / looks)


async def _check(plan: Plan, url: str, listener: socket.socket) -> None:
    async with Store(url) as store:
        await store.check(accept_data_loss=plan.accept_data_loss, patience_s=3)
        await check_closed(store, listener, plan.admin_token)


def _apis(plan: Plan, url: str, listener: socket.socket) -> Iterator[Child]:
    """They share our socket, so that while one restarts, connections wait and are not refused."""
    for _ in range(plan.apis or min(max(cores() // 4, 1), 4)):
        child = _role(
            "api",
            plan,
            redis_url=url,
            listen_fd=listener.fileno(),
            admin_token=plan.admin_token,
            max_streams=plan.max_streams,
            max_series=plan.max_series,
            redis_folder=None if plan.redis_url else plan.data.resolve(),
        )
        child.descriptors = [listener.fileno()]
        yield child


def _workers(plan: Plan, url: str, listener: socket.socket) -> Iterator[Child]:
    count = plan.workers or max(min(cores(), memory_mib() // 2048, 8), 1)
    for number in range(count):
        memory = plan.model_memory or default_model_memory(count)
        yield _role(
            "worker",
            plan,
            redis_url=url,
            worker_name=f"{_family(plan, listener)}-{number}",
            model_memory=memory,
        )


def _family(plan: Plan, listener: socket.socket) -> str:
    """The same after a restart, so that the processes get their leases back without a wait."""
    return f"{socket.gethostname()}-{listener.getsockname()[1]}" if plan.redis_url else "local"


def _role(command: str, plan: Plan, **options: object) -> Child:
    options["accept_data_loss"] = plan.accept_data_loss
    variables = {
        f"EIGENSTREAM_{name.upper()}": str(value) for name, value in options.items() if value is not None
    }
    # -P keeps the working folder off the import path.
    return Child(command, [sys.executable, "-P", "-m", "eigenstream_cli", command], variables)


def _wait_until_ready(listener: socket.socket, children: Sequence[Child]) -> None:
    address = local_url(listener).removeprefix("http://")
    while not (ended := [child.name for child in children if child.has_ended]):
        with suppress(OSError, HTTPException), closing(HTTPConnection(address, timeout=1)) as connection:
            connection.request("GET", "/readyz")
            if connection.getresponse().status == 200:
                return
        time.sleep(0.05)
    raise SetupError(f"The {ended[0]} did not start.")
