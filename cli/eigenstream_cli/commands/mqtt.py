"""`eigenstream mqtt`"""

import hashlib
import logging
import re
from pathlib import Path
from typing import Any

import click

from eigenstream_cli.options import option, token_option, url_option
from eigenstream_cli.stopping import stop_event

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_FILTER = re.compile(r"((\+|[^+#/\0]*)/)*(\+|#|[^+#/\0]*)")


def _check_topics(_: click.Context, __: click.Parameter, topics: tuple[str, ...]) -> tuple[str, ...]:
    for topic in topics:
        if not topic or not _FILTER.fullmatch(topic):
            raise click.BadParameter(
                f"{topic!r} is no topic filter: + stands for a whole level, and # comes last."
            )
        if topic.startswith("$share/"):
            raise click.BadParameter(
                "a shared subscription loses a device's order. Give each bridge its own topics."
            )
    return topics


@click.command("mqtt")
@option("--broker", default="mqtt://127.0.0.1:1883", help="Its address; mqtts:// for TLS.")
@option(
    "--topic",
    "topics",
    multiple=True,
    required=True,
    callback=_check_topics,
    help="A filter such as 'plant/#'. May be repeated.",
)
@url_option
@token_option
@option(
    "--stream-levels",
    type=click.IntRange(min=1),
    help="How many levels of a topic name the stream. By default all, or for a single value all but the last.",
)
@option("--time-field", default="timestamp", help="The field of a JSON payload that holds its time.")
@option("--client-id", help="What the broker keeps messages under. By default made from --topic and --url.")
@option("--protocol", type=click.Choice(["5", "3.1.1"]), default="5", help="The version of MQTT.")
@option("--mqtt-username", "username", help="For the broker.")
@option("--mqtt-password", "password", help="For the broker. Best set as a variable.")
@option("--ca-file", type=_FILE, help="Trust this authority, in place of the system's.")
@option("--cert-file", type=_FILE, help="The bridge's certificate, if the broker asks for one.")
@option("--key-file", type=_FILE, help="Its key.")
def command(
    broker: str,
    topics: tuple[str, ...],
    url: str,
    token: str | None,
    stream_levels: int | None,
    time_field: str,
    client_id: str | None,
    **connection: Any,
) -> None:
    """Bridge MQTT topics to streams.

    A payload is a JSON object of readings, or one value. A message is acknowledged only once it is stored, so
    what was published at QoS 1 survives an outage of the bridge or the service.
    """
    from eigenstream.formats.samples.mqtt import MessageReader
    from eigenstream_cli.bridge import Bridge
    from eigenstream_cli.connecting import client_errors_explained
    from eigenstream_cli.subscription import Broker, Subscription
    from eigenstream_client import Client

    purpose = hashlib.sha256(repr((url, sorted(topics))).encode()).hexdigest()
    subscription = Subscription(
        Broker(broker, client_id or f"eigenstream{purpose[:12]}", **connection), topics
    )
    logging.basicConfig(format="%(asctime)s %(message)s", level=logging.INFO)
    stop = stop_event()
    with client_errors_explained(), Client(url, token, retry_for=0) as client, subscription:
        bridge = Bridge(subscription, MessageReader(stream_levels, time_field), client, stop)
        bridge.run()
    click.echo(f"Carried {bridge.messages:,} messages.")
