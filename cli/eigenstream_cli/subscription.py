"""A lasting subscription at an MQTT broker, whose messages stay there until they are acknowledged."""

import logging
import queue
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from eigenstream.errors import EigenstreamError
from eigenstream.formats.samples.mqtt import Message

logger = logging.getLogger(__name__)

SESSION_S = 7 * 86_400  # how long the broker keeps messages for a bridge that is away
UNDER_WAY = 1000  # messages not yet acknowledged
MAX_HELD = 100_000  # messages at QoS 0, which the broker does not keep, while the service is away
_PORTS = {"mqtt": 1883, "mqtts": 8883}
_PASSING_REFUSALS = ("Server unavailable", "Server busy", "Quota exceeded", "Connection rate exceeded")


@dataclass(frozen=True)
class Broker:
    url: str = field(repr=False)
    client_id: str
    protocol: str = "5"
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None


class Delivery(NamedTuple):
    message: Message
    connection: int  # counts them
    is_wanted: bool


class Subscription:
    """Connects, and connects again, in a thread of its own. `failure` is set if trying again cannot help."""

    def __init__(self, broker: Broker, topics: Sequence[str]) -> None:
        self.deliveries: queue.SimpleQueue[Delivery] = queue.SimpleQueue()
        self.failure: EigenstreamError | None = None
        self._topics = topics
        self._connection = self._dropped = 0
        self._is_away = False
        self._client = client = _client_for(broker)
        client.on_connect, client.on_subscribe, client.on_message = self._greet, self._confirm, self._take
        client.on_connect_fail = client.on_disconnect = self._note_absence

    def __enter__(self) -> Subscription:
        self._client.loop_start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_away = True
        self._client.disconnect()
        self._client.loop_stop()

    def acknowledge(self, deliveries: Iterable[Delivery]) -> None:
        """Those of an earlier connection come again, and are acknowledged then."""
        for message, connection, _ in deliveries:
            if message.packet_id and connection == self._connection:
                self._client.ack(message.packet_id, 1)

    def _greet(self, client: paho.Client, _: Any, __: Any, reason: ReasonCode, ___: Any) -> None:
        if not reason.is_failure:
            self._connection, self._is_away = self._connection + 1, False
            client.subscribe([(topic, 1) for topic in self._topics])
        elif str(reason) not in _PASSING_REFUSALS:
            self.failure = EigenstreamError(
                f"The broker refused the connection ({reason}). Check --mqtt-username, --mqtt-password and --protocol."
            )

    def _confirm(self, _: Any, __: Any, ___: Any, reasons: list[ReasonCode], ____: Any) -> None:
        for topic, reason in zip(self._topics, reasons, strict=False):
            if reason.is_failure:
                self.failure = EigenstreamError(f'The broker refused the topic "{topic}" ({reason}).')
                return
        logger.info("Subscribed to %s.", ", ".join(self._topics))

    def _take(self, _: Any, __: Any, sent: paho.MQTTMessage) -> None:
        if not sent.qos and self.deliveries.qsize() >= MAX_HELD:
            self._dropped += 1
            if self._dropped % MAX_HELD == 1:
                logger.warning("%d messages at QoS 0 were dropped so far. Publish at QoS 1.", self._dropped)
            return
        message = Message(sent.topic, bytes(sent.payload), time.time(), sent.mid if sent.qos else 0, sent.dup)
        # The broker marks as retained only what it replays to a new subscription.
        self.deliveries.put(Delivery(message, self._connection, is_wanted=not sent.retain))

    def _note_absence(self, client: paho.Client, *_: Any) -> None:
        if not self._is_away and not self.failure:
            hint = "Check its address, its certificate, and that no other bridge has this --client-id."
            logger.warning(
                "No connection to the broker at %s:%d. Trying again. %s", client.host, client.port, hint
            )
        self._is_away = True


def _client_for(broker: Broker) -> paho.Client:
    try:
        address = urlsplit(broker.url if "://" in broker.url else f"mqtt://{broker.url}")
        port = address.port or _PORTS[address.scheme]
        is_valid = address.scheme in _PORTS and address.hostname
    except ValueError, KeyError:
        is_valid = False
    if not is_valid:
        raise EigenstreamError("The broker's address should look like mqtt://host:1883 or mqtts://host:8883.")
    client, session = _lasting_session(broker)
    if username := broker.username or unquote(address.username or ""):
        client.username_pw_set(username, broker.password or unquote(address.password or "") or None)
    if address.scheme == "mqtts":
        _use_tls(client, broker)
    elif broker.ca_file or broker.cert_file:
        raise EigenstreamError(
            "Certificates are of use only with TLS. Write the broker's address as mqtts://host."
        )
    client.reconnect_delay_set(1, 10)
    client.connect_async(address.hostname or "", port, **session)
    return client


def _lasting_session(broker: Broker) -> tuple[paho.Client, dict[str, Any]]:
    """A client, and the arguments with which it connects."""
    version = CallbackAPIVersion.VERSION2
    if broker.protocol != "5":
        return paho.Client(version, broker.client_id, clean_session=False, manual_ack=True), {}
    properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
    properties.SessionExpiryInterval, properties.ReceiveMaximum = SESSION_S, UNDER_WAY
    client = paho.Client(version, broker.client_id, protocol=paho.MQTTv5, manual_ack=True)
    return client, {"clean_start": False, "properties": properties}


def _use_tls(client: paho.Client, broker: Broker) -> None:
    ca, cert, key = (
        str(path) if path else None for path in (broker.ca_file, broker.cert_file, broker.key_file)
    )
    try:
        client.tls_set(ca, cert, key)
    except (OSError, ValueError) as error:
        raise EigenstreamError(
            f"The certificates cannot be used ({error}). They should be PEM files."
        ) from error
