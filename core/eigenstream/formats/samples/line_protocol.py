"""Influx line protocol: a stream for each value of a tag, and a feature for each field."""

import re
from functools import lru_cache

from eigenstream.errors import InputError
from eigenstream.formats.messages import show
from eigenstream.formats.samples.names import braces, pair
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
_VALUE = rf"(?:{_NUMBER}|{_TEXT}|[tT]rue|TRUE|[fF]alse|FALSE|[tTfF])"
_POINT = rf"({_KEY}) ++({_WORD})=({_VALUE})((?:,{_WORD}={_VALUE})*+)(?: ++(-?\d{{1,19}}+))?+"
_LINE = re.compile(rf"\s*+(?:{_POINT}[ \t\r]*+(?:\n|\Z)|(.*+))", re.ASCII)
_FIELDS = re.compile(rf",({_WORD})=({_TEXT}|[^,]++)")
_PARTS = re.compile(r"(?:[^,\\]++|\\.)++")
_WORDS = re.compile(_WORD)
_ESCAPED = re.compile(r"\\([ ,=])")
_SHAPE = "measurement,tag=value field=1.5 timestamp"


def decode_line_protocol(
    data: bytes, precision: str, now: float, stream_tags: tuple[str, ...], fallback: str
) -> Decoded:
    """Lines with none of `stream_tags` go to the stream `fallback`. A bad line does not spoil the others."""
    if precision not in PRECISIONS:
        raise InputError(f"Expected a precision of ns, us, ms, s, m or h, got {show(precision)}.")
    decoded, ticks, count = Decoded("influx"), PRECISIONS[precision], 0
    for line in _LINE.finditer(data.decode("utf-8-sig", "backslashreplace")):
        key, first_field, first_value, more, timestamp, other = line.groups()
        if key is None or len(key) > MAX_SERIES_NAME:
            _note_other(decoded, line, key or other)
            continue
        name, labels, measurement, tags = _parse_key(key, stream_tags)
        stream, time = (
            decoded.stream(name or fallback, labels),
            float(timestamp) / ticks if timestamp else now,
        )
        # Every field's name repeats the key, so a long key counts for more.
        check_counts(count := count + (1 + more.count("=")) * (1 + len(key) // 256), len(decoded.streams))
        _add_field(stream, measurement, first_field, tags, time, first_value)
        for field, value in _FIELDS.findall(more) if more else ():
            _add_field(stream, measurement, field, tags, time, value)
    return decoded


def _add_field(stream: Samples, measurement: str, field: str, tags: str, time: float, value: str) -> None:
    if "\\" in field:
        field = _unescape(field)
    series = measurement + tags if field == "value" else f"{measurement}.{field}{tags}"
    if value[0] not in '"tTfF':
        stream.add(series, time, float(value.rstrip("iu")))
    elif value[0] == '"':
        stream.skipped.add("text", series)
    else:
        stream.add(series, time, float(value[0] in "tT"))


@lru_cache(maxsize=32_768)  # a sender repeats its keys in every request
def _parse_key(key: str, stream_tags: tuple[str, ...]) -> tuple[str, dict[str, str], str, str]:
    """The stream's name and labels, which must not be changed, the measurement, and the other tags."""
    measurement, *rest = _PARTS.findall(key)
    tags = dict(map(_parse_tag, rest))
    labels = {tag: tags.pop(tag)[0] for tag in stream_tags if tag in tags}
    return (
        ".".join(labels.values()),
        labels,
        _unescape(measurement),
        braces([text for _, text in tags.values()]),
    )


@lru_cache(maxsize=8192)
def _parse_tag(text: str) -> tuple[str, tuple[str, str]]:
    """Its name, with its value and pair."""
    name, value = map(_unescape, _WORDS.findall(text))
    return name, (value, pair(name, value))


def _note_other(decoded: Decoded, line: re.Match[str], text: str) -> None:
    if text and not text.startswith("#"):
        decoded.skipped.add("malformed", text)
        check_counts(decoded.skipped.counts["malformed"])
        if decoded.problem is None:
            number = line.string.count("\n", 0, line.start(line.lastindex or 0)) + 1
            expected = f"at most {MAX_SERIES_NAME} characters before the fields" if line[1] else f"`{_SHAPE}`"
            decoded.problem = f"Line {number}: expected {expected}, got {show(text)}."


def _unescape(text: str) -> str:
    return _ESCAPED.sub(r"\1", text)
