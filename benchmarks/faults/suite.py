"""One run: faults in a seeded order, with rows under way before, during and after each."""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import ceil
from pathlib import Path

from benchmarks.faults.audit import Audit, audit
from benchmarks.faults.kinds import KINDS, WORKERS, Scene, Takeover
from benchmarks.faults.rig import Embedded, Processes, Rig
from benchmarks.faults.traffic import Traffic


@dataclass(frozen=True)
class Outcome:
    faults: Counter[str]
    rows_accepted: int  # with those of streams that were then deleted
    retries: Counter[str]
    takeovers: list[Takeover]
    audit: Audit


def schedule(faults: int, seed: int) -> list[Callable]:
    """Every kind once in a shuffled order, then every kind again, and so on."""
    shuffler = random.Random(seed)
    return [kind for _ in range(0, faults, len(KINDS)) for kind in shuffler.sample(KINDS, len(KINDS))][
        :faults
    ]


def run_suite(
    folder: Path, kinds: Sequence[Callable], rows: int, streams: int, seed: int, report: Callable = print
) -> Outcome:
    step = ceil(rows / streams / len(kinds) / 3)
    names = [f"device-{n}" for n in range(streams)]
    with Processes(folder) as processes:
        server = Embedded(processes)
        rig = Rig(processes, server.url, server.client)
        rig.start(apis=1, workers=WORKERS)
        with Traffic(rig.apis, names, 3 * step * len(kinds), seed) as traffic:
            scene = Scene(server, rig, traffic, random.Random(seed))
            for number, kind in enumerate(kinds, 1):
                report(f"{number}. {name_of(kind)}")
                _inflict(kind, scene, step)
            found = audit(rig, traffic)
    counts = Counter(map(name_of, kinds))
    return Outcome(counts, traffic.released, traffic.caller.retries, scene.takeovers, found)


def name_of(kind: Callable) -> str:
    return kind.__name__.replace("_", " ")


def _inflict(kind: Callable, scene: Scene, rows: int) -> None:
    traffic = scene.traffic
    traffic.release(rows)
    traffic.wait_until_unsent(int(rows * scene.random.uniform(0.3, 0.8)))
    with contextmanager(kind)(scene):
        traffic.release(rows)
    traffic.release(rows)
    traffic.wait_until_scored()
    for sender in traffic.senders:
        sender.read_incidents()
    scene.rig.settle()
