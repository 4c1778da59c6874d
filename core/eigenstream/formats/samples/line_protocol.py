"""Influx line protocol: a stream for each value of a tag, and a feature for each field."""

import re
from collections.abc import Sequence

from eigenstream.errors import InputError
from eigenstream.formats.messages import show
from eigenstream.formats.samples.names import braces, fit, pair
from eigenstream.formats.samples.samples import MAX_SERIES_NAME, Decoded, Samples, check_counts

# Ticks in a second.
PRECISIONS = {
    "n": 10**9,
    "ns": 10**9,
    "u": 10**6,
    "us": 10**6,
    "ms": 1000,
    "s": 1,
    "m": 1 / 60,
    "h": 1 / 3600,
}

# Every repetition is possessive, so that no input makes a match take more than one pass.
_WORD = r"(?:[^ ,=\\\n]++|\\.)++"
_KEY = rf"(?!#)(?:[^ ,\\\n]++|\\.)++(?:,{_WORD}={_WORD})*+"
_NUMBER = r"-?+(?:\d++(?:[iu]|(?:\.\d*+)?+(?:[eE][-+]?+\d++)?+)|\.\d++(?:[eE][-+]?+\d++)?+)"
_TEXT = r'"(?:[^"\\]++|\\[\s\S])*+"'
_FIELD = rf"{_WORD}=(?:{_NUMBER}|{_TEXT}|[tT]rue|TRUE|[fF]alse|FALSE|[tTfF])"
_LINE = re.compile(
    rf"\s*+(?:({_KEY}) ++({_FIELD}(?:,{_FIELD})*+)(?: ++(-?\d{{1,19}}+))?+[ \t\r]*+(?:\n|\Z)|(.*+))", re.ASCII
)
_FIELDS = re.compile(rf"({_WORD})=({_TEXT}|[^,]++),?")
_PARTS = re.compile(r"(?:[^,\\]++|\\.)++")
_TAG = re.compile(rf"({_WORD})=({_WORD})")
_ESCAPED = re.compile(r"\\([ ,=])")
_SHAPE = "measurement,tag=value field=1.5 timestamp"


class _Series(dict[str, str]):
    """The names of the series of one measurement and set of tags, by field."""

    def __init__(self, stream: Samples, measurement: str, tags: str) -> None:
        self.stream = stream
        self._measurement = fit(measurement, MAX_SERIES_NAME)
        self._tags = fit(tags, MAX_SERIES_NAME)

    def __missing__(self, field: str) -> str:
        metric = self._measurement if field == "value" else f"{self._measurement}.{_unescape(field)}"
        self[field] = name = metric + self._tags
        return name


def decode_line_protocol(
    data: bytes, precision: str, now: float, stream_tags: Sequence[str], fallback: str
) -> Decoded:
    """Lines with none of `stream_tags` go to the stream `fallback`. A bad line does not spoil the others."""
    if precision not in PRECISIONS:
        raise InputError(f"Expected a precision of ns, us, ms, s, m or h, got {show(precision)}.")
    decoded, ticks = Decoded("influx"), PRECISIONS[precision]
    known: dict[str, _Series] = {}
    samples = names = 0
    for line in _LINE.finditer(data.decode("utf-8-sig", "backslashreplace")):
        key, fields, timestamp, other = line.groups()
        if key is None:
            _note_other(decoded, line, other)
            samples += 1
        else:
            if (series := known.get(key)) is None:
                series = known[key] = _parse_key(decoded, key, stream_tags, fallback)
            count, before = fields.count("="), len(series)
            check_counts(samples := samples + count, names + count)
            _add_fields(series, fields, int(timestamp) / ticks if timestamp else now)
            names += len(series) - before
    return decoded


def _add_fields(series: _Series, fields: str, time: float) -> None:
    add = series.stream.add
    for field, value in _FIELDS.findall(fields):
        if value[0] in "tTfF":
            add(series[field], time, float(value[0] in "tT"))
        elif value[0] == '"':
            series.stream.skipped.add("text", series[field])
        else:
            add(series[field], time, float(value.rstrip("iu")))


def _parse_key(decoded: Decoded, key: str, stream_tags: Sequence[str], fallback: str) -> _Series:
    measurement = _PARTS.findall(key)[0]
    tags = {_unescape(tag): _unescape(value) for tag, value in _TAG.findall(key, len(measurement))}
    labels = {tag: tags.pop(tag) for tag in stream_tags if tag in tags}
    stream = decoded.stream(".".join(labels.values()) or fallback, labels)
    return _Series(stream, _unescape(measurement), braces(pair(*tag) for tag in tags.items()))


def _note_other(decoded: Decoded, line: re.Match[str], text: str) -> None:
    if text and not text.startswith("#"):
        decoded.skipped.add("malformed", text)
        check_counts(decoded.skipped.counts["malformed"])
        if decoded.problem is None:
            number = line.string.count("\n", 0, line.end()) + 1
            decoded.problem = f"Line {number}: expected `{_SHAPE}`, got {show(text)}."


def _unescape(text: str) -> str:
    return _ESCAPED.sub(r"\1", text) if "\\" in text else text
