"""Starting the embedded server, and reaching the service's Redis from a command."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from eigenstream_cli import resources
from eigenstream_cli.supervisor import Child, Supervisor
from eigenstream_store.embedded import DataFolder, FolderInUseError
from eigenstream_store.errors import SetupError, UnavailableError
from eigenstream_store.store import Store


def start_embedded(
    supervisor: Supervisor, folder: DataFolder, lock: int, memory_mib: int | None = None
) -> Child:
    """Returns once the server has loaded its data, however long that takes."""
    command = folder.server_command((memory_mib or resources.memory_mib() // 2) * 2**20)
    supervisor.start(server := Child("embedded server", command, descriptors=[lock], prepare=folder.mend))

    async def wait() -> None:
        async with Store(folder.url) as store:
            while not server.has_ended:
                try:
                    return await store.ping()
                except UnavailableError:
                    await asyncio.sleep(0.02)
        raise SetupError(f"The embedded server did not start. {folder.log} says why.")

    asyncio.run(wait())
    return server


def with_store[T](redis_url: str | None, data: Path, work: Callable[[Store], Awaitable[T]]) -> T:
    """Do `work` in the given Redis, or else in the data folder, whether or not the service is running there."""

    async def run(url: str) -> T:
        async with Store(url) as store:
            await store.check(accept_data_loss=True, patience_s=3)
            return await work(store)

    if redis_url:
        return asyncio.run(run(redis_url))
    with _serving(DataFolder(data)) as url:
        return asyncio.run(run(url))


@contextmanager
def _serving(folder: DataFolder) -> Iterator[str]:
    with ExitStack() as stack:
        try:
            lock = stack.enter_context(folder.claim(wait_s=0))
        except FolderInUseError:
            pass  # by the service, whose server will do
        else:
            start_embedded(stack.enter_context(Supervisor()), folder, lock)
        yield folder.url
