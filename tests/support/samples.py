"""Bodies for the receivers, and reading back what became of them."""

import struct

import cramjam
import numpy as np

from tests.support.monitoring import documented, scrape_config
from tests.support.service import path_of, wait_for

STALE = struct.unpack("<d", struct.pack("<Q", 0x7FF0000000000002))[0]


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _field(number, data):
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def remote_write(*series):
    """Each series is its labels and its (seconds, value) pairs. Written by hand, to share nothing with the decoder."""

    def encode(labels, samples):
        pairs = (_field(1, name.encode()) + _field(2, labels[name].encode()) for name in sorted(labels))
        points = (
            b"\x09" + struct.pack("<d", value) + b"\x10" + _varint(round(1000 * time))
            for time, value in samples
        )
        return _field(
            1, b"".join([*(_field(1, each) for each in pairs), *(_field(2, each) for each in points)])
        )

    return bytes(cramjam.snappy.compress_raw(b"".join(encode(*each) for each in series)))


def pasted(page, language, url, position=0, token="unused"):
    """A page's configuration, with what its reader would fill in."""
    return (
        documented(page, language, position)
        .replace("http://127.0.0.1:8000", url)
        .replace("YOUR_TOKEN", token)
    )


def wait_for_stream(api, stream, is_reached):
    def reached():
        response = api.get(path_of(stream))
        return response.is_success and is_reached(response.json()) and response.json()

    return wait_for(reached, what=f"stream {stream}")


def rows_of(api, stream, count):
    """Features, values and timestamps, once there are at least that many rows."""
    wait_for_stream(api, stream, lambda found: found["rows_scored"] >= count)
    page = api.json(f"{path_of(stream)}/rows", from_row=0, limit=10_000)
    return page["features"], np.array(page["rows"], float), np.array(page["timestamp"], float)


def prometheus_config(service, job, target, interval, shards, deadline="5s"):
    """The documented remote write, with a fixed number of shards. `target` may be None."""
    queue = f"{{min_shards: {shards}, max_shards: {shards}, batch_send_deadline: {deadline}}}"
    sending = pasted("prometheus", "yaml", service.url, token=getattr(service, "token", "unused"))
    return f"{scrape_config(job, *filter(None, [target]), interval=interval)}{sending}    queue_config: {queue}\n"


def good_scrapes(prometheus, job, until):
    """Their times, by Prometheus's own record."""
    [series] = prometheus.query(f'up{{job="{job}"}}[1d]', time=until)
    return [time for time, up in series["values"] if up == "1"]
