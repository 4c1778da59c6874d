import json
import time
from contextlib import contextmanager
from itertools import islice

import numpy as np

from tests.support.pump import FEATURES, column, healthy, with_fault
from tests.support.service import path_of, wait_for


@contextmanager
def listening(api, **options):
    """Yields the first id, and an iterator over the events that follow."""

    def messages(lines):
        fields = {}
        for line in lines:
            if line and not line.startswith(":"):
                fields.update([line.split(": ", 1)])
            elif fields:
                yield fields
                fields = {}

    with api.stream("GET", "/v1/events", **options) as response:
        events = messages(response.iter_lines())
        yield next(events)["id"], events


def verdict(api, incident, word):
    return (
        api.post(f"/v1/incidents/{incident['id']}/verdict", json={"verdict": word}).raise_for_status().json()
    )


def test_a_fault_is_one_explained_incident(api, stream):
    times = 1_700_000_000.0 + np.arange(1500)
    api.put(path_of(stream), json={"labels": {"test": stream}})
    api.feed(stream, with_fault(1500, 800, 860), FEATURES, times, batch=50)

    (incident,) = api.json("/v1/incidents", label=f"test={stream}")["incidents"]
    assert (incident["kind"], incident["state"], incident["resolution"]) == (
        "anomaly",
        "resolved",
        "recovered",
    )
    assert 795 <= incident["first_row"] < 820
    assert incident["started_at"] == times[incident["first_row"]]
    assert incident["causes"][0]["feature"] == "temperature"
    assert api.json(f"/v1/incidents/{incident['id']}") == incident

    evidence = api.json(f"/v1/incidents/{incident['id']}/evidence")
    at = evidence["row"].index(830)
    assert evidence["features"][0] == "temperature"
    assert evidence["observed"][at][0] - evidence["expected"][at][0] > 4
    assert evidence["score"] == api.scores(stream)["score"][evidence["row"][0] : evidence["row"][-1] + 1]


def test_incidents_are_paged_newest_first(api, stream):
    for number in range(5):
        api.put(f"{path_of(stream)}-{number}", json={"labels": {"test": stream}})
        api.feed(f"{stream}-{number}", with_fault(600, 570, 600))

    pages = [api.json("/v1/incidents", label=f"test={stream}", state="open", limit=2)]
    while pages[-1]["next"]:
        pages.append(api.json("/v1/incidents", label=f"test={stream}", limit=2, cursor=pages[-1]["next"]))

    assert [each["stream"][-1] for page in pages for each in page["incidents"]] == list("43210")


def test_the_verdict_normal_ends_the_paging(api, stream):
    values = with_fault(2500, 1000, 2500)
    api.feed(stream, values[:1200])
    (incident,) = api.incidents(stream)

    assert verdict(api, incident, "fault")["state"] == "open"
    judged = verdict(api, incident, "normal")

    assert (judged["state"], judged["resolution"], judged["verdict"]) == ("resolved", "verdict", "normal")
    assert api.feed(stream, values[1200:])["state"] == "normal"
    assert len(api.incidents(stream)) == 1


def test_a_late_verdict_is_noted(api, stream):
    api.feed(stream, with_fault(1200, 600, 640))
    (incident,) = api.incidents(stream)

    verdict(api, incident, "fault")
    assert api.incidents(stream) == [incident | {"verdict": "fault"}]


def test_silence_opens_once_and_ends_with_the_next_row(api, stream):
    api.put(path_of(stream), json={"silence_after": 1})
    api.feed(stream, healthy(3))

    (incident,) = wait_for(lambda: api.incidents(stream))
    assert (incident["kind"], incident["last_row"], api.json(path_of(stream))["state"]) == (
        "silence",
        2,
        "silent",
    )

    assert api.feed(stream, healthy(1))["rows_scored"] == 4
    assert api.incidents(stream)[0]["resolution"] == "recovered"
    second = wait_for(lambda: api.incidents(stream, state="open"))[0]
    assert verdict(api, second, "normal")["resolution"] == "verdict"
    assert api.json(path_of(stream))["state"] == "warming_up"


def test_maintenance_covers_rows_without_timestamps(api, stream):
    values = with_fault(800, 700, 800)
    api.feed(stream, values[:700])
    api.put(path_of(stream), json={"maintenance": [{"start": time.time() - 1, "end": time.time() + 3600}]})
    api.feed(stream, values[700:])

    assert api.incidents(stream) == []
    assert np.isnan(column(api.scores(stream)["score"][700:])).all()


def test_events_arrive_live_and_can_be_resumed(api, stream):
    with listening(api, params={"stream": stream}) as (start, events):
        api.feed(stream, with_fault(1200, 600, 640))
        opened, resolved = islice(events, 2)
    api.feed(stream, with_fault(100, 50, 100, "flow"))
    api.delete(path_of(stream))
    with listening(api, params={"stream": stream}, headers={"Last-Event-ID": opened["id"]}) as (_, events):
        rest = list(islice(events, 3))
    with listening(api, params={"stream": stream, "cursor": start}) as (_, events):
        assert next(events)["data"] == opened["data"]

    assert [(each["event"], json.loads(each["data"])["resolution"]) for each in [opened, *rest]] == [
        ("opened", None),
        ("resolved", "recovered"),
        ("opened", None),
        ("resolved", "deleted"),
    ]
    assert rest[0]["data"] == resolved["data"]
