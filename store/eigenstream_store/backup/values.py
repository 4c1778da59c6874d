"""Reads and writes keys of every type by their members. DUMP would tie a backup to the Redis that made it."""

from collections.abc import AsyncIterator, Iterator
from itertools import chain

from eigenstream_store.backup.archive import KeyType, Piece
from eigenstream_store.connection import Connection
from eigenstream_store.log import PAGE_BYTES
from eigenstream_store.node import Argument

Items = list[list[bytes]]

MEMBERS_PER_PAGE = 1000
_ADD = {"string": "SET", "hash": "HSET", "set": "SADD", "zset": "ZADD", "list": "RPUSH"}


async def read_items(
    connection: Connection, partition: int, key: bytes, type: KeyType
) -> AsyncIterator[Items]:
    """In pages that start small and grow to about PAGE_BYTES. The key must not change meanwhile."""
    cursor: bytes | None = b"-" if type == "stream" else b"0"
    count = 16
    while cursor is not None:
        items, cursor = await _read_page(connection, partition, key, type, cursor, count)
        if items:
            yield items
            largest = max(len(item[-1]) for item in items)
            count = max(1, min(8 * count, MEMBERS_PER_PAGE, PAGE_BYTES // (largest + 1)))


async def _read_page(
    connection: Connection, partition: int, key: bytes, type: KeyType, cursor: bytes, count: int
) -> tuple[Items, bytes | None]:
    match type:
        case "string":
            value = await connection.command(partition, "GET", key)
            return [] if value is None else [[value]], None
        case "stream":
            entries = await connection.command(partition, "XRANGE", key, cursor, "+", "COUNT", count)
            items = [[entry_id, *fields] for entry_id, fields in entries]
            return items, b"(" + items[-1][0] if len(items) == count else None
        case "list":
            end = int(cursor) + count
            values = await connection.command(partition, "LRANGE", key, cursor, end - 1)
            return [[value] for value in values], b"%d" % end if len(values) == count else None
        case "hash" | "set" | "zset":
            verb = f"{type[0].upper()}SCAN"
            cursor, found = await connection.command(partition, verb, key, cursor, "COUNT", count)
            columns = {"hash": (found[::2], found[1::2]), "set": (found,), "zset": (found[1::2], found[::2])}
            return [*map(list, zip(*columns[type], strict=True))], None if cursor == b"0" else cursor


async def read_last_id(connection: Connection, partition: int, key: bytes) -> bytes:
    info = await connection.command(partition, "XINFO", "STREAM", key)
    last_id: bytes = info[info.index(b"last-generated-id") + 1]
    return last_id


def write_commands(key: bytes, piece: Piece) -> Iterator[tuple[Argument, ...]]:
    if piece.type != "stream":
        yield (_ADD[piece.type], key, *chain(*piece.items))
    else:
        for item in piece.items:
            yield ("XADD", key, *item)
    if piece.last_id:
        # Only an entry can create a stream, so one that had none gets one and loses it at once.
        if not piece.items:
            yield ("XADD", key, "MAXLEN", 0, "0-1", "", "")
        yield ("XSETID", key, piece.last_id)
    if piece.expires_at_ms:
        yield ("PEXPIREAT", key, piece.expires_at_ms)
