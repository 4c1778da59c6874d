import shutil
import tempfile
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

import click

from eigenstream_cli.server_options import store_options


@click.command()
@click.argument("file", type=click.File("rb"))
@store_options
def command(file: IO[bytes], data: Path, redis_url: str | None) -> None:
    """Load a backup from FILE (- for standard input) into a new data folder or an empty Redis.

    The whole file is checked before anything is written, and nothing is overwritten.
    """
    from eigenstream_cli.redis_access import with_store
    from eigenstream_store.backup.archive import Archive
    from eigenstream_store.backup.restoring import restore

    with ExitStack() as stack:
        archive = Archive(file if file.seekable() else _spool(file, stack))
        streams = with_store(redis_url, data, lambda store: restore(store.connection, archive))
    made = datetime.fromtimestamp(archive.header.created_at, UTC)
    click.echo(f"Restored {streams:,} stream{'s' * (streams != 1)} as of {made:%Y-%m-%d %H:%M:%S} UTC.")


def _spool(pipe: IO[bytes], stack: ExitStack) -> IO[bytes]:
    """A backup is read twice, and a pipe can be read only once."""
    try:
        copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(pipe, copy)
    except OSError as error:
        raise click.ClickException(
            f"Cannot keep a copy of the input: {error.strerror}. Give a file, or set TMPDIR."
        ) from error
    return copy
