"""From paths to a recording: look at each file, convert it, then sort and merge them all."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

from eigenstream.errors import InputError, LimitError
from eigenstream.formats.files import notes
from eigenstream.formats.files.database import connect
from eigenstream.formats.files.dates import OrderFinder
from eigenstream.formats.files.intake import Intake
from eigenstream.formats.files.merging import Merger
from eigenstream.formats.files.mixing import check_one_device
from eigenstream.formats.files.opening import open_source
from eigenstream.formats.files.options import DateOrder, FileOptions
from eigenstream.formats.files.recording import Recording
from eigenstream.formats.files.roles import Roles, find_roles
from eigenstream.formats.files.source import Source, TableError, find, listed
from eigenstream.formats.files.staging import Staging, no_room
from eigenstream.formats.messages import show
from eigenstream.formats.timestamps import TIMESTAMP


@dataclass(frozen=True)
class _File:
    name: str
    source: Source
    roles: Roles


def read_file(path: str | PathLike[str], options: FileOptions | None = None) -> Recording:
    """`read_files` for one file."""
    return read_files([path], options)


def read_files(
    paths: Iterable[str | PathLike[str]],
    options: FileOptions | None = None,
    progress: Callable[[int], object] = lambda lines: None,
) -> Recording:
    """Read CSV, TSV, JSON Lines and Parquet files as one recording, ordered by time.

    Every cell is checked before this returns, and whatever is ambiguous raises an InputError that names the
    option that settles it. `progress` is told how many more lines have been read.
    """
    folder = TemporaryDirectory(prefix="eigenstream-")
    try:
        return _read([Path(path) for path in paths], options or FileOptions(), folder, progress)
    except BaseException as error:
        folder.cleanup()
        if isinstance(error, OSError):  # the files' own failures have become InputErrors
            raise no_room(error) from error
        raise


def _read(
    paths: list[Path],
    options: FileOptions,
    folder: TemporaryDirectory[str],
    progress: Callable[[int], object],
) -> Recording:
    staging = Staging(Path(folder.name))
    files = [_open(path, staging.folder, options) for path in paths]
    timed = _check_times(files, options)
    intake = Intake(staging, options, options.date_order or _find_date_order(files), progress)
    for file in files:
        with _naming(file.name, file.source.counts_in):
            intake.add_file(file.name, file.source, file.roles)
    features = _choose_features(files, intake, options)
    recording = Recording(folder, timed, find(features, options.label))
    with connect(staging.folder) as database:
        merger = Merger(database, staging, options)
        for stream, names, pages in merger.streams(features):
            recording.add_stream(stream, names, pages)
    staging.discard()
    if 2 * merger.sharing_a_time >= staging.record_count:
        check_one_device(recording, intake, files[0].roles, merger.most_at_a_time)
    recording.notes[:0] = [
        *notes.on_files([(file.name, file.source, file.roles) for file in files], intake, options),
        *notes.on_columns(intake, frozenset().union(*(file.source.unnamed for file in files))),
        *notes.on_rows(merger, recording, options, tagged=any(file.roles.tag for file in files)),
    ]
    return recording


@contextmanager
def _naming(name: str, counts_in: str = "line") -> Iterator[None]:
    try:
        yield
    except TableError as error:
        raise error.in_file(name, counts_in) from error
    except LimitError as error:
        raise LimitError(f"{name}: {error}") from error
    except UnicodeError as error:
        remedy = "Name its encoding, such as --encoding cp1252 or --encoding utf-16."
        raise InputError(f"{name}: this is not text in the expected encoding. {remedy}") from error
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{name} cannot be read: {getattr(error, 'strerror', None) or error}.") from error


def _open(path: Path, folder: Path, options: FileOptions) -> _File:
    with _naming(str(path)):
        source = open_source(path, folder, options)
    with _naming(str(path), source.counts_in):
        return _File(str(path), source, find_roles(source, options))


def _check_times(files: list[_File], options: FileOptions) -> bool:
    if not files:
        raise InputError("There are no files to read. Name at least one.")
    untimed = [file.name for file in files if file.roles.time is None]
    if untimed and (len(untimed) < len(files) or options.step or options.time_zone or options.time_format):
        raise InputError(f"{untimed[0]}: found no column of times. Name it with --time-column.")
    return not untimed


def _find_date_order(files: list[_File]) -> DateOrder:
    """One month's export may not show whether the day comes first, while the next one does."""
    finder, doubtful = OrderFinder(), files[0]
    for file in files:
        time = file.roles.time
        if time is None or finder.settled or not time.depends_on_order(file.roles.head):
            continue
        doubtful = doubtful if finder.in_doubt else file
        with _naming(file.name, file.source.counts_in):
            time.look_for_order(file.source.chunks(), finder)
    with _naming(doubtful.name, doubtful.source.counts_in):
        return finder.order()


def _choose_features(files: list[_File], intake: Intake, options: FileOptions) -> list[str]:
    known = list(dict.fromkeys([*files[0].roles.head.columns, *intake.tallies, *intake.excluded]))
    for wanted in [*options.exclude, *filter(None, [options.label])]:
        if find(known, wanted) is None:
            raise InputError(f"There is no column {show(wanted)}. The columns are {listed(known, 40)}.")
    label = find(intake.tallies, options.label)
    for name, tally in intake.tallies.items():
        if tally.first_error and (name == label or not tally.is_text):
            raise tally.first_error
    features = [name for name, tally in intake.tallies.items() if not tally.is_text and not tally.is_empty]
    if options.label and label not in features:
        raise InputError(f"The column {show(options.label)} has no labels. Fill it with 0 and 1.")
    if TIMESTAMP in features:
        raise InputError(f'A feature cannot be named "{TIMESTAMP}". Pass --exclude {TIMESTAMP}.')
    if not set(features) - {label}:
        raise InputError(f"{files[0].name}: found no column of numbers among {listed(known)}.")
    return features
