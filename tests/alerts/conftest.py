"""A real Redis and a real notifier, with the tests in the worker's place."""

import asyncio
import time
from contextlib import ExitStack, contextmanager

import pytest
from anyio.from_thread import start_blocking_portal
from msgspec.structs import replace

from eigenstream.detection.results import Cause
from eigenstream_store import keys
from eigenstream_store.changes import Changes
from eigenstream_store.incidents import new_incident_id
from eigenstream_store.leases import Leases
from eigenstream_store.outbox import Outbox
from eigenstream_store.records import IncidentRecord
from eigenstream_store.settings import StreamSettings
from eigenstream_store.store import Store
from eigenstream_workers.alerts import desk, line
from eigenstream_workers.alerts.configuration import make_target
from eigenstream_workers.alerts.notifier import Notifier
from tests.support.alerts import Alertmanager, Receiver
from tests.support.service import wait_for
from tests.support.store import embedded_server

CAUSES = (Cause("temperature", 0.7, 81.5, 64.25), Cause("flow", 0.3, 3.1, 4.0))


class Plant:
    """Commits incidents as a worker would."""

    def __init__(self, url, portal, store):
        self.url, self.store, self.call = url, store, portal.call
        self._portal = portal
        self._leases = Leases(store.connection, "worker", "test")
        self.call(self._leases.renew)

    def open(self, stream, age_s=0, **fields):
        now = time.time()
        known = {
            "generation": "",
            "number": 0,
            "kind": "anomaly",
            "state": "open",
            "first_row": 5,
            "last_row": 9,
        }
        times = {"opened_at": now, "started_at": now - age_s - 10, "last_anomalous_at": now - age_s}
        fields = known | times | {"causes": CAUSES, "peak_score": 3.21} | fields
        return self.commit(IncidentRecord(id=new_incident_id(stream), stream=stream, **fields), "opened")

    def resolve(self, incident):
        ending = {
            "state": "resolved",
            "resolution": "recovered",
            "resolved_at": incident.last_anomalous_at + 1,
        }
        return self.commit(replace(incident, **ending), "resolved")

    def commit(self, incident, event, times=1):
        async def write():
            await self.store.streams.save_settings(incident.stream, None, {}, StreamSettings())
            record = await self.store.streams.get(incident.stream)
            changes = Changes(record.name, record.generation, record.last_commit)
            for _ in range(times):
                changes.put_incident(incident, event)
            lease = self._leases.held[keys.partition_of(record.name)]
            await self.store.turns.read(lease, 1, 1)  # a commit counts only after a read
            await self.store.turns.commit(lease, [changes], 2**20, 10_000)

        self.call(write)
        return incident

    def counted(self, target, outcome):
        return self.call(self.store.counters.read).get(("alerts", target, outcome))

    def backlog(self):
        return dict(self.call(Outbox(self.store.connection).backlog))

    def wait_for_enrolment(self):
        wait_for(lambda: all(self.call(self.store.connection.ask_all, "EXISTS", "cursors")))

    @contextmanager
    def notifying(self, **tables):
        """A notifier in this process, which is quicker to start than one of its own."""
        targets = {name: make_target(name, table) for name, table in tables.items()}
        stop = asyncio.Event()
        notifier = Notifier(self.store, "test", targets, "https://eigenstream.example.com/")
        running = self._portal.start_task_soon(notifier.run, stop)
        try:
            self.wait_for_enrolment()
            yield
        finally:
            self.call(stop.set)
            running.result(30)


@pytest.fixture(scope="session")
def alerts_redis(tmp_path_factory):
    with embedded_server(tmp_path_factory.mktemp("redis")) as url:
        yield url


@pytest.fixture
def plant(alerts_redis, monkeypatch, caplog):
    monkeypatch.setattr(desk, "REVIEW_EVERY_S", 0.5)
    monkeypatch.setattr(line, "FIRST_RETRY_S", 0.02)
    monkeypatch.setattr(line, "LAST_RETRY_S", 0.2)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Store(alerts_redis)) as store:
        portal.call(store.connection.command, 0, "FLUSHALL")
        yield Plant(alerts_redis, portal, store)
    assert not any(record.exc_info for record in caplog.get_records("call"))


@pytest.fixture
def receiver():
    """Makes receivers, and stops them after the test."""
    with ExitStack() as stack:
        yield lambda *answer: stack.enter_context(Receiver(*answer))


@pytest.fixture
def pager(receiver):
    return receiver()


@pytest.fixture
def alertmanager(tmp_path, pager):
    with Alertmanager(tmp_path, pager.url) as running:
        yield running
