"""What all kinds of target have in common: their settings, and which incidents are theirs."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Annotated, ClassVar, get_args

import httpx
from msgspec import Meta, Struct

from eigenstream_store.records import IncidentKind, IncidentRecord
from eigenstream_workers.alerts.notices import Notice

Seconds = Annotated[float, Meta(ge=0, le=1e9)]
HeaderName = Annotated[str, Meta(pattern=r"\A[\w-]+\Z")]
HeaderValue = Annotated[str, Meta(pattern=r"\A[!-~]([ -~]*[!-~])?\Z")]


@dataclass(frozen=True, slots=True)
class Post:
    """One request, with a JSON body."""

    url: httpx.URL
    body: bytes
    headers: dict[str, str]


class Target(Struct, kw_only=True, tag_field="type", tag=str.lower, forbid_unknown_fields=True):
    """The URL and the headers may hold secrets, so neither is ever shown."""

    needs_reminders: ClassVar[bool] = False  # whether it forgets an alert that is not repeated

    url: str
    headers: dict[HeaderName, HeaderValue] = {}
    streams: tuple[str, ...] = ("*",)
    except_streams: tuple[str, ...] = ()
    labels: dict[str, str] = {}
    kinds: tuple[IncidentKind, ...] = get_args(IncidentKind)
    give_up_after_s: Seconds = 600

    def __post_init__(self) -> None:
        if not is_web_address(self.url):
            raise ValueError("The URL should start with http:// or https:// and a host")

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    def takes_stream(self, stream: str) -> bool:
        def matches(patterns: Sequence[str]) -> bool:
            return any(fnmatchcase(stream, pattern) for pattern in patterns)

        return matches(self.streams) and not matches(self.except_streams)

    def takes(self, incident: IncidentRecord) -> bool:
        has_labels = self.labels.items() <= incident.labels.items()
        return has_labels and incident.kind in self.kinds and self.takes_stream(incident.stream)

    def least_firing_s(self, late: bool) -> float:
        """How long after an opening its resolution may follow."""
        return 0

    def compose(self, notices: Sequence[Notice], now: float) -> Post:
        """Called anew for each attempt. Only reminders come several at a time."""
        raise NotImplementedError


def is_web_address(text: str) -> bool:
    try:
        url = httpx.URL(text)
        return url.scheme in ("http", "https") and bool(url.host) and 0 <= (url.port or 0) < 2**16
    except httpx.InvalidURL, ValueError:
        return False
