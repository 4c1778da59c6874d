import pytest

from eigenstream_store.records import Pace
from eigenstream_store.settings import StreamSettings
from eigenstream_workers.silence import note_arrival, note_departure, silent_at

START = 1_800_000_000.0


def arrive(pace, times, timestamps=None, rows=1):
    for number, time in enumerate(times):
        note_arrival(pace, START + time, None if timestamps is None else timestamps[number], rows)
    return pace


def patience(pace, listening_since=0.0, **settings):
    time = silent_at(pace, StreamSettings(**settings), listening_since)
    return None if time is None else pytest.approx(time - pace.last_at, rel=0.05)


@pytest.mark.parametrize(("gap", "expected"), [(0.1, 30), (1, 30), (60, 300), (86_400, 432_000)])
@pytest.mark.parametrize("clock", [None, 0.0, START], ids=["no timestamps", "clock from 1970", "right clock"])
def test_a_stream_is_judged_by_its_own_pace(gap, expected, clock):
    times = [number * gap for number in range(200)]
    assert (
        patience(arrive(Pace(), times, None if clock is None else [clock + time for time in times]))
        == expected
    )


def test_a_sender_that_flushes_in_bursts_is_judged_by_the_pauses():
    times = [hour * 3600 + batch * 0.1 for hour in range(6) for batch in range(6)]
    timestamps = [START + (number - 6) * 600 for number in range(36)]
    assert patience(arrive(Pace(), times, timestamps, rows=600)) == 5 * 3600


@pytest.mark.parametrize("timed", [True, False])
def test_an_upload_never_falls_silent(timed):
    times = [number * 0.2 for number in range(1000)]
    timestamps = [1e9 + number * 5000 for number in range(1000)] if timed else None
    assert patience(arrive(Pace(), times, timestamps, rows=5000)) is None


def test_a_few_trial_requests_are_no_pace():
    assert patience(arrive(Pace(), [0, 20, 25])) is None


def test_a_backfill_and_then_live_rows():
    pace = arrive(Pace(), [0, 0.1, 0.2], [START - 7200, START - 3600, START], rows=3600)
    assert patience(arrive(pace, range(1, 30), [START + time for time in range(1, 30)])) == 30


def test_one_outage_does_not_make_it_deaf():
    pace = arrive(Pace(), [*range(0, 600, 10), *range(90_000, 90_100, 10)])
    assert patience(pace) == 150


def test_a_sender_that_has_slowed_down_for_good_stops_paging():
    pace = arrive(Pace(), [*range(100), *range(700, 5000, 600)])
    assert silent_at(pace, StreamSettings(), 0) > pace.last_at + 600


def test_the_services_own_outage_is_not_counted():
    pace = arrive(Pace(), range(100))
    assert patience(pace, listening_since=pace.last_at + 1000) == 1030


def test_settings():
    pace = arrive(Pace(), range(100))
    window = {"start": pace.last_at + 10, "end": pace.last_at + 5000}

    assert patience(pace, silence_after=7) == 7
    assert patience(pace, maintenance=[window]) == 5030
    assert patience(pace, silence_after=None) is patience(pace, expire_after=600) is None
    note_departure(pace)
    assert patience(pace, silence_after=7) is None
