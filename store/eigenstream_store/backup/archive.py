"""The backup file: a signature, frames of MessagePack behind their lengths, an empty frame, and a SHA-256.

The first frame is the `Header`, and the others are `Piece`s.
"""

import hashlib
import struct
from collections.abc import Iterator
from typing import IO, Literal

import msgspec

from eigenstream.errors import StateError
from eigenstream_store import checks

SIGNATURE = b"Eigenstream backup\n"
FORMAT_VERSION = 1

KeyType = Literal["string", "hash", "set", "zset", "list", "stream"]

_LENGTH = struct.Struct("<I")
_DIGEST_BYTES = 32
_CHUNK_BYTES = 2**20


class Header(msgspec.Struct):
    format: int  # of this file
    data_format: int  # of the keys in it
    created_at: float


class Piece(msgspec.Struct, omit_defaults=True):
    """Some or all of one key. Each item is what one member or entry takes as arguments when it is added."""

    partition: int
    name: bytes  # without the partition's prefix
    type: KeyType
    items: list[list[bytes]]
    last_id: bytes = b""  # of a stream, in its last piece; the entry may be gone, but its id stays used
    expires_at_ms: int = 0


class Writer:
    def __init__(self, file: IO[bytes], data_format: int, created_at: float) -> None:
        self.bytes = 0
        self._file = file
        self._digest = hashlib.sha256()
        self._write(SIGNATURE)
        self.add(Header(FORMAT_VERSION, data_format, created_at))

    def add(self, record: Header | Piece) -> None:
        frame = msgspec.msgpack.encode(record)
        self._write(_LENGTH.pack(len(frame)))
        self._write(frame)

    def finish(self) -> None:
        self._write(_LENGTH.pack(0))
        self._write(self._digest.digest())

    def _write(self, data: bytes) -> None:
        self._file.write(data)
        self._digest.update(data)
        self.bytes += len(data)


class Archive:
    """A backup that has been read to its end and found whole. Raises `StateError` for any other file."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        file.seek(0)
        if file.read(len(SIGNATURE)) != SIGNATURE:
            raise StateError(
                "This is not an Eigenstream backup. Give a file that `eigenstream backup` wrote."
            )
        self.digest = self._check_digest()
        self.header = msgspec.msgpack.decode(next(self._frames()), type=Header)
        _check_version("backup", self.header.format, FORMAT_VERSION)
        _check_version("backup's data", self.header.data_format, checks.FORMAT_VERSION)

    def pieces(self) -> Iterator[Piece]:
        frames = self._frames()
        next(frames)
        return map(msgspec.msgpack.Decoder(Piece).decode, frames)

    def _frames(self) -> Iterator[bytes]:
        self._file.seek(len(SIGNATURE))
        while length := _LENGTH.unpack(self._file.read(_LENGTH.size))[0]:
            yield self._file.read(length)

    def _check_digest(self) -> bytes:
        size = self._file.seek(0, 2) - _DIGEST_BYTES
        self._file.seek(0)
        digest = hashlib.sha256()
        for start in range(0, size, _CHUNK_BYTES):
            digest.update(self._file.read(min(_CHUNK_BYTES, size - start)))
        if self._file.read() != digest.digest():
            raise StateError(
                "This backup is damaged or cut short: its checksum does not match. Use another copy."
            )
        return digest.digest()


def _check_version(what: str, found: int, known: int) -> None:
    if found > known:
        raise StateError(
            f"This {what} has format {found}, and this release reads up to {known}. Upgrade Eigenstream."
        )
