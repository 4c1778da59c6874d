"""From a source's names and labels to those of streams and features. Any text gives a valid name."""

import hashlib
import re
from collections.abc import Iterable

from eigenstream.limits import MAX_FEATURE_NAME, MAX_STREAM_NAME

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_PAIR = re.compile(r'[^=,]+="(?:[^"\\]|\\.)*"')


def pair(label: str, value: str) -> str:
    escaped = value.replace("\\", "\\\\").replace('"', '\\"')
    return f'{label}="{escaped}"'


def braces(pairs: Iterable[str]) -> str:
    inner = ",".join(sorted(pairs))
    return f"{{{inner}}}" if inner else ""


def split(series: str) -> tuple[str, list[str]]:
    """A series' metric and its pairs, as in `metric{label="value"}`."""
    metric, _, inner = series.partition("{")
    return metric, _PAIR.findall(inner)


def feature_name(series: str) -> str:
    return fit(series if series.strip() else f'"{series}"', MAX_FEATURE_NAME)


def stream_name(name: str) -> str:
    return fit(f'"{name}"' if name in ("", ".", "..") else name.replace("/", "|"), MAX_STREAM_NAME)


def fit(text: str, length: int) -> str:
    """Printable and at most that long. Texts that differ still do."""
    if not text.isprintable():
        text = _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)
    if len(text) <= length:
        return text
    return f"{text[: length - 9]}~{hashlib.sha256(text.encode()).hexdigest()[:8]}"
