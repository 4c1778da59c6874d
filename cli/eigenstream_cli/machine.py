"""This machine's CPU, memory, disk and network figures, as levels and rates."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

Readings = dict[str, float | None]

_CPU_STATES = ("user", "system", "iowait", "steal")
_DISK = {
    "read_bytes": "read_bytes",
    "write_bytes": "written_bytes",
    "read_count": "reads",
    "write_count": "writes",
}
_NETWORK = {
    "bytes_recv": "received_bytes",
    "bytes_sent": "sent_bytes",
    "packets_recv": "received_packets",
    "packets_sent": "sent_packets",
}
_UNREADABLE = (OSError, RuntimeError, NotImplementedError, psutil.Error)  # as in some containers


def machine_name() -> str:
    return socket.gethostname() or "this-machine"


def sample_machine(interval: float, stop: threading.Event) -> Iterator[Readings]:
    """A row after each interval, until `stop`. A late row does not make the next ones come sooner."""
    before, then = read_counters(), time.monotonic()
    while not stop.wait(interval - (time.monotonic() - then) % interval):
        counters, now = read_counters(), time.monotonic()
        yield rates(before, counters, now - then) | _levels()
        before, then = counters, now


def read_counters() -> dict[tuple[str, str], float]:
    """Running totals, by feature and device."""
    counters: dict[tuple[str, str], float] = {}
    with suppress(*_UNREADABLE):
        times, share = psutil.cpu_times(), 100 / (psutil.cpu_count() or 1)
        for state in filter(times._fields.__contains__, _CPU_STATES):
            counters[f"cpu.{state}_percent", ""] = getattr(times, state) * share
        counters["cpu.context_switches_per_s", ""] = psutil.cpu_stats().ctx_switches
    with suppress(*_UNREADABLE):
        if disks := psutil.disk_io_counters():
            counters |= {(f"disk.{name}_per_s", ""): getattr(disks, field) for field, name in _DISK.items()}
    with suppress(*_UNREADABLE):
        for device, totals in psutil.net_io_counters(pernic=True).items():
            if device not in ("lo", "lo0"):
                for field, name in _NETWORK.items():
                    counters[f"network.{name}_per_s", device] = getattr(totals, field)
    return counters


def rates(
    before: dict[tuple[str, str], float], after: dict[tuple[str, str], float], seconds: float
) -> Readings:
    """Summed over devices. One that is new, or whose total started again, adds nothing and so makes no spike."""
    readings: Readings = dict.fromkeys(feature for feature, _ in after)
    for key, total in after.items():
        if key in before and total >= before[key]:
            readings[key[0]] = (readings[key[0]] or 0) + (total - before[key]) / seconds
    return readings


def _levels() -> Readings:
    levels: Readings = {}
    with suppress(*_UNREADABLE):
        levels["cpu.load_1m"] = psutil.getloadavg()[0]
    with suppress(*_UNREADABLE):
        memory = psutil.virtual_memory()
        levels["memory.used_percent"] = 100 * (1 - memory.available / memory.total)
    with suppress(*_UNREADABLE):
        levels["memory.swap_used_percent"] = psutil.swap_memory().percent
    with suppress(*_UNREADABLE):
        levels["disk.used_percent"] = psutil.disk_usage(Path.cwd().anchor).percent
    with suppress(*_UNREADABLE):
        levels["processes"] = len(psutil.pids())
    return levels
