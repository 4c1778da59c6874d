import itertools
import threading
import time

import pytest
from msgspec.structs import replace
from standardwebhooks import Webhook

from eigenstream_store import keys
from eigenstream_store.records import Pace
from eigenstream_workers.alerts.line import retry_pause
from eigenstream_workers.alerts.timeliness import clock_lag
from tests.support.alerts import SECRET, NotifierProcess
from tests.support.service import wait_for

HOUR = 3600


def webhook(receiver, **more):
    return {"type": "webhook", "url": receiver.url, "secret": SECRET, **more}


def story(receiver):
    return [
        (each.json["data"]["stream"], each.json["type"][len("incident.") :]) for each in receiver.accepted
    ]


def test_a_failing_target_gets_everything_in_order_once_it_works(plant, receiver):
    statuses = itertools.chain([503, 429, 401, 404, 500], itertools.repeat(204))
    hook = receiver(lambda _: next(statuses))
    with plant.notifying(hook=webhook(hook)):
        for _ in range(3):
            plant.resolve(plant.open("pump"))
        hook.wait(6)
        wait_for(lambda: plant.backlog() == {"hook": 0})
    assert story(hook) == [("pump", "opened"), ("pump", "resolved")] * 3
    assert len({each.headers["webhook-id"] for each in hook.attempts[:6]}) == 1
    assert len({each.headers["webhook-id"] for each in hook.accepted}) == 6
    assert (plant.counted("hook", "delivered"), plant.counted("hook", "failed")) == (6, 5)


def test_a_hanging_target_delays_no_other(plant, receiver):
    release = threading.Event()
    stuck, healthy = receiver(lambda _: release.wait() and 200), receiver()
    with plant.notifying(stuck=webhook(stuck), healthy=webhook(healthy)):
        for number in range(20):
            plant.open(f"pump-{number}")
        healthy.wait(20)
        assert not stuck.accepted
        wait_for(lambda: plant.backlog() == {"stuck": 20, "healthy": 0})
        release.set()
        stuck.wait(20)
    assert sorted(story(stuck)) == sorted(story(healthy))


def test_a_backlog_of_many_streams_comes_in_the_order_of_events(plant, receiver):
    hook, names = receiver(), [f"pump-{number}" for number in range(40)]
    with plant.notifying(hook=webhook(hook)):
        pass
    for name in names:
        plant.open(name)
    with plant.notifying(hook=webhook(hook)):
        hook.wait(40)
    assert story(hook) == [(name, "opened") for name in names]


def test_a_message_that_is_always_refused_gives_way(plant, receiver):
    hook = receiver(lambda received: 422 if received.json["data"]["stream"] == "odd" else 200)
    with plant.notifying(hook=webhook(hook, give_up_after_s=0.2)):
        plant.open("odd")
        wait_for(lambda: hook.attempts)
        plant.open("pump")
        hook.wait(1)
    assert story(hook) == [("pump", "opened")]
    assert plant.counted("hook", "refused") == 1


def test_redirects_are_not_followed_and_the_log_has_no_secret(plant, receiver, caplog):
    caplog.set_level("INFO")
    elsewhere = receiver()
    hook = receiver(lambda _: (307, {"Location": elsewhere.url}))
    url = hook.url.replace("//", "//user:hush@") + "/hush?key=hush"
    with plant.notifying(chat={"type": "slack", "url": url, "headers": {"X-Key": "hush"}}):
        plant.open("pump")
        wait_for(lambda: len(hook.attempts) > 2)
    assert not elsewhere.attempts
    assert hook.attempts[0].headers["x-key"] == "hush"
    assert caplog.text.count("307 Temporary Redirect") == 1
    assert "hush" not in caplog.text


def test_old_data_pages_nobody_and_a_buffered_fault_is_late(plant, receiver):
    hook = receiver()
    with plant.notifying(hook=webhook(hook)):
        for age_s in (400 * 24 * HOUR, 25 * HOUR, 23 * HOUR, 20):
            plant.resolve(plant.open("pump", age_s))
        messages = hook.wait(4)
    assert [each["data"]["late"] for each in messages] == [True, True, False, False]
    assert messages[0]["data"]["summary"] == "Late: pump is behaving unusually, mostly in temperature"
    assert plant.counted("hook", "history") == 2


