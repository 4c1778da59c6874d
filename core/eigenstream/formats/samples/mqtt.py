"""MQTT messages: a JSON object of readings, or one value on each topic."""

import math
import zlib
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from eigenstream.formats.body import parse_json
from eigenstream.formats.samples.names import feature_name, stream_name
from eigenstream.formats.samples.samples import Decoded, Samples
from eigenstream.formats.timestamps import TIMESTAMP, parse_timestamp
from eigenstream.limits import MAX_FEATURES

MAX_PAYLOAD_BYTES = 2**20
MAX_READINGS = 2 * MAX_FEATURES  # in one message
MAX_WEIGHT = 2**21  # likewise; nested keys can give names that are far longer than the payload
TICK_S = 1e-6  # keeps apart readings that are timed by their arrival

_WORDS = {"true": 1.0, "on": 1.0, "false": 0.0, "off": 0.0, "nan": math.nan}

Reading = tuple[str, float, Any]  # feature, time, and the value as sent


class Message(NamedTuple):
    topic: str
    payload: bytes
    arrived_at: float
    packet_id: int = 0  # none at QoS 0
    is_repeat: bool = False  # the broker has sent it before


@dataclass
class MessageReader:
    """The first `stream_levels` levels of a topic name the stream, and the rest go before each feature's name.

    By default an object's stream is the whole topic, and a single value's is all but the last level.
    """

    stream_levels: int | None = None
    time_field: str = TIMESTAMP
    _last_time: float = 0.0

    def read(self, message: Message, decoded: Decoded) -> int:
        """Add a message's samples, and return about how many characters they make. A malformed one is counted."""
        documents = _parse(message.payload)
        is_single = not documents or type(documents[0]) is not dict or "value" in documents[0]
        name, prefix = _place(message.topic, self.stream_levels, is_single)
        stream = decoded.stream(name, {})
        readings: list[Reading] = []
        try:
            for document in documents:
                _collect(readings, prefix, self._take_time(document, message.arrived_at), document)
        except ValueError, OverflowError, RecursionError:
            readings = []
        if not 0 < (weight := sum([len(name) + 64 for name, _, _ in readings])) <= MAX_WEIGHT:
            stream.skipped.add("malformed", message.topic)
            return 0
        _add(stream, readings, _delivery(message))
        return weight

    def _take_time(self, document: Any, arrived_at: float) -> float:
        if type(document) is dict and (given := document.pop(self.time_field, None)) is not None:
            return parse_timestamp(given)
        self._last_time = max(arrived_at, self._last_time + TICK_S)
        return self._last_time


@lru_cache(maxsize=16_384)
def _place(topic: str, stream_levels: int | None, is_single: bool) -> tuple[str, str]:
    """The stream, and what goes before the names of its features."""
    levels = [level for level in topic.split("/") if level]
    cut = stream_levels or max(1, len(levels) - is_single)
    return stream_name(".".join(levels[:cut])), ".".join(levels[cut:])


def _parse(payload: bytes) -> list[Any]:
    """The rows of a payload. There are none if it is broken."""
    if len(payload) > MAX_PAYLOAD_BYTES or not (payload := payload.strip(b" \t\r\n\0")):
        return []
    try:
        document = parse_json(payload)
    except ValueError, RecursionError:
        return [{}] if payload.startswith((b"{", b"[")) else [payload.decode(errors="replace")]
    is_table = isinstance(document, list) and all(isinstance(each, dict) for each in document)
    return document if is_table else [document]


def _collect(readings: list[Reading], name: str, time: float, node: Any) -> None:
    if type(node) is dict or type(node) is list:
        for key, value in node.items() if type(node) is dict else enumerate(node):
            _collect(readings, name if key == "value" else f"{name}.{key}" if name else str(key), time, value)
    elif len(readings) < MAX_READINGS:
        readings.append((feature_name(name or "value"), time, node))
    else:
        raise OverflowError


def _add(stream: Samples, readings: list[Reading], delivery: int) -> None:
    for name, time, value in readings:
        if (number := value if type(value) is float else _as_number(value)) is None:
            stream.skipped.add("text", name)
        else:
            stream.add(name, time, number)
            stream.deliveries.append(delivery)


def _as_number(value: Any) -> float | None:
    if value is None:
        return math.nan
    if isinstance(value, str) and (word := value.strip().lower()) in _WORDS:
        return _WORDS[word]
    try:
        return None if isinstance(value, str) and "_" in value else float(value)
    except ValueError, OverflowError:
        return None


def _delivery(message: Message) -> int:
    """A broker repeats a message under the same packet id, and reuses that id once it is acknowledged."""
    if not message.packet_id:
        return 0
    number = message.packet_id << 32 | zlib.crc32(message.payload, zlib.crc32(message.topic.encode()))
    return -number if message.is_repeat else number
