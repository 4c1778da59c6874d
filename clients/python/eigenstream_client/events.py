"""Server-sent events, resumed after every break."""

import itertools
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

import httpx

from eigenstream_client.replies import Event, Incident
from eigenstream_client.transport import Transport

_RECONNECT_S = 0.5


def follow_events(transport: Transport, params: dict[str, Any], cursor: str | None) -> Iterator[Event]:
    messages = _resumed(transport, params, cursor)
    # The service greets with its position. Waiting for that makes "from now on" start at this call.
    first = next(messages)
    return (
        Event(message.get("event", ""), transport.decode(message["data"], Incident), message.get("id", ""))
        for message in itertools.chain([first], messages)
        if "data" in message
    )


def _resumed(transport: Transport, params: dict[str, Any], cursor: str | None) -> Iterator[dict[str, str]]:
    while True:
        response = transport.request("GET", "/v1/events", params={**params, "cursor": cursor}, stream=True)
        with closing(response), suppress(httpx.RequestError):
            for message in _messages(response):
                cursor = message.get("id", cursor)
                yield message
        time.sleep(_RECONNECT_S)


def _messages(response: httpx.Response) -> Iterator[dict[str, str]]:
    """Split as bytes, since `iter_lines` would also break at a U+2028 in a label."""
    rest = b""
    for data in response.iter_bytes():
        *messages, rest = (rest + data).split(b"\n\n")
        for message in messages:
            fields = (line.partition(":") for line in message.decode(errors="replace").split("\n"))
            yield {name: value.removeprefix(" ") for name, _, value in fields}
