import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING

import click

from eigenstream_cli.file_options import file_options, read_and_describe
from eigenstream_cli.options import option

if TYPE_CHECKING:
    from eigenstream.formats.files import FileOptions
    from eigenstream.models.compare import Comparison

_MOST_ROWS, _MOST_CELLS = 50_000, 4_000_000
_LINE = "{:<17}{:>5}{:>12}{:>13}{:>8}{:>9}{:>12}{:>10}{:>10}"


@click.command()
@file_options
@option("--label", metavar="COLUMN", help="Classes, to be told apart by their nearest neighbour's code.")
@option("--models", metavar="A,B", help="Such as pca,autoencoder. By default, all that need no set-up.")
@option("--sizes", metavar="2,8", help="Code sizes. By default, up to four powers of two.")
def command(
    files: tuple[Path, ...], options: FileOptions, label: str | None, models: str | None, sizes: str | None
) -> None:
    """Show which model and code size suit a file, judged on rows that the models never saw."""
    from threadpoolctl import threadpool_limits

    from eigenstream.errors import InputError
    from eigenstream.models.compare import compare, held_out_rows

    code_sizes = [click.INT(size) for size in _items(sizes)]
    with read_and_describe(files, dataclasses.replace(options, label=label)) as recording:
        if len(recording.streams) != 1:
            raise InputError(f"Expected one stream, but the files hold {len(recording.streams)}.")
        most = min(_MOST_ROWS, _MOST_CELLS // len(recording.features))
        part = recording.read(next(iter(recording.streams)), 0, most)
    n_rows, n_features = part.batch.values.shape
    results = compare(part.batch.values, part.labels, _items(models), code_sizes)
    if n_rows < recording.rows:
        click.echo(f"Using the first {n_rows:,} of {recording.rows:,} rows.")
    click.echo(f"{held_out_rows(n_rows).sum():,} of {n_rows:,} rows of {n_features} features are held out.")
    click.echo("Errors are mean squares of standardised readings: guessing the mean scores about 1.\n")
    headings = ["model", "size", "mean error", "worst error", "in row", "learn s", "encode us", "state KB"]
    click.echo(_LINE.format(*headings, "accuracy" if label else "").rstrip())
    with threadpool_limits(1):  # or idle threads would count as CPU time
        for result in results:
            click.echo(_describe(result))


def _items(text: str | None) -> list[str]:
    return list(dict.fromkeys(item.strip() for item in (text or "").split(",") if item.strip()))


def _describe(result: Comparison) -> str:
    return _LINE.format(
        result.model,
        result.size,
        f"{result.mean_error:.4g}",
        f"{result.worst_error:.4g}",
        result.worst_row,
        f"{result.learn_seconds:.3f}",
        f"{result.encode_seconds_per_row * 1e6:.2f}",
        f"{result.state_bytes / 1000:.0f}",
        "" if result.accuracy is None else f"{result.accuracy:.1%}",
    ).rstrip()
