"""Loads a backup into a Redis that has none of our data.

Keys are written under other names and renamed at the end, so a restore that fails leaves nothing half done.
"""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import suppress

from eigenstream_store import keys
from eigenstream_store.backup.archive import Archive, Piece
from eigenstream_store.backup.values import write_commands
from eigenstream_store.connection import Connection
from eigenstream_store.errors import ConflictError, NoRoomError, UnavailableError
from eigenstream_store.leases import count_members
from eigenstream_store.node import Argument

BYTES_PER_TRIP = 4 * 2**20
COMMAND_OVERHEAD_BYTES = 2**10

# Holds the backup's digest while its keys are being renamed, so that running it again finishes the job.
_RENAMING = f"restore-renaming:{keys.prefix(keys.HOME)}"


async def restore(connection: Connection, archive: Archive) -> int:
    """Returns the number of streams."""
    if await connection.command(keys.HOME, "GET", _RENAMING) != archive.digest:
        await _check_unused(connection)
        await _load(connection, archive)
        await connection.script("raise_format", keys.HOME, archive.header.data_format)
        await connection.command(keys.HOME, "SET", _RENAMING, archive.digest, durable=True)
    await _move(connection, "keep")
    await connection.command(keys.HOME, "DEL", _RENAMING, durable=True)
    return sum(await connection.ask_all("ZCARD", "streams"))


async def _check_unused(connection: Connection) -> None:
    set_up = keys.of_home("tokens"), keys.of_home("rules"), keys.of_home("groups")
    found = [await connection.command(keys.HOME, "EXISTS", key) for key in set_up]
    if any(found) or any(await connection.ask_all("ZCARD", "streams")):
        raise ConflictError(
            "There are streams, tokens, rules or groups here already, and a restore overwrites nothing. "
            "Give a new --data folder or an empty Redis."
        )
    if await count_members(connection, "worker") or await count_members(connection, "notifier"):
        raise ConflictError("The service is running here. Stop it, restore, and start it again.")


async def _load(connection: Connection, archive: Archive) -> None:
    await _move(connection, "delete")  # what a killed restore left
    # An API may be running here, and it goes on writing its own format.
    pieces = (piece for piece in archive.pieces() if piece.name != b"format")
    try:
        for trip in _trips(pieces):
            await asyncio.gather(*(connection.command(p, *command, durable=True) for p, command in trip))
        await _check_unused(connection)
    except BaseException as error:
        with suppress(UnavailableError):
            await _move(connection, "delete")
        if isinstance(error, NoRoomError):
            raise NoRoomError(f"{error} Nothing was restored. Give it more, and try again.") from error
        raise


def _trips(pieces: Iterable[Piece]) -> Iterator[list[tuple[int, tuple[Argument, ...]]]]:
    """Commands that can go to Redis together, each with its partition."""
    trip, size = [], 0
    for piece in pieces:
        for command in write_commands(_prefix(piece.partition) + piece.name, piece):
            trip.append((piece.partition, command))
            size += COMMAND_OVERHEAD_BYTES + sum(len(each) for each in command if isinstance(each, bytes))
            if size >= BYTES_PER_TRIP:
                yield trip
                trip, size = [], 0
    yield trip


async def _move(connection: Connection, fate: str) -> None:
    for partition in range(keys.PARTITIONS):  # the home partition first, as the tokens are there
        await connection.script("move_copies", partition, _prefix(partition), fate)


def _prefix(partition: int) -> bytes:
    return f"restore:{keys.prefix(partition)}".encode()
