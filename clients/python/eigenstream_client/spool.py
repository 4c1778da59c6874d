"""Rows that wait to be sent, in SQLite: in memory, or in a file that survives a restart."""

import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike

from eigenstream_client.errors import SpoolError

_APPLICATION_ID = 0x45534C31
_OVERHEAD = 32  # what SQLite adds to a row, in bytes
_SIZE = f"length(row) + length(CAST(stream AS BLOB)) + {_OVERHEAD}"
_SCHEMA = f"""
    PRAGMA journal_mode = WAL;
    PRAGMA wal_autocheckpoint = 250;
    PRAGMA synchronous = NORMAL;
    BEGIN;
    PRAGMA application_id = {_APPLICATION_ID};
    CREATE TABLE IF NOT EXISTS rows (id INTEGER PRIMARY KEY, stream TEXT NOT NULL, row BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS claim (key TEXT NOT NULL, last_id INTEGER NOT NULL);
    COMMIT;
"""


@dataclass(frozen=True)
class Claim:
    """The rows of one request, as JSON by stream. Until they are released, every claim gives the same."""

    key: str
    rows: dict[str, list[bytes]]


class Spool:
    """Not for several threads at once."""

    def __init__(self, path: str | PathLike[str] | None) -> None:
        self._name = str(path or "in memory")
        with self._explained():
            self._db = sqlite3.connect(
                path or ":memory:", timeout=0, isolation_level=None, check_same_thread=False
            )
            try:
                self._open()
            except BaseException:
                self._db.close()
                raise

    @staticmethod
    def size_of(stream: str, row: bytes) -> int:
        return len(row) + len(stream.encode()) + _OVERHEAD

    def add(self, stream: str, row: bytes) -> None:
        try:
            self._db.execute("INSERT INTO rows (stream, row) VALUES (?, ?)", (stream, row))
        except sqlite3.Error as error:
            raise self._error(error) from error
        self.rows += 1
        self.bytes += self.size_of(stream, row)

    def drop_oldest(self) -> bool:
        """Claimed rows stay, since a repeated request must not change."""
        with self._explained():
            oldest = "SELECT min(id) FROM rows WHERE id > coalesce((SELECT last_id FROM claim), 0)"
            rows, size = self._delete(f"id = ({oldest})")
        self._subtract(rows, size)
        return rows > 0

    def claim(self, max_rows: int, max_bytes: int) -> Claim:
        """The oldest rows. The key is on disk before it is used, so a restart repeats it."""
        with self._explained():
            key, last_id = self._db.execute("SELECT key, last_id FROM claim").fetchone() or self._new_claim(
                max_rows, max_bytes
            )
            rows: dict[str, list[bytes]] = {}
            for stream, row in self._db.execute(
                "SELECT stream, row FROM rows WHERE id <= ? ORDER BY id", (last_id,)
            ):
                rows.setdefault(stream, []).append(row)
            return Claim(key, rows)

    def release(self, *, keep_rows: bool = False) -> None:
        with self._explained(), self._db:
            self._db.execute("BEGIN")
            gone = (0, 0) if keep_rows else self._delete("id <= (SELECT last_id FROM claim)")
            self._db.execute("DELETE FROM claim")
        self._subtract(*gone)

    def close(self) -> None:
        self._db.close()

    def _open(self) -> None:
        self._db.execute("PRAGMA locking_mode = EXCLUSIVE")
        [owner] = self._db.execute("PRAGMA application_id").fetchone()
        if owner != _APPLICATION_ID and self._db.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise SpoolError(f"{self._name} is some other database. Choose another path for the spool.")
        self._db.executescript(_SCHEMA)
        self.rows, self.bytes = self._measure("1")

    def _measure(self, condition: str) -> tuple[int, int]:
        rows, size = self._db.execute(f"SELECT count(*), sum({_SIZE}) FROM rows WHERE {condition}").fetchone()
        return rows, size or 0

    def _new_claim(self, max_rows: int, max_bytes: int) -> tuple[str, int]:
        total = last_id = 0
        for row_id, size in self._db.execute(
            f"SELECT id, {_SIZE} FROM rows ORDER BY id LIMIT ?", (max_rows,)
        ).fetchall():
            if last_id and total + size > max_bytes:
                break
            total, last_id = total + size, row_id
        key = uuid.uuid4().hex
        self._db.execute("PRAGMA synchronous = FULL")
        self._db.execute("INSERT INTO claim VALUES (?, ?)", (key, last_id))
        self._db.execute("PRAGMA synchronous = NORMAL")
        return key, last_id

    def _delete(self, condition: str) -> tuple[int, int]:
        rows, size = self._measure(condition)
        self._db.execute(f"DELETE FROM rows WHERE {condition}")
        return rows, size

    def _subtract(self, rows: int, size: int) -> None:
        self.rows, self.bytes = self.rows - rows, self.bytes - size

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise self._error(error) from error

    def _error(self, error: sqlite3.Error) -> SpoolError:
        if "locked" in str(error):
            return SpoolError(f"The spool {self._name} is in use. Give each sender a file of its own.")
        return SpoolError(f"The spool {self._name} cannot be used: {error}.")
