"""Sends a recording, and says what the service found in it."""

import hashlib
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NoReturn
from urllib.parse import quote

import click
from msgspec.structs import asdict
from tqdm import tqdm

from eigenstream.batch import Batch
from eigenstream.detection.results import Cause
from eigenstream.errors import EigenstreamError, InputError
from eigenstream.evaluation.summary import MINOR_SHARE, counted, evidence, moment
from eigenstream.formats.files import Recording
from eigenstream.formats.messages import show
from eigenstream_cli.resuming import Overlap, Progress, find_progress
from eigenstream_client import AccessError, Client, UnavailableError
from eigenstream_client.replies import Incident, Stream
from eigenstream_client.transport import check_name

BATCH_ROWS, BATCH_CELLS = 5000, 250_000
SHOWN_INCIDENTS = 10
STALLED_AFTER_S = 120


@dataclass
class Delivery:
    name: str  # in the service
    stream: str | None  # in the recording
    rows: int
    progress: Progress | None  # None if the token may not read
    end_row: int = 0  # in the service, once sent

    @property
    def stored(self) -> int:
        return self.progress.stored if self.progress else 0

    @property
    def skipped(self) -> int:
        return self.progress.skipped if self.progress else 0

    @property
    def first_row(self) -> int:
        """Where the recording begins in the stream, as far as that can be told."""
        return max(0, self.stored - self.skipped)


def check_service(url: str, token: str | None) -> None:
    """A wrong address or token should not show only after a long read."""
    try:
        with Client(url, token, retry_for=3) as impatient:
            impatient.request("GET", "/v1/streams", params={"limit": 1})
    except AccessError as error:
        if error.status != 403:  # the token may still write
            raise


def plan(client: Client, recording: Recording, prefix: str, overlap: Overlap) -> list[Delivery]:
    """Settle what goes where for all streams, so that a refusal comes before the first row is stored."""
    deliveries: dict[str, Delivery] = {}
    for stream, rows in recording.streams.items():
        name = check_name(prefix + (stream or "").replace("/", "."))
        if name in deliveries:
            both = f"{show(deliveries[name].stream)} and {show(stream)}"
            raise InputError(f'{both} would both be {show(name)}, as a name cannot hold "/". Rename one.')
        try:
            progress = find_progress(client, name, recording, stream, overlap)
        except AccessError as error:
            if error.status != 403 or overlap == "skip":
                raise
            progress = None
        deliveries[name] = Delivery(name, stream, rows, progress, progress.stored if progress else 0)
    return list(deliveries.values())


def send(client: Client, recording: Recording, deliveries: list[Delivery], overlap: Overlap) -> None:
    skipped = sum(delivery.skipped for delivery in deliveries)
    if skipped:
        click.echo(f"Skipped {counted(skipped, 'row')} that the service has already reached.")
    with _bar("Sending", recording.rows - skipped) as bar, _resumable():
        for delivery in deliveries:
            size = min(BATCH_ROWS, BATCH_CELLS // len(recording.features_of(delivery.stream)))
            for start in range(delivery.skipped, delivery.rows, size):
                batch = recording.read(delivery.stream, start, start + size).batch
                row = delivery.stored + start - delivery.skipped
                receipt = client.push(
                    delivery.name,
                    batch.values,
                    features=batch.features,
                    timestamps=batch.timestamps,
                    history=not recording.timed,
                    idempotency_key=None if overlap == "send" else _key(batch, row),
                )
                delivery.end_row = receipt.first_row + receipt.accepted
                bar.update(len(batch))
    target = show(deliveries[0].name) if len(deliveries) == 1 else counted(len(deliveries), "stream")
    what = f"{counted(recording.rows - skipped, 'row')} of {counted(len(recording.features), 'feature')}"
    click.echo(f"Sent {what} to {target}.")
    if any(delivery.progress is None for delivery in deliveries):
        click.echo("This token may not read, so the rows were not compared with those already stored.")


def report(client: Client, deliveries: list[Delivery], timed: bool) -> None:
    if any(delivery.progress is None for delivery in deliveries):
        return
    with _bar("Scoring", sum(delivery.end_row - delivery.first_row for delivery in deliveries)) as bar:
        streams = [_wait_for_scores(client, delivery, bar.update) for delivery in deliveries]
    incidents = [
        incident
        for delivery in deliveries
        for incident in client.incidents(delivery.name)
        if incident.kind != "silence" and incident.last_row >= delivery.first_row
    ]
    cold = [stream for stream in streams if stream.state == "warming_up"]
    if cold:
        names = show(cold[0].name) if len(cold) == 1 else counted(len(cold), "stream")
        click.echo(f"Still warming up, with too few rows to judge: {names}.")
    if incidents or len(cold) < len(streams):
        worst = sorted(incidents, key=lambda incident: -(incident.peak_score or 0))[:SHOWN_INCIDENTS]
        more = f" The {len(worst)} with the highest scores:" if len(worst) < len(incidents) else ""
        click.echo(f"Found {counted(len(incidents), 'incident')}.{more}")
        for incident in sorted(worst, key=lambda incident: (incident.stream, incident.first_row)):
            click.echo("\n".join(_describe(incident, timed)))
    page = f"#/streams/{quote(deliveries[0].name, safe='')}" if len(deliveries) == 1 else ""
    click.echo(f"See {client.url}/{page}")


def _bar(doing: str, rows: int) -> tqdm[NoReturn]:
    return tqdm(desc=doing, total=rows, unit=" rows", unit_scale=True, leave=False, disable=None)


@contextmanager
def _resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt, UnavailableError:
        tqdm.write("Stopped part of the way. Run the same command again to send the rest.", file=sys.stderr)
        raise


def _key(batch: Batch, row: int) -> str:
    """The same in a second run, in case the first one's last request was still on its way."""
    digest = hashlib.sha256(repr((row, batch.features)).encode())
    for array in (batch.values, batch.timestamps):
        digest.update(b"" if array is None else array.tobytes())
    return digest.hexdigest()[:32]


def _wait_for_scores(client: Client, delivery: Delivery, advance: Callable[[int], object]) -> Stream:
    scored, since = delivery.first_row, time.monotonic()
    while True:
        stream = client.stream(delivery.name)
        if (reached := min(stream.rows_scored, delivery.end_row)) > scored:
            advance(reached - scored)
            scored, since = reached, time.monotonic()
        if reached == delivery.end_row:
            return stream
        if stream.error or time.monotonic() - since > STALLED_AFTER_S:
            reason = stream.error or "Check that a worker is running."
            raise EigenstreamError(
                f"The rows of {show(stream.name)} are stored, but not yet scored. {reason}"
            )
        time.sleep(0.1)


def _describe(incident: Incident, timed: bool) -> Iterator[str]:
    facts = [
        f"from {moment(incident.started_at)} UTC" if timed else "",
        f"rows {incident.first_row:,} to {incident.last_row:,}",
        f"peak score {incident.peak_score or 0:,.1f}",
        incident.resolution or "still open",
    ]
    yield f"  {incident.kind.title()} in {incident.stream}: {', '.join(filter(None, facts))}"
    for rank, cause in enumerate(incident.causes[:3]):
        if not rank or cause.share >= MINOR_SHARE:
            yield f"    {cause.share:4.0%} {cause.feature}: {evidence(Cause(**asdict(cause)))}"
