"""Carries MQTT messages to the service, and acknowledges each only once it is stored."""

import logging
import queue
import threading
from contextlib import suppress
from itertools import groupby

from eigenstream.formats.samples.mqtt import MAX_WEIGHT, MessageReader
from eigenstream.formats.samples.plain import encode_plain
from eigenstream.formats.samples.samples import Decoded
from eigenstream_cli.subscription import UNDER_WAY, Delivery, Subscription
from eigenstream_client import Client, RefusedError, UnavailableError

logger = logging.getLogger(__name__)

GATHER_S = 0.05  # messages that come within this share a request, and so a write to the disk
RETRY_AFTER_S = 1


class Bridge:
    def __init__(
        self, subscription: Subscription, reader: MessageReader, client: Client, stop: threading.Event
    ) -> None:
        self.messages = 0
        self._subscription = subscription
        self._reader = reader
        self._client = client
        self._stop = stop

    def run(self) -> None:
        while not self._stop.is_set():
            if self._subscription.failure:
                raise self._subscription.failure
            # A message and its repeat on the next connection must not share a request.
            for _, deliveries in groupby(self._gather(), lambda each: each.connection):
                self._carry(list(deliveries))

    def _gather(self) -> list[Delivery]:
        waiting = self._subscription.deliveries
        gathered: list[Delivery] = []
        with suppress(queue.Empty):
            gathered.append(waiting.get(timeout=0.25))
            if waiting.qsize() < 10:  # a broker may be waiting for acknowledgements before it sends more
                self._stop.wait(GATHER_S)
            while len(gathered) < UNDER_WAY:
                gathered.append(waiting.get_nowait())
        return gathered

    def _carry(self, deliveries: list[Delivery]) -> None:
        decoded, weight, start = Decoded("json"), 0, 0
        for end, delivery in enumerate(deliveries, 1):
            if delivery.is_wanted:
                weight += self._reader.read(delivery.message, decoded)
            if weight >= MAX_WEIGHT or end == len(deliveries):
                if decoded.streams and not self._store(encode_plain(decoded)):
                    return
                self._subscription.acknowledge(deliveries[start:end])
                self.messages += end - start
                decoded, weight, start = Decoded("json"), 0, end

    def _store(self, body: bytes) -> bool:
        """False if we were asked to stop first."""
        is_away = False
        while not self._stop.is_set():
            try:
                self._post(body)
            except UnavailableError as error:
                if not is_away:
                    logger.warning("%s Messages wait meanwhile.", error)
                is_away = True
                self._stop.wait(RETRY_AFTER_S)
            else:
                if is_away:
                    logger.info("The service is back.")
                return True
        return False

    def _post(self, body: bytes) -> None:
        try:
            self._client.request(
                "POST", "/v1/samples", content=body, headers={"Content-Type": "application/json"}
            )
        except RefusedError as error:
            if error.status != 409:
                raise
            logger.warning("%s", error)  # no room for a new stream, which must not hold up the others
