"""Runs one of the service's processes."""

import asyncio
import gc
import logging
import os
import secrets
import signal
import socket
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from eigenstream_store.store import Store

REDIS_PATIENCE_S = 60


def use_one_thread() -> None:
    """Call before NumPy is imported. Its threads only get in each other's way on matrices this small."""
    for library in ("OMP", "OPENBLAS", "MKL"):
        os.environ[f"{library}_NUM_THREADS"] = "1"


def run_role(
    role: str,
    redis_url: str,
    main: Callable[[Store], Awaitable[None]],
    *,
    accept_data_loss: bool,
    folder: Path | None = None,
) -> None:
    """Run `main` once Redis has passed the checks."""
    import uvloop

    from eigenstream_store.store import Store

    logging.basicConfig(format=f"%(asctime)s {role} %(levelname)s %(message)s")

    async def run() -> None:
        async with Store(redis_url, folder) as store:
            await store.check(accept_data_loss=accept_data_loss, upgrade=True, patience_s=REDIS_PATIENCE_S)
            gc.freeze()  # the libraries' objects would make each full collection a pause that requests feel
            await main(store)

    uvloop.run(run())


def stop_on_signal() -> asyncio.Event:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


def unique_name() -> str:
    return f"{socket.gethostname()}-{secrets.token_hex(4)}"
