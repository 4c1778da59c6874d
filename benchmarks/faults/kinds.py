"""The faults. Each strikes, yields while senders keep trying, and then puts things right."""

import random
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import psutil
import redis

from benchmarks.faults.rig import Embedded, Rig, kill, wait_for
from benchmarks.faults.traffic import Sender, Traffic
from eigenstream_store import keys

WORKERS = 2


class Takeover(NamedTuple):
    """Seconds from the loss of a worker."""

    leases_s: float  # until another holds all its partitions
    backlog_s: float  # until that one has replayed their logs and scored all that was waiting


@dataclass
class Scene:
    server: Embedded
    rig: Rig
    traffic: Traffic
    random: random.Random
    takeovers: list[Takeover] = field(default_factory=list)

    def pick(self) -> tuple[Sender, psutil.Popen]:
        """A stream, and the worker that has it."""
        sender = self.random.choice(self.traffic.senders)
        return sender, wait_for(lambda: self.rig.holder(keys.partition_of(sender.stream)), "a lease")

    def time_takeover(self, lost: psutil.Popen, since: float) -> None:
        partitions = range(keys.PARTITIONS)
        wait_for(lambda: all(self.rig.holder(each) not in (None, lost) for each in partitions), "a takeover")
        leases_s = time.monotonic() - since
        self.traffic.wait_until_scored()
        self.takeovers.append(Takeover(leases_s, time.monotonic() - since))

    def wait_for_refusal(self) -> None:
        before = self.traffic.caller.retries.total()
        self.traffic.wait_for(lambda: self.traffic.caller.retries.total() > before, "a sender to be refused")


def worker_killed(scene: Scene) -> Iterator[None]:
    _, worker = scene.pick()
    scene.rig.kill_worker(worker)
    struck_at = time.monotonic()
    yield
    scene.time_takeover(worker, struck_at)
    scene.rig.start(workers=1)


def api_killed(scene: Scene) -> Iterator[None]:
    scene.rig.kill_api(*scene.rig.apis)
    yield
    scene.rig.start(apis=1)


def redis_killed(scene: Scene) -> Iterator[None]:
    kill(scene.server.process)
    yield
    scene.wait_for_refusal()
    scene.server.start()


def everything_killed(scene: Scene) -> Iterator[None]:
    kill(scene.server.process)
    _kill_service(scene.rig)
    yield
    scene.server.start()
    scene.rig.start(apis=1, workers=WORKERS)


def worker_frozen_past_its_lease(scene: Scene) -> Iterator[None]:
    _, worker = scene.pick()
    worker.suspend()
    struck_at = time.monotonic()
    yield
    scene.time_takeover(worker, struck_at)
    worker.resume()


def worker_joins_and_one_leaves(scene: Scene) -> Iterator[None]:
    scene.rig.add_worker()
    wait_for(
        lambda: scene.server.client.zcard(f"{keys.prefix(keys.HOME)}members:worker") > WORKERS, "a worker"
    )
    yield
    scene.rig.stop_worker(scene.rig.workers[0])


def stream_made_again_under_a_frozen_worker(scene: Scene) -> Iterator[None]:
    """The worker wakes with its lease still good, so only the stream's generation keeps it out."""
    sender, worker = scene.pick()
    worker.suspend()
    sender.start_over()
    yield
    scene.traffic.wait_for(lambda: sender.accepted, "the stream to be made again")
    worker.resume()


def upgrade_with_an_untrimmed_log(scene: Scene) -> Iterator[None]:
    """The old processes save nothing, so the new ones find both a log to replay and a queue."""
    for worker in scene.rig.workers[:]:
        scene.rig.kill_worker(worker)
    yield
    scene.traffic.wait_until_unsent(0)
    _kill_service(scene.rig)
    scene.server.process.terminate()
    scene.server.process.wait()
    scene.server.start()
    scene.rig.start(apis=1, workers=WORKERS)


def redis_out_of_memory(scene: Scene) -> Iterator[None]:
    client = scene.server.client
    client.setrange("ballast", scene.server.memory_bytes, "x")
    yield
    scene.wait_for_refusal()
    client.delete("ballast")


def disk_full(scene: Scene) -> Iterator[None]:
    """The server's next write is cut off part of the way through, and it exits."""
    server = scene.server
    newest = max(server.data.path.glob("appendonlydir/*.incr.aof"), key=lambda file: file.stat().st_mtime)
    limit = newest.stat().st_size + scene.random.randrange(1, 20_000)
    server.process.rlimit(psutil.RLIMIT_FSIZE, (limit, limit))
    yield
    scene.traffic.wait_for(lambda: server.process.poll() is not None, "Redis to run out of disk")
    server.start()


def redis_killed_while_it_rewrites_its_file(scene: Scene) -> Iterator[None]:
    with suppress(redis.ResponseError):  # it has begun by itself
        scene.server.client.bgrewriteaof()
    time.sleep(scene.random.uniform(0, 0.2))
    yield from redis_killed(scene)


def _kill_service(rig: Rig) -> None:
    for worker in rig.workers[:]:
        rig.kill_worker(worker)
    rig.kill_api(*rig.apis)


KINDS = (
    worker_killed,
    api_killed,
    redis_killed,
    everything_killed,
    worker_frozen_past_its_lease,
    worker_joins_and_one_leaves,
    stream_made_again_under_a_frozen_worker,
    upgrade_with_an_untrimmed_log,
    redis_out_of_memory,
    disk_full,
    redis_killed_while_it_rewrites_its_file,
)
