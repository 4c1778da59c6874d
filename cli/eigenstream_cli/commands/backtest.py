"""`eigenstream backtest`: the detector over files, with no server."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING

import click

from eigenstream_cli.file_options import file_options, read_and_describe
from eigenstream_cli.options import option

if TYPE_CHECKING:
    from eigenstream.formats.files import FileOptions

NEW_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)


@click.command("backtest")
@file_options
@option("--label", metavar="COLUMN", help="A column that is 1 on anomalous rows. The detector never sees it.")
@option(
    "--judge-from",
    type=click.IntRange(0),
    default=0,
    metavar="ROW",
    help="First row held against the labels.",
)
@option("--settings", metavar="JSON|FILE", help="A stream's settings, such as '{\"sensitivity\": 2}'.")
@option(
    "--start-from",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A snapshot to start warm from.",
)
@option("--out", type=NEW_FILE, help="Write every row's score to this CSV file.")
@option("--report", type=NEW_FILE, help="Write charts and incidents to this HTML file.")
@option(
    "--save-snapshot",
    type=click.Path(writable=True, path_type=Path),
    help="Write the final model to this file; with --stream-column, one for each stream to this folder.",
)
def command(
    files: tuple[Path, ...],
    options: FileOptions,
    label: str | None,
    judge_from: int,
    settings: str | None,
    start_from: Path | None,
    out: Path | None,
    report: Path | None,
    save_snapshot: Path | None,
) -> None:
    """Run the detector over files, with no server, and print the incidents."""
    from eigenstream.detection.snapshot import load
    from eigenstream.evaluation.backtest import Backtest
    from eigenstream_cli.backtesting import Outputs, read_settings, run_backtest

    if judge_from and label is None:
        raise click.ClickException("--judge-from needs labels to judge by. Name their column with --label.")
    outputs = Outputs(out, report, save_snapshot)
    outputs.check(files, many_streams=options.stream_column is not None)
    chosen, snapshot = read_settings(settings), load(start_from) if start_from else None
    with read_and_describe(files, dataclasses.replace(options, label=label)) as recording:
        title = files[0].name + (f" and {len(files) - 1} more" if files[1:] else "")
        run_backtest(Backtest(recording, chosen, snapshot, judge_from), outputs, title)
