"""What `eigenstream demo` shows: this machine, and simulated devices that develop faults in turn."""

import logging
import math
import threading
import time

import numpy as np

from eigenstream.batch import Floats
from eigenstream_cli.devices import DEVICES, Device
from eigenstream_cli.machine import machine_name, sample_machine
from eigenstream_client import Client, ClientError, NotFoundError, UnavailableError

log = logging.getLogger(__name__)

HISTORY_S = 3600
FIRST_FAULT_S, FAULT_EVERY_S, FAULT_LASTS_S, FAULT_GROWS_S = 10, 180, 60, 8
LABELS = {"simulated": "true"}


def feed_demo(url: str, stop: threading.Event, token: str | None = None) -> None:
    """Push a row a second for each stream until `stop` is set. It waits out any absence of the service."""
    logging.getLogger("httpx").setLevel(logging.WARNING)
    started = time.time()
    with Client(url, token, timeout=10, retry_for=0) as client:
        feeds = [Feed(client, device, started) for device in DEVICES]
        complaint = None
        for readings in sample_machine(1, stop):
            try:
                for feed in feeds:
                    feed.catch_up(time.time())
                client.push(machine_name(), readings, timestamps=time.time())
            except UnavailableError:
                pass
            except ClientError as error:
                if complaint != (complaint := str(error)):
                    log.warning("The demo's rows were refused: %s", error)


def severity(device: Device, since_start: Floats) -> Floats:
    """How bad the device's fault is, from 0 to 1."""
    turn, age = np.divmod(since_start - FIRST_FAULT_S, FAULT_EVERY_S)
    is_faulty = (turn >= 0) & (turn % len(DEVICES) == DEVICES.index(device)) & (age < FAULT_LASTS_S)
    return np.asarray(is_faulty * np.minimum(age / FAULT_GROWS_S, 1))


class Feed:
    """Keeps one device's stream up to date, going on from whatever the stream already has."""

    def __init__(self, client: Client, device: Device, started: float) -> None:
        self._client, self._device, self._started = client, device, started
        self._latest: float | None = None  # the time of the stream's last row, if known

    def catch_up(self, now: float) -> None:
        # Until the push is confirmed the last row is in doubt, and after a failure the service is asked.
        latest, self._latest = self._ask_latest() if self._latest is None else self._latest, None
        seconds = np.arange(math.floor(max(latest, now - HISTORY_S)) + 1, now, dtype=np.float64)
        if not len(seconds):
            self._latest = latest
            return
        readings = self._device.readings(seconds, severity(self._device, seconds - self._started))
        rows = np.column_stack(list(readings.values()))
        receipt = self._client.push(self._device.stream, rows, features=list(readings), timestamps=seconds)
        was_deleted = receipt.first_row == 0 and latest > -math.inf
        self._latest = None if was_deleted else seconds[-1]

    def _ask_latest(self) -> float:
        stream = self._device.stream
        try:
            labels, times = (
                self._client.stream(stream).labels,
                self._client.rows(stream, from_row=-1).timestamp,
            )
        except NotFoundError:
            labels, times = {}, []
        if not LABELS.items() <= labels.items():
            self._client.configure(stream, labels=labels | LABELS)
        return times[-1] if times else -math.inf
