"""One object that holds all the parts of the store."""

import asyncio
import time
from pathlib import Path
from typing import Self

from eigenstream_store import keys
from eigenstream_store.capacity import Capacity
from eigenstream_store.checks import check_format, check_settings
from eigenstream_store.connection import Connection
from eigenstream_store.counters import Counters
from eigenstream_store.errors import AccessError, UnavailableError
from eigenstream_store.events import Events
from eigenstream_store.incidents import Incidents
from eigenstream_store.log import Log
from eigenstream_store.rules import Rules
from eigenstream_store.scores import ScoreHistory
from eigenstream_store.signals import Channel
from eigenstream_store.snapshots import Snapshots
from eigenstream_store.staging import Staging
from eigenstream_store.streams import Streams
from eigenstream_store.tokens import Tokens
from eigenstream_store.turns import Turns


class Store:
    """Use as `async with Store(url) as store`. `folder` is where Redis writes, if that is on this machine."""

    def __init__(self, url: str, folder: Path | None = None) -> None:
        self.connection = connection = Connection(url)
        self.work_signals = Channel(connection, keys.WORK_CHANNEL)
        self.commit_signals = Channel(connection, keys.COMMIT_CHANNEL)
        self.event_signals = Channel(connection, keys.EVENT_CHANNEL)
        self.staged_signals = Channel(connection, keys.STAGED_CHANNEL)
        self.capacity = Capacity(connection, folder)
        self.counters = Counters(connection)
        self.events = Events(connection)
        self.incidents = Incidents(connection)
        self.log = Log(connection, self.capacity)
        self.rules = Rules(connection)
        self.scores = ScoreHistory(connection)
        self.snapshots = Snapshots(connection)
        self.staging = Staging(connection, self.log)
        self.streams = Streams(connection, self.commit_signals)
        self.tokens = Tokens(connection)
        self.turns = Turns(connection)

    async def __aenter__(self) -> Self:
        self._flusher = asyncio.create_task(self.counters.flush_for_ever())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._flusher.cancel()
        await self.counters.flush()
        for channel in (self.work_signals, self.commit_signals, self.event_signals, self.staged_signals):
            await channel.close()
        await self.connection.close()

    async def check(
        self, *, accept_data_loss: bool = False, upgrade: bool = False, patience_s: float = 0
    ) -> None:
        """Raise `SetupError` unless this Redis is fit to hold our data. Waits that long for it to answer.

        A process that may store rows asks for the `upgrade` of the data to this release's format.
        """
        deadline = time.monotonic() + patience_s
        while True:
            try:
                await check_settings(self.connection, accept_data_loss=accept_data_loss)
                return await check_format(self.connection, upgrade=upgrade)
            except UnavailableError as error:
                if isinstance(error, AccessError) or time.monotonic() >= deadline:
                    raise
                await asyncio.sleep(0.05)

    async def ping(self) -> None:
        """Raise `UnavailableError` unless Redis answers for the data."""
        await self.connection.command(keys.HOME, "EXISTS", keys.of_home("format"))
