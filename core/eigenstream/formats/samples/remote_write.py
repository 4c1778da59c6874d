"""Prometheus remote write 1.0: a stream for each target, and a feature for each series."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import cramjam
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from eigenstream.errors import InputError, LimitError
from eigenstream.formats.samples.names import braces, pair
from eigenstream.formats.samples.samples import Decoded, Samples, check_counts
from eigenstream.limits import MAX_BODY_BYTES

_STALE_MARKER = struct.pack("<Q", 0x7FF0000000000002)
_ABOUT_PROMETHEUS = frozenset(
    (
        *("ALERTS", "ALERTS_FOR_STATE", "scrape_duration_seconds", "scrape_samples_scraped"),
        *("scrape_samples_post_metric_relabeling", "scrape_series_added", "scrape_timeout_seconds"),
        *(
            "scrape_sample_limit",
            "scrape_samples_limit",
            "scrape_body_size_bytes",
            "scrape_response_size_bytes",
        ),
    )
)

# The fields of prompb that are read: number, type, and whether it is repeated.
_MESSAGES = {
    "WriteRequest": {"timeseries": (1, "TimeSeries", True)},
    "TimeSeries": {
        "labels": (1, "bytes", True),
        "samples": (2, "Sample", True),
        "histograms": (4, "bytes", True),
    },
    "Sample": {"value": (1, "double", False), "timestamp": (2, "int64", False)},
    "Label": {"name": (1, "string", False), "value": (2, "string", False)},
}


def _message_classes() -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="prompb.proto", syntax="proto3")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for field, (number, kind, is_repeated) in fields.items():
            typed: dict[str, Any] = (
                {"type_name": kind} if kind in _MESSAGES else {"type": f"TYPE_{kind.upper()}"}
            )
            label = "LABEL_REPEATED" if is_repeated else "LABEL_OPTIONAL"
            message.field.add(name=field, number=number, label=label, **typed)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {name: message_factory.GetMessageClass(pool.FindMessageTypeByName(name)) for name in _MESSAGES}


WriteRequest, _, _, Label = _message_classes().values()


def unpacked_size(data: bytes) -> int:
    with _snappy_errors_explained():
        size = cramjam.snappy.decompress_raw_len(data)
    if size > MAX_BODY_BYTES:
        raise LimitError(
            f"The body unpacks to more than the limit of {MAX_BODY_BYTES >> 20} MiB. Lower max_samples_per_send."
        )
    return size


def unsnappy(data: bytes) -> bytes:
    unpacked_size(data)
    with _snappy_errors_explained():
        return bytes(cramjam.snappy.decompress_raw(data))


@contextmanager
def _snappy_errors_explained() -> Iterator[None]:
    try:
        yield
    except cramjam.DecompressionError as error:
        raise InputError("The body is not in snappy's block format, as remote write requires.") from error


def decode_remote_write(data: bytes) -> Decoded:
    """`data` is the body after `unsnappy`."""
    # Most labels come many times in a request.
    decoded, parse = Decoded("prometheus"), cache(_parse_label)
    try:
        all_series, count = WriteRequest.FromString(data).timeseries, 0
        check_counts(0, len(all_series))
        for series in all_series:
            samples = series.samples[:]
            check_counts(count := count + len(samples))
            _add_series(decoded, [*map(parse, series.labels[:])], samples, series)
    except DecodeError as error:
        raise InputError("The body is not a remote write 1.0 request (prometheus.WriteRequest).") from error
    return decoded


def _parse_label(data: bytes) -> tuple[str, str, str]:
    """Its name, value and pair."""
    label = Label.FromString(data)
    name, value = label.name, label.value
    return name, value, "" if name == "__name__" else pair(name, value)


def _add_series(
    decoded: Decoded, labels: list[tuple[str, str, str]], samples: list[Any], series: Any
) -> None:
    metric = job = instance = ""
    pairs, is_histogram = [], False
    for name, value, text in labels:
        if name == "__name__":
            metric = value
        elif name == "job":
            job = value
        elif name == "instance":
            instance = value
        elif value:
            pairs.append(text)
            is_histogram = is_histogram or name == "quantile" or (name == "le" and metric.endswith("_bucket"))
    name = metric + braces(pairs) if pairs else metric
    key = f"{job}@{instance}" if job and instance else job or instance
    stream = decoded.streams.get(key)
    if not key or not metric:
        decoded.skipped.add("no_stream" if metric else "malformed", name, len(samples) or 1)
    elif metric in _ABOUT_PROMETHEUS:
        decoded.skipped.add("excluded", name, len(samples))
    else:
        if stream is None:
            stream = decoded.streams[key] = Samples({"job": job, "instance": instance})
        if metric == "up":  # it has the target's labels and no others
            stream.labels |= {label: value for label, value, text in labels if text}
        if is_histogram or not samples:
            stream.skipped.add("histogram", name, len(samples) + len(series.histograms))
        else:
            _add_samples(stream, name, samples)


def _add_samples(stream: Samples, name: str, samples: list[Any]) -> None:
    for sample in samples:
        value = sample.value
        is_stale = value != value and struct.pack("<d", value) == _STALE_MARKER
        stream.add(name, sample.timestamp / 1000, None if is_stale else value)