def test_an_old_incident_pages_once_it_reaches_the_present(plant, receiver):
    hook = receiver()
    with plant.notifying(hook=webhook(hook)):
        incident = plant.open("pump", 50 * HOUR)
        wait_for(lambda: plant.counted("hook", "history"))
        plant.commit(replace(incident, last_anomalous_at=time.time()), None)
        assert hook.wait(1)[0]["data"]["id"] == incident.id


@pytest.mark.parametrize(
    ("since", "since_timestamp", "age_s", "lag_s"),
    [
        (1e9 - 600, 30, 1e9 - 625, 1e9 - 630),  # booted in 1970 ten minutes ago
        (1e9 - 600, 1e9 - 600 - 3 * HOUR, 3 * HOUR + 2, 3 * HOUR),  # local time, taken for UTC
        (1e9, 5e8, 5e8 + 100, 0),  # an upload
        (1e9 - 600, 5e8, 5e8 + 100, 0),  # the first batch of an upload to a live stream
        (1e9 - 9 * HOUR, 1e9 - 9 * HOUR, 2 * HOUR, 0),  # a good clock, and rows that were buffered
    ],
)
def test_a_wrong_clock_is_told_from_old_data(since, since_timestamp, age_s, lag_s):
    assert (
        clock_lag(Pace(last_at=1e9, live_since=since, live_since_timestamp=since_timestamp), age_s) == lag_s
    )


def test_a_new_target_hears_only_of_what_is_still_open(plant, receiver):
    hook, earlier = receiver(), time.time() - HOUR
    plant.resolve(plant.open("over", opened_at=earlier))
    plant.open("ongoing", opened_at=earlier)
    with plant.notifying(hook=webhook(hook)):
        hook.wait(1)
        plant.call(plant.store.streams.delete, "ongoing")
        assert hook.wait(2)[1]["data"]["summary"] == "Resolved: ongoing was deleted"
    assert story(hook) == [("ongoing", "opened"), ("ongoing", "resolved")]
    with plant.notifying(other=webhook(receiver())):
        wait_for(lambda: plant.backlog() == {"other": 0})


def test_after_an_overflow_the_target_is_brought_up_to_date(plant, receiver):
    hook = receiver()
    with plant.notifying(hook=webhook(hook)):
        first = plant.open("pump")
        wait_for(lambda: hook.accepted and plant.backlog() == {"hook": 0})
    plant.resolve(first)
    second = plant.commit(plant.open("pump"), "updated", times=20_000)
    with plant.notifying(hook=webhook(hook)):
        messages = hook.wait(3)
    assert [(each["data"]["id"], each["data"]["state"]) for each in messages[1:]] == [
        (first.id, "resolved"),
        (second.id, "open"),
    ]
    assert plant.counted("hook", "lost") == 2
    partition = keys.partition_of("pump")
    kept = plant.call(
        plant.store.connection.command, partition, "XLEN", keys.of_partition("events", partition)
    )
    assert kept == 1000


def test_pauses_grow_and_respect_retry_after():
    assert retry_pause(0, 0) <= 0.5 < retry_pause(3, 0) < retry_pause(10**6, 0) <= 30
    assert (retry_pause(0, 7), retry_pause(0, 10**9)) == (7, 600)


def test_killing_notifiers_in_mid_run_loses_nothing(plant, receiver, tmp_path):
    def answer(_):
        if len(hook.attempts) in (7, 30, 31):  # dies before it learns that the message arrived
            victims.append(first.process.pid)
            first.kill()
        return 200

    hook, victims = receiver(answer), []
    arguments = (tmp_path, plant.url, "--webhook-url", hook.url, "--webhook-secret", SECRET)
    with NotifierProcess(*arguments) as first:
        plant.wait_for_enrolment()
        incidents = [plant.resolve(plant.open(f"pump-{number % 10}")) for number in range(30)]
        for deaths in (1, 2):
            wait_for(lambda deaths=deaths: len(victims) == deaths and first.process.poll() is not None)
            first.__enter__()
        wait_for(lambda: len(victims) == 3)
        with NotifierProcess(*arguments, name="stand-in"):
            wait_for(lambda: plant.backlog() == {"webhook": 0})
    messages = [Webhook(SECRET).verify(each.body, each.headers) for each in hook.accepted]
    assert len(messages) == 60 + 3
    for stream in {each.stream for each in incidents}:
        told = [(each["data"]["id"], each["type"]) for each in messages if each["data"]["stream"] == stream]
        assert [key for key, _ in itertools.groupby(told)] == [
            (each.id, f"incident.{what}")
            for each in incidents
            if each.stream == stream
            for what in ("opened", "resolved")
        ]
