"""Sentences that tell a user how their files were understood."""

from collections import defaultdict
from collections.abc import Iterator

from eigenstream.formats.files.intake import Intake
from eigenstream.formats.files.merging import Merger
from eigenstream.formats.files.options import FileOptions
from eigenstream.formats.files.recording import Recording
from eigenstream.formats.files.roles import Roles
from eigenstream.formats.files.source import Source, listed
from eigenstream.formats.messages import show

_KINDS = {"date": "", "unix": ", as Unix time", "spreadsheet": ", as a spreadsheet's count of days"}


def on_files(files: list[tuple[str, Source, Roles]], intake: Intake, options: FileOptions) -> Iterator[str]:
    names = defaultdict(list)
    for name, source, roles in files:
        for note in dict.fromkeys([*source.notes, *_on_roles(roles)]):
            names[note].append(name)
    for note, found_in in names.items():
        yield note if len(found_in) == len(files) else f"{listed(found_in, 3)}: {note}"
    if intake.has_local_times and not options.time_zone:
        yield "The times name no zone, so they were taken as UTC. --time-zone changes that."


def _on_roles(roles: Roles) -> Iterator[str]:
    if roles.time is None:
        yield "Found no column of times, so the rows have none. --time-column names one."
    else:
        columns = " and ".join(map(show, filter(None, [roles.time.name, roles.time.clock])))
        yield f"Took the time from {columns}{_KINDS[roles.time.kind]}."
    if roles.numbers.decimal == ",":
        yield "Read numbers with a decimal comma."
    if roles.row_numbers:
        yield "Left out the row numbers, in a column without a name."
    if roles.tag:
        yield f"Took the features' names from {show(roles.tag)} and their readings from {show(roles.value)}."
        if unused := [name for name in roles.head.columns if name not in roles.taken]:
            yield f"Left out beside the tags: {listed(unused)}."


def on_columns(intake: Intake, unnamed: frozenset[str]) -> Iterator[str]:
    tallies = intake.tallies.items()
    left_out = {
        "as text": [name for name, tally in tallies if tally.is_text],
        "as empty": [name for name, tally in tallies if tally.is_empty and name not in unnamed],
        "as asked": sorted(intake.excluded),
    }
    return (f"Left out {why}: {listed(names)}." for why, names in left_out.items() if names)


def on_rows(merger: Merger, recording: Recording, options: FileOptions, tagged: bool) -> Iterator[str]:
    if merger.reordered and not tagged:
        yield "Put the rows in the order of time."
    if merger.repeats and options.step:
        yield f"Kept each feature's last reading in every {options.step:g} s."
    elif merger.repeats:
        yield f"Skipped repeated {'readings' if tagged else 'rows'}: {merger.repeats:,}."
    if merger.overruled:
        yield f"Readings replaced by those of a later file: {merger.overruled:,}."
    if merger.sharing_a_time and not options.step:
        yield f"Kept {merger.sharing_a_time:,} different rows that share their time with another."
    cells = sum(rows * len(recording.features_of(stream)) for stream, rows in recording.streams.items())
    if recording.timed and 2 * recording.readings < cells:
        yield "Most rows lack most readings. If the features are logged at different moments, pass --step."
