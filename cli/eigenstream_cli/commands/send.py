"""`eigenstream send`"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from eigenstream_cli.file_options import file_options, read_and_describe
from eigenstream_cli.options import option, token_option, url_option

if TYPE_CHECKING:
    from eigenstream.formats.files import FileOptions
    from eigenstream_cli.resuming import Overlap

PATIENCE_S = 300  # for a service that is restarting, or whose queue is full


@click.command("send")
@option("--stream", metavar="NAME", help="By default the file's name. With --stream-column, a prefix.")
@url_option
@token_option
@option(
    "--overlap",
    type=click.Choice(["stop", "skip", "send"]),
    default="stop",
    help="What to do with rows that are older than the stream's last, if they do not lead up to it.",
)
@option("--wait/--no-wait", default=True, help="Wait for the scores, and say what was found.")
@file_options
def command(
    files: tuple[Path, ...],
    options: FileOptions,
    stream: str | None,
    url: str,
    token: str | None,
    overlap: Overlap,
    wait: bool,
) -> None:
    """Push CSV, TSV, JSON Lines or Parquet files, in the order of time.

    Every file is checked before any row is stored. After an interruption, run the same command again: rows
    that the stream already has are not sent twice.
    """
    from eigenstream_cli import sending
    from eigenstream_cli.connecting import client_errors_explained
    from eigenstream_client import Client

    if not (stream or options.stream_column or len(files) == 1):
        raise click.UsageError("Several files need a --stream, or a --stream-column.")
    prefix = stream or ("" if options.stream_column else files[0].name.removesuffix(".gz").rsplit(".", 1)[0])
    with client_errors_explained(), Client(url, token, retry_for=PATIENCE_S) as client:
        sending.check_service(url, token)
        with read_and_describe(files, options) as recording:
            deliveries = sending.plan(client, recording, prefix, overlap)
            sending.send(client, recording, deliveries, overlap)
        if wait:
            sending.report(client, deliveries, recording.timed)
