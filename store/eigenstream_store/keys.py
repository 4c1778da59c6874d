"""Every key and channel. `lua/common.lua` builds the same names.

A partition's keys share a hash tag, so one script can change them together, also on a cluster. A stream's
name comes last in a key, so no name can be mistaken for anything else.
"""

import zlib
from functools import cache
from typing import Literal

PARTITIONS = 32  # part of the stored format
HOME = 0  # the partition that also holds what belongs to no stream

# Chosen so that partition n falls in the nth 32nd of a cluster's slots, and nodes get even shares.
_SALTS = (
    *(41, 73, 32, 102, 52, 60, 21, 13, 2, 43, 51, 63, 53, 0, 42, 70),
    *(1, 71, 63, 51, 3, 71, 30, 142, 51, 0, 22, 10, 73, 41, 13, 21),
)

WORK_CHANNEL = "es:work"  # a partition's queue is no longer empty
HURRY = "!"  # follows the partition there, when a request waits for its next turn
FREE = "free"  # there too, when a lease has been let go
COMMIT_CHANNEL = "es:commit"  # streams, one a line, whose results were just written
STAGED_CHANNEL = "es:staged"  # a partition has new samples
EVENT_CHANNEL = "es:event"  # a partition has a new event

StreamKey = Literal[
    "meta",  # hash: generation, counters, offsets, settings and status
    "log",  # stream: rows and orders; an id is `rows accepted so far`-`entries so far`
    "scores",  # stream: packed scores; an id is `rows scored so far`-0
    "checkpoint",  # string
    "snapshots",  # hash: `version` to its summary, and `version:file` to its file
    "versions",  # sorted set: snapshot versions by time
    "pins",  # set: versions that retention leaves alone
    "requests",  # hash: idempotency records
    "request_times",  # sorted set: their keys by time
    "open",  # sorted set: incident ids, which sort by time
    "resolved",  # likewise
    "staging",  # list: samples that are not yet rows
    "assembly",  # string: the state of the step that makes rows of them
]

PartitionKey = Literal[
    "streams",  # sorted set: names
    "ranks",  # sorted set: names, the worst first
    "ready",  # sorted set: streams with queued entries, in the order of service
    "waiting",  # sorted set: the same, by the arrival of the oldest entry
    "due",  # sorted set: streams to look at by a given time, whether or not rows come
    "staged",  # sorted set: streams with samples to assemble, by when
    "totals",  # hash: counters
    "incidents",  # hash: id to record
    "evidence",  # hash: incident id to the readings around it
    "open",  # sorted set: incident ids
    "resolved",  # likewise
    "events",  # stream: changes of incidents, which is also the notifier's outbox
    "cursors",  # hash: the last event that each alert target has received
]

HomeKey = Literal["format", "tokens", "counters", "rules", "starts", "groups"]


def partition_of(stream: str) -> int:
    return zlib.crc32(stream.encode()) % PARTITIONS


@cache
def prefix(partition: int) -> str:
    return f"es:{{{partition}:{_SALTS[partition]}}}:"


def of_stream(kind: StreamKey, stream: str) -> str:
    return f"{prefix(partition_of(stream))}{kind}:{stream}"


def of_partition(kind: PartitionKey, partition: int) -> str:
    return prefix(partition) + kind


def of_home(kind: HomeKey) -> str:
    return prefix(HOME) + kind
