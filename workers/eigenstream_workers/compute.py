"""The one thread in which a worker's models run, so that leases are renewed however long a step takes."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

_thread = ThreadPoolExecutor(1, thread_name_prefix="models")


async def compute[*Arguments, T](function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    return await asyncio.get_running_loop().run_in_executor(_thread, function, *arguments)
