"""Scores as they are stored: 21 bytes a row."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from eigenstream.batch import Floats
from eigenstream.detection.results import Scores
from eigenstream_store.connection import Connection
from eigenstream_store.log import read_pages

ERRORS = ("score", "pca_error", "autoencoder_error")
PACKED = np.dtype([("timestamp", "<f8"), *((name, "<f4") for name in ERRORS), ("flags", "u1")])
ANOMALOUS = 0x80  # the other bits of `flags` hold the reason
LARGEST = float(np.finfo(np.float32).max)


def pack_scores(scores: Scores, timestamps: Floats) -> bytes:
    packed = np.empty(len(timestamps), PACKED)
    packed["timestamp"] = timestamps
    for name in ERRORS:
        packed[name] = np.minimum(getattr(scores, name), LARGEST)
    packed["flags"] = scores.reason | (scores.anomalous.view(np.uint8) << 7)
    return packed.tobytes()


@dataclass(frozen=True, slots=True)
class ScoreTable:
    """Stored scores with their row numbers."""

    rows: NDArray[np.int64]
    packed: NDArray[np.void]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: slice | NDArray[np.bool_] | NDArray[np.intp]) -> ScoreTable:
        return ScoreTable(self.rows[chosen], self.packed[chosen])

    @property
    def timestamps(self) -> Floats:
        return self.packed["timestamp"]

    @property
    def scores(self) -> Scores:
        score, pca_error, autoencoder_error = (self.packed[name].astype(np.float64) for name in ERRORS)
        flags = self.packed["flags"]
        return Scores(score, pca_error, autoencoder_error, flags >= ANOMALOUS, flags % ANOMALOUS)


class ScoreHistory:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def read(self, stream: str, first_row: int, end_row: int) -> ScoreTable:
        """Read what is there of the scores from `first_row` up to, and not including, `end_row`."""
        chunks: list[bytes] = []
        reached = 0
        async for page in read_pages(self._connection, "scores", stream, str(first_row + 1), "+"):
            size = sum(len(fields[1]) for _, fields in page) // PACKED.itemsize
            page_end = int(page[-1][0].split(b"-")[0])
            if page_end - size != reached:  # retention overtook this reader
                chunks.clear()
            chunks += [fields[1] for _, fields in page]
            if (reached := page_end) >= end_row:
                break
        packed = np.frombuffer(b"".join(chunks), PACKED)
        start = reached - len(packed)
        table = ScoreTable(np.arange(start, reached), packed)
        return table[max(first_row - start, 0) : max(end_row - start, 0)]

    async def oldest_row(self, stream: str) -> int:
        """The first row whose score is still kept."""
        for entry_id, (_, data) in await self._connection.ask(
            "XRANGE", "scores", stream, "-", "+", "COUNT", 1
        ):
            return int(entry_id.split(b"-")[0]) - len(data) // PACKED.itemsize
        return 0
