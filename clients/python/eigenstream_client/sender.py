"""Sends rows in the background, over a link that may fail."""

import atexit
import gzip
import logging
import re
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime, timezone
from functools import lru_cache
from os import PathLike
from typing import Any, Literal

from eigenstream_client.connection import DEFAULT_URL
from eigenstream_client.encoding import JSON, TIMESTAMP, to_json
from eigenstream_client.errors import ClientError, InvalidInputError, RefusedError, UnavailableError, refusal
from eigenstream_client.replies import BatchResults
from eigenstream_client.spool import Claim, Spool
from eigenstream_client.transport import Setback, Transport, check_name, growing_pauses

log = logging.getLogger("eigenstream_client")

_BATCH_ROWS, _BATCH_BYTES = 5000, 2**20
_FEATURE = re.compile(r"(?=.*\S)[^\x00-\x1f\x7f-\x9f\ud800-\udfff]{1,512}")


class Sender:
    """Stamps each row when it is read, and delivers it once and in order, however long the link is down.

        with Sender(url, spool="readings.spool") as sender:
            while True:
                sender.send("pump", read_sensors())

    Rows wait in memory, or in the file `spool`, which survives a restart. When they fill `max_bytes`, `send`
    waits for room, or with `when_full="drop_oldest"` makes room. Threads may share a sender.
    """

    def __init__(
        self,
        url: str = DEFAULT_URL,
        token: str | None = None,
        *,
        spool: str | PathLike[str] | None = None,
        max_bytes: int = 64 * 2**20,
        when_full: Literal["wait", "drop_oldest"] = "wait",
        interval: float = 1.0,
        timeout: float = 60,
    ) -> None:
        if when_full not in ("wait", "drop_oldest") or not interval > 0:
            raise InvalidInputError('`when_full` is "wait" or "drop_oldest", and `interval` is above 0.')
        self.sent = self.refused = self.dropped = 0  # rows
        self.error: ClientError | None = None  # why rows are waiting, if they are
        self._transport = Transport(url, token, timeout, retry_for=0)
        self._spool, self._is_durable = Spool(spool), bool(spool)
        self._max_bytes, self._when_full, self._interval = max_bytes, when_full, interval
        self._batch_rows, self._batch_bytes = _BATCH_ROWS, min(_BATCH_BYTES, max_bytes // 4)
        self._changed = threading.Condition()  # guards the spool and the counts
        self._waiters, self._closed, self._said_full = 0, False, False
        self._unreported: RefusedError | None = None
        threading.Thread(target=self._run, name="eigenstream-sender", daemon=True).start()
        atexit.register(self.close)

    @property
    def pending(self) -> int:
        """Rows that the service has not yet confirmed."""
        return self._spool.rows

    def send(
        self, stream: str, readings: Mapping[str, Any], timestamp: float | datetime | None = None
    ) -> None:
        """Queue one row. A bad one raises now, so that it cannot get its neighbours refused later."""
        row = _encode(readings, timestamp)
        size = Spool.size_of(check_name(stream), row)
        if size > self._max_bytes // 2:
            raise InvalidInputError(f"One row takes {size:,} bytes. Give the sender a larger `max_bytes`.")
        with self._changed:
            self._make_room(size)
            self._spool.add(stream, row)
            if self._has_a_batch():
                self._changed.notify_all()

    def flush(self, timeout: float | None = None) -> None:
        """Wait until no row is pending. Raises if time runs out, or if rows were refused since the last flush."""
        with self._changed:
            if not self._wait_for(lambda: not self.pending, timeout):
                raise UnavailableError(
                    f"{self.pending:,} rows have not been sent. {self.error or ''}".strip()
                )
            error, self._unreported = self._unreported, None
        if error:
            raise error

    def close(self, timeout: float = 10) -> None:
        """Flush and stop. Rows that are left stay in the spool file; without one they are lost, and this raises."""
        if self._closed:
            return
        atexit.unregister(self.close)
        try:
            self.flush(timeout)
        except UnavailableError:
            if not self._is_durable:
                raise
        finally:
            with self._changed:
                self._closed = True
                self._spool.close()
                self._changed.notify_all()

    def __enter__(self) -> "Sender":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _make_room(self, size: int) -> None:
        def has_room() -> bool:
            return self._spool.bytes + size <= self._max_bytes

        while not self._closed and not has_room():
            if self.error and not self._said_full:
                self._said_full = True
                log.warning("The buffer is full, with %d rows (when_full=%s).", self.pending, self._when_full)
            if self._when_full == "drop_oldest" and self._spool.drop_oldest():
                self.dropped += 1
            else:
                self._wait_for(has_room, self._interval)
        if self._closed:
            raise ClientError("This sender is closed.")

    def _wait_for(self, condition: Callable[[], bool], timeout: float | None) -> bool:
        """While someone waits, rows go out without the usual interval."""
        self._waiters += 1
        self._changed.notify_all()
        try:
            self._changed.wait_for(lambda: self._closed or condition(), timeout)
        finally:
            self._waiters -= 1
        return condition()

    def _has_a_batch(self) -> bool:
        return self.pending >= self._batch_rows or self._spool.bytes >= self._batch_bytes

    def _run(self) -> None:
        pauses = growing_pauses()
        with self._transport.http:
            while not self._closed:
                try:
                    self._take_turn()
                    pauses = growing_pauses()
                except ClientError as error:  # a wrong token or address too: the rows wait until it is mended
                    if self.error is None:
                        log.warning("%s Rows are kept, and will be sent when possible.", error)
                    self.error = error
                    pause = max(next(pauses), error.retry_after if isinstance(error, Setback) else 0)
                    with self._changed:
                        self._changed.wait_for(lambda: self._closed, min(pause, 3600))

    def _take_turn(self) -> None:
        def is_due() -> bool:
            return self._closed or bool(self.pending and (self._waiters or self.error or self._has_a_batch()))

        with self._changed:
            self._changed.wait_for(is_due, self._interval)
            if self._closed or not self.pending:
                return
            claim = self._spool.claim(self._batch_rows, self._batch_bytes)
        refusals = self._deliver(claim)
        with self._changed:
            if not self._closed:
                self._spool.release(keep_rows=refusals is None)
                if refusals is not None:
                    self._record(claim, refusals)
                self._changed.notify_all()

    def _deliver(self, claim: Claim) -> dict[str, RefusedError] | None:
        """The streams whose rows were refused, or None if the request has to be made smaller."""
        batches = (
            b'{"stream":%b,"rows":[%b]}' % (to_json(s), b",".join(rows)) for s, rows in claim.rows.items()
        )
        body = gzip.compress(b'{"batches":[%b]}' % b",".join(batches), compresslevel=1, mtime=0)
        headers = {"Content-Type": JSON, "Content-Encoding": "gzip", "Idempotency-Key": claim.key}
        try:
            response = self._transport.attempt("POST", "/v1/rows", content=body, headers=headers)
        except RefusedError as error:
            if error.status != 413:
                raise
            if (count := sum(map(len, claim.rows.values()))) == 1:
                return dict.fromkeys(claim.rows, error)
            self._batch_rows = count // 2
            return None
        results = self._transport.decode(response.content, BatchResults).results
        return {result.stream: refusal(result.status, result.problem) for result in results if result.problem}

    def _record(self, claim: Claim, refusals: dict[str, RefusedError]) -> None:
        if self.error:
            log.warning("%s takes rows again.", self._transport.url)
        self.error, self._said_full = None, False
        for stream, rows in claim.rows.items():
            if stream in refusals:
                self.refused, self._unreported = self.refused + len(rows), refusals[stream]
                log.error("%d rows of %r were refused: %s", len(rows), stream, refusals[stream])
            else:
                self.sent += len(rows)


def _encode(readings: Mapping[str, Any], timestamp: Any) -> bytes:
    if not hasattr(readings, "items"):
        raise InvalidInputError(f"Expected a dict of readings, got {readings!r:.60}.")
    row = dict(readings.items())
    own_time = row.pop(TIMESTAMP, None)
    _check_features(tuple(row))
    for name, value in row.items():
        if type(value) is not float and value is not None:
            row[name] = _number(name, value)
    row[TIMESTAMP] = _unix_time(own_time if timestamp is None else timestamp)
    return to_json(row)


@lru_cache(maxsize=256)
def _check_features(names: tuple[Any, ...]) -> None:
    if not names:
        raise InvalidInputError("The row has no readings. Give at least one.")
    for name in names:
        if not isinstance(name, str) or not _FEATURE.fullmatch(name):
            raise InvalidInputError(f"{name!r:.60} cannot name a feature. Use 1 to 512 printable characters.")


def _number(name: str, value: Any) -> float:
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(value, str | bytes):
            return float(value)
    raise InvalidInputError(f"Feature {name!r}: expected a number or None, got {value!r:.60}.")


def _unix_time(timestamp: Any) -> float:
    if timestamp is None:
        return time.time()
    with suppress(TypeError, ValueError, OverflowError):
        if isinstance(timestamp, str):
            timestamp = datetime.fromisoformat(timestamp.replace("Z", "+00:00"))
        if isinstance(timestamp, datetime):
            timestamp = timestamp.replace(tzinfo=timestamp.tzinfo or timezone.utc).timestamp()
        if abs(float(timestamp)) < 1e20:
            return float(timestamp)
    raise InvalidInputError(f"Expected a datetime, ISO 8601 or Unix time, got {timestamp!r:.60}.")
