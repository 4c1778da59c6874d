"""Samples in plain JSON, which is how the MQTT bridge sends them."""

import math
from typing import Annotated

import msgspec
import numpy as np

from eigenstream.errors import InputError
from eigenstream.formats.samples.samples import Decoded, Skipped, check_counts
from eigenstream.formats.samples.settings import Skip
from eigenstream.formats.timestamps import to_seconds

Delivery = Annotated[int, msgspec.Meta(ge=-(2**53), le=2**53)]
Count = Annotated[int, msgspec.Meta(ge=1, le=2**31)]


class PlainSamples(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """The fields are those of `Samples`."""

    stream: Annotated[str, msgspec.Meta(min_length=1)]
    series: list[str]
    timestamps: list[float]
    values: list[float | None]
    deliveries: list[Delivery] = []
    skipped: dict[Skip, tuple[Count, str]] = {}  # by the sender: how many, and an example


class PlainRequest(msgspec.Struct, forbid_unknown_fields=True):
    streams: list[PlainSamples]


def encode_plain(decoded: Decoded) -> bytes:
    streams = [
        PlainSamples(name, each.series, each.times, [*each.values], each.deliveries, _reasons(each.skipped))
        for name, each in decoded.streams.items()
    ]
    return msgspec.json.encode(PlainRequest(streams))


def decode_plain(data: bytes) -> Decoded:
    check_counts(data.count(b",") // 4)
    try:
        request = msgspec.json.decode(data, type=PlainRequest)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f'Expected {{"streams": [{{"stream", "series", "timestamps", "values"}}, ...]}}: {error}.'
        ) from error
    check_counts(sum(len(each.series) for each in request.streams), len(request.streams))
    decoded = Decoded("json")
    for position, each in enumerate(request.streams):
        deliveries = each.deliveries or [0] * len(each.series)
        if len({len(each.series), len(each.timestamps), len(each.values), len(deliveries)}) > 1:
            raise InputError(f"Stream {position}: its arrays differ in length. Give each an item per sample.")
        stream = decoded.stream(each.stream, {})
        stream.series += each.series
        stream.times += to_seconds(np.array(each.timestamps)).tolist()
        stream.values += [math.nan if value is None else value for value in each.values]
        stream.deliveries += deliveries
        for reason, (count, example) in each.skipped.items():
            stream.skipped.add(reason, example, count)
    return decoded


def _reasons(skipped: Skipped) -> dict[Skip, tuple[int, str]]:
    return {reason: (count, skipped.examples[reason]) for reason, count in skipped.counts.items()}
