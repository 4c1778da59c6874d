"""What the routes of one API process share."""

import asyncio
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

from fastapi import Depends, Request

from eigenstream.limits import MAX_BODY_BYTES
from eigenstream_service.catalog import Catalog
from eigenstream_service.config import Config
from eigenstream_service.shelf import Shelf
from eigenstream_service.slots import Slots
from eigenstream_store.store import Store


class Service:
    def __init__(self, config: Config, store: Store) -> None:
        self.config = config
        self.store = store
        self.catalog = Catalog(store, config.max_streams)
        self.shelf = Shelf(store)
        self.stopping = asyncio.Event()
        self.body_bytes = Slots(8 * MAX_BODY_BYTES, "bytes in requests under way")
        self.waits = Slots(500, "waiting requests")
        self.listeners = Slots(200, "event connections")
        self.queries = Slots(32, "queries of history under way")
        self.maps = Slots(3, "t-SNE maps under way")
        self._threads = ThreadPoolExecutor(2, thread_name_prefix="requests")

    async def offload[T](self, function: Callable[[], T]) -> T:
        """Run long work beside the event loop. Few threads, as each job may take much memory."""
        return await asyncio.get_running_loop().run_in_executor(self._threads, _letting_go, function)


def _letting_go[T](function: Callable[[], T]) -> T:
    """An error's frames would keep all that the work had built, until the next full collection."""
    try:
        return function()
    except Exception as error:
        link: BaseException | None = error
        while link:
            traceback.clear_frames(link.__traceback__)
            link = link.__context__
        raise


def service_of(request: Request) -> Service:
    service: Service = request.scope["service"]
    return service


async def _provide(request: Request) -> Service:
    return service_of(request)


ServiceParam = Annotated[Service, Depends(_provide)]
