"""Writes a backup while the service runs. Each partition is saved as it was at one moment."""

import asyncio
import secrets
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

from eigenstream_store import keys
from eigenstream_store.backup.archive import Piece, Writer
from eigenstream_store.backup.values import read_items, read_last_id
from eigenstream_store.checks import read_format
from eigenstream_store.connection import Connection
from eigenstream_store.errors import UnavailableError

COPY_LASTS_S = 3600  # so that a backup that is killed leaves nothing behind for long
KEYS_AT_ONCE = 16


async def save(connection: Connection, file: IO[bytes]) -> tuple[int, int]:
    """Returns the number of streams and of bytes."""
    data_format = await read_format(connection)
    writer, streams = Writer(file, data_format, time.time()), 0
    for partition in range(keys.PARTITIONS):
        streams += await _save_partition(connection, partition, writer)
    if await read_format(connection) != data_format:
        raise UnavailableError("The data was upgraded while it was being read. Run the backup again.")
    writer.finish()
    return streams, writer.bytes


async def _save_partition(connection: Connection, partition: int, writer: Writer) -> int:
    prefix = f"backup-{secrets.token_hex(4)}:{keys.prefix(partition)}".encode()
    try:
        copied = await connection.script("copy_partition", partition, prefix, COPY_LASTS_S)
        waiting = iter(sorted(copied))
        await asyncio.gather(
            *(_save_keys(connection, partition, prefix, waiting, writer) for _ in range(KEYS_AT_ONCE))
        )
    except BaseException:
        with suppress(UnavailableError):  # then they expire
            await connection.script("move_copies", partition, prefix, "delete")
        raise
    if await connection.script("move_copies", partition, prefix, "delete") != len(copied):
        raise UnavailableError("Redis lost keys while they were being read. Run the backup again.")
    return sum(name.startswith(b"meta:") for name, *_ in copied)


async def _save_keys(
    connection: Connection, partition: int, prefix: bytes, waiting: Iterator[list[Any]], writer: Writer
) -> None:
    for name, type_name, expires_at_ms in waiting:
        key, type = prefix + name, type_name.decode()
        piece = Piece(partition, name, type, [])
        async for items in read_items(connection, partition, key, type):
            if piece.items:
                writer.add(piece)
            piece.items = items
        if type == "stream":
            piece.last_id = await read_last_id(connection, partition, key)
        piece.expires_at_ms = max(expires_at_ms, 0)
        writer.add(piece)
