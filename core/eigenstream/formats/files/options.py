"""What a user can say about files, where the files do not say it themselves."""

from dataclasses import dataclass
from typing import Literal

DateOrder = Literal["dmy", "mdy", "ymd"]


@dataclass(frozen=True)
class FileOptions:
    """Each is the command-line option of the same name. Column names match in any letter case."""

    exclude: tuple[str, ...] = ()
    label: str | None = None
    time_column: str | None = None
    time_format: str | None = None
    date_order: DateOrder | None = None
    time_zone: str | None = None
    missing: tuple[str, ...] = ()
    decimal: Literal[".", ","] | None = None
    header_line: int | None = None
    encoding: str = "utf-8-sig"
    stream_column: str | None = None
    tag_column: str | None = None
    value_column: str | None = None
    step: float | None = None
    prefer_last: bool = False
