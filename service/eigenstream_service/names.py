"""What a stream may be called, and how a request picks streams by label."""

import re
from typing import Annotated

from fastapi import Depends, Path, Query
from pydantic import AfterValidator

from eigenstream.errors import InputError
from eigenstream.limits import MAX_STREAM_NAME
from eigenstream_store.settings import MAX_LABELS

# A name has to survive as one segment of a URL, and as one line of a message.
UNFIT_CHARACTERS = re.compile(r"[/\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def check_name(name: str) -> str:
    if not 0 < len(name) <= MAX_STREAM_NAME:
        raise InputError(f"A name has 1 to {MAX_STREAM_NAME} characters, and this has {len(name):,}")
    if name in (".", "..") or UNFIT_CHARACTERS.search(name):
        raise InputError('A name cannot hold "/" or control characters, or be "." or ".."')
    return name


async def _labels(
    label: Annotated[
        list[Annotated[str, Query(pattern="^[^=]+=", max_length=1024)]] | None,
        Query(description="`name=value`. With several, all must match.", max_length=MAX_LABELS),
    ] = None,
) -> dict[str, str]:
    return {name: value for name, _, value in (each.partition("=") for each in label or ())}


Name = Annotated[str, Path(min_length=1, max_length=MAX_STREAM_NAME), AfterValidator(check_name)]
LabelFilter = Annotated[dict[str, str], Depends(_labels)]
