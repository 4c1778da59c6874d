import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import click

from eigenstream_cli.server_options import store_options


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True, path_type=Path))
@store_options
def command(file: Path, data: Path, redis_url: str | None) -> None:
    """Save all streams, models, incidents, rules and tokens to FILE (- for standard output).

    The service may be running. An earlier backup at FILE is replaced only once the new one is whole.
    """
    from eigenstream_cli.redis_access import with_store
    from eigenstream_store.backup.saving import save

    if not redis_url and not (data / "appendonlydir").is_dir():
        raise click.ClickException(f"There is no data in {data}. Give the service's --data or --redis-url.")
    try:
        with _standard_output() if str(file) == "-" else _replacing(file.resolve()) as output:
            streams, size = with_store(redis_url, data, lambda store: save(store.connection, output))
    except OSError as error:
        raise click.ClickException(f"Cannot write the backup to {file}: {error.strerror}.") from error
    click.echo(f"Saved {streams:,} stream{'s' * (streams != 1)} in {size:,} bytes.", err=True)


@contextmanager
def _standard_output() -> Iterator[IO[bytes]]:
    if sys.stdout.isatty():
        raise click.UsageError("A backup is not text. Redirect the output, or give a file.")
    yield sys.stdout.buffer
    sys.stdout.buffer.flush()


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that only its owner can read, and that gets its name once it is on disk."""
    _check_replaceable(path)
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        os.replace(name, path)
    finally:
        Path(name).unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)


def _check_replaceable(path: Path) -> None:
    from eigenstream_store.backup.archive import SIGNATURE

    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(SIGNATURE)) in (SIGNATURE, b""):
                return
    if path.exists():
        raise click.ClickException(f"{path} exists and is not a backup. Choose another name.")
