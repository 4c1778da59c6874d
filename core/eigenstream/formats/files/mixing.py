"""Rows of several devices, taken for one, would teach a model nonsense."""

from collections.abc import Iterator

import numpy as np

from eigenstream.errors import InputError
from eigenstream.formats.files.intake import Intake
from eigenstream.formats.files.recording import Recording
from eigenstream.formats.files.roles import Roles
from eigenstream.formats.messages import show

_ROWS_PER_DEVICE = 5  # with fewer, a column of readings could pass for names


def check_one_device(recording: Recording, intake: Intake, roles: Roles, most_at_a_time: int) -> None:
    """Call this if most rows share their time. It refuses them if some column may be what tells them apart."""
    for name in _suspects(recording, intake, roles, most_at_a_time):
        as_tag = "" if roles.tag else f"If it names what was measured, pass --tag-column {show(name)}. "
        raise InputError(
            f"Most rows share their time with others, and {show(name)} may be what tells them apart. If it names "
            f"devices, pass --stream-column {show(name)}. {as_tag}Otherwise pass --exclude {show(name)}."
        )


def _suspects(recording: Recording, intake: Intake, roles: Roles, most_at_a_time: int) -> Iterator[str]:
    if roles.tag:
        yield from (name for name in roles.head.columns if name not in roles.taken | intake.excluded)
        return
    for name, tally in intake.tallies.items():
        if tally.is_text and most_at_a_time <= len(tally.different_texts) < recording.rows / 2:
            yield name
    batch = next(recording.parts(10_000)).batch
    for name, values in zip(batch.features, batch.values.T, strict=True):
        devices = len(np.unique(values))
        if devices <= min(2 * most_at_a_time, len(batch) / _ROWS_PER_DEVICE) and batch.timestamps is not None:
            pairs = np.unique(np.column_stack([batch.timestamps, values]), axis=0)
            if len(pairs) == len(batch) and devices > 1:
                yield name
