"""`eigenstream agent`"""

import logging
from pathlib import Path

import click

from eigenstream_cli.durations import DURATION
from eigenstream_cli.options import option, token_option, url_option
from eigenstream_cli.stopping import stop_event


@click.command("agent")
@url_option
@token_option
@option("--stream", metavar="NAME", help="By default this machine's name.")
@option("--interval", type=DURATION, default="1s", help="Time between rows.")
@option(
    "--spool",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Keep unsent rows in this file, so that they survive a restart. By default they wait in memory.",
)
def command(url: str, token: str | None, stream: str | None, interval: float, spool: Path | None) -> None:
    """Push this machine's CPU, memory, disk and network figures.

    While the service is away, the latest 64 MiB of rows wait for it.
    """
    from eigenstream_cli.connecting import client_errors_explained
    from eigenstream_cli.machine import machine_name, sample_machine
    from eigenstream_client import AccessError, Sender
    from eigenstream_client.transport import check_name

    logging.basicConfig(format="%(asctime)s %(message)s")
    stop = stop_event()
    with client_errors_explained():
        name = check_name(stream or machine_name())
        sender = Sender(url, token, spool=spool, when_full="drop_oldest", interval=min(interval, 1))
        click.echo(f'Sending a row to the stream "{name}" every {interval:g} s. Ctrl-C stops.')
        for readings in sample_machine(interval, stop):
            sender.send(name, readings)
            if not sender.sent and (sender.refused or isinstance(sender.error, AccessError)):
                break  # it has never worked, and waiting will not mend it
        sender.close(timeout=3)
        if isinstance(sender.error, AccessError):
            raise sender.error
    kept = f" {sender.pending:,} more wait in {spool}." if sender.pending else ""
    click.echo(f"Sent {sender.sent:,} rows.{kept}")
