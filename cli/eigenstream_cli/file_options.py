"""The argument and options of every command that reads files."""

import functools
import re
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from eigenstream_cli.durations import DURATION
from eigenstream_cli.options import option

if TYPE_CHECKING:
    from eigenstream.formats.files import FileOptions, Recording


class _Phrase(click.types.StringParamType):
    envvar_list_splitter = ";"  # by default a variable would be split at spaces, which names often have


_OPTIONS = [
    click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path)),
    option("--exclude", multiple=True, type=_Phrase(), metavar="A,B", help="Columns or tags to leave out."),
    option(
        "--missing",
        multiple=True,
        type=_Phrase(),
        metavar="TEXT",
        help="Marks a missing reading, such as -9999.",
    ),
    option("--time-column", metavar="NAME", help="The column of times, if the wrong one is found."),
    option("--time-zone", metavar="ZONE", help="Of times that name none, such as Europe/Berlin. Else UTC."),
    option("--time-format", metavar="FORMAT", help='For an unusual spelling, such as "%d.%m.%Y %Hh%M".'),
    option("--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="How to read 01/02/03."),
    option("--decimal", type=click.Choice([".", ","]), help="How to read 1,234."),
    option(
        "--header-line", type=click.IntRange(min=0), metavar="N", help="The header's line, or 0 for none."
    ),
    option("--encoding", default="utf-8", metavar="NAME", help="Of text files, such as cp1252 or utf-16."),
    option("--stream-column", metavar="NAME", help="The column that names each row's stream."),
    option("--tag-column", metavar="NAME", help="With one reading on each line: the column that names it."),
    option("--value-column", metavar="NAME", help="With one reading on each line: the column that holds it."),
    option("--step", type=DURATION, help="Make one row of the last readings in each step, such as 1m."),
    option("--prefer-last", is_flag=True, help="Where files disagree, believe the one named last."),
]


def file_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds FILES and the options that describe them. The command gets `files` and `options`."""

    @functools.wraps(command)
    def with_options(**arguments: Any) -> Any:
        from eigenstream.formats.files import FileOptions

        given = {
            field.name: arguments.pop(field.name) for field in fields(FileOptions) if field.name != "label"
        }
        names = re.split(",(?! )", ",".join(given["exclude"]))  # "Flow, m3/h" is one name
        given["exclude"] = tuple(filter(str.strip, names))
        return command(options=FileOptions(**given), **arguments)

    return functools.reduce(lambda function, add: add(function), reversed(_OPTIONS), with_options)


def read_and_describe(files: tuple[Path, ...], options: FileOptions) -> Recording:
    """Read the files behind a progress counter, and say how they were understood."""
    from tqdm import tqdm

    from eigenstream.formats.files import read_files

    with tqdm(desc="Reading", unit=" lines", unit_scale=True, leave=False, disable=None) as counter:
        recording = read_files(files, options, counter.update)
    for note in recording.notes:
        click.echo(note)
    return recording
