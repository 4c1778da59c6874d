import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eigenstream.formats.samples import joiner
from eigenstream.formats.samples.assembly import Assembly
from eigenstream.formats.samples.samples import Samples, Skipped
from eigenstream.formats.samples.settings import SampleSettings

START = 1_800_000_000.0


class Stream:
    """Steps as the worker takes them, through the saved state each time. Times count from START."""

    def __init__(self, source="json", **settings):
        self.source, self.settings = source, SampleSettings(**settings)
        self.state, self.now = b"", 0.0
        self.rows, self.times, self.skipped, self.leaves = [], [], Skipped(), 0

    def send(self, *samples, at=None, deliveries=()):
        entry = Samples(deliveries=list(deliveries))
        for series, time, value in samples:
            entry.add(series, START + time, value)
        self.now = max(self.now, *(time for _, time, _ in samples)) if at is None else at
        return self._step(entry.pack(self.source))

    def wait(self, seconds=1000, heard_since=0.0):
        self.now += seconds
        return self._step(heard_since=heard_since)

    def _step(self, data=None, heard_since=0.0):
        assembly = Assembly(self.state, self.settings)
        if data:
            assembly.add(data, START + self.now)
        for batch in assembly.take_batches(START + self.now, START + heard_since):
            self.times += (batch.timestamps - START).round(3).tolist()
            self.rows += [
                {n: v for n, v in zip(batch.features, row, strict=True) if v == v}
                for row in batch.values.tolist()
            ]
        self.leaves += assembly.take_leave()
        self.skipped.merge(assembly.skipped)
        self.state, self.waiting, self.due = assembly.state(), assembly.waiting, assembly.due
        return self


def scrape(time, names="ab"):
    return [(name, time, float(time)) for name in names]


def whole(time, names="ab"):
    return dict.fromkeys(names, float(time))


def started(source="json", names="ab", **settings):
    """Past its first row, which is at time 0. It is now 20."""
    return Stream(source, **settings).send(*scrape(0, names)).wait(20)


@given(st.randoms(use_true_random=False), st.integers(1, 4))
def test_any_sharding_with_repeats_gives_one_whole_row_per_scrape(random, shards):
    names, scrapes = "abcdefgh", range(21, 33)
    stream, repeats = started(names=names), 0
    queues = [[each for time in scrapes for each in scrape(time, names[n::shards])] for n in range(shards)]
    while queues := [queue for queue in queues if queue]:
        queue, size = random.choice(queues), random.randint(1, 12)
        for attempt in range(random.choice([1, 1, 2])):
            stream.send(*queue[:size], at=33)
            repeats += attempt * len(queue[:size])
        del queue[:size]
    assert stream.rows == [whole(time, names) for time in (0, *scrapes)]
    assert stream.skipped.counts == ({"repeated": repeats} if repeats else {})


def test_the_first_row_waits_for_series_it_cannot_know_of():
    stream = Stream().send(("a", 0, 0.0)).send(("a", 1, 1.0))
    assert (stream.rows, stream.due) == ([], START + 15)
    stream.send(("b", 0, 0.0), ("b", 1, 1.0), at=5).wait(15)
    assert (stream.rows, stream.due) == ([whole(0), whole(1)], None)


def test_a_sample_that_comes_after_its_row_is_late_and_its_series_is_waited_for_again():
    stream = (
        started(wait=5).send(*scrape(21, "a")).send(*scrape(26, "a")).send(*scrape(21, "b"), *scrape(27, "a"))
    )
    assert (stream.skipped.counts, stream.skipped.examples) == ({"late": 1}, {"late": "b"})
    assert stream.send(*scrape(27, "b")).rows[1:] == [whole(21, "a"), whole(26, "a"), whole(27)]


def test_a_sample_between_rows_that_were_made_is_late_and_no_repeat():
    assert started().send(*scrape(21), *scrape(23)).send(*scrape(22)).skipped.counts == {"late": 2}


def test_a_row_does_not_give_up_on_a_sender_that_could_not_be_heard():
    stream = started(wait=5).send(("a", 21, 21.0)).wait(100, heard_since=120)
    assert stream.send(("b", 21, 21.0)).rows[1:] == [whole(21)]


def test_a_series_that_vanishes_delays_rows_once():
    stream = started(wait=5)
    assert [len(stream.send(*scrape(time, "a")).rows) for time in range(21, 29)] == [1, 1, 1, 1, 1, 7, 8, 9]


def test_a_broken_link_costs_only_the_row_that_it_cut_though_shards_come_back_apart():
    stream, backlog = started().send(*scrape(21, "a")).wait(100), range(22, 120)
    stream.send(*(("a", time, float(time)) for time in backlog), at=130)
    stream.send(*(("b", time, float(time)) for time in (21, *backlog)), at=135).wait(15)
    assert (stream.rows[2:], stream.skipped.counts) == ([*map(whole, backlog)], {"late": 1})


def test_a_slow_series_is_waited_for_only_when_it_is_due():
    stream = Stream()
    for time in range(0, 300, 10):
        stream.send(*scrape(time, "a" if time % 60 else "ab"))
    assert stream.waiting == 0
    assert stream.send(*scrape(300, "a")).waiting == 1
    assert stream.send(*scrape(300, "b")).rows == [
        whole(time, "a" if time % 60 else "ab") for time in range(0, 301, 10)
    ]


@pytest.mark.parametrize(
    ("interval", "offsets"), [(10, (0, 1, 0)), (1, (0, 0.001, 0.002)), (60, (0, 21, 40)), (2, (0, 1))]
)
def test_series_whose_times_differ_within_a_round_share_a_row(interval, offsets):
    stream = Stream()
    samples = [
        (str(n), round_ * interval + offset, float(round_))
        for round_ in range(12)
        for n, offset in enumerate(offsets)
    ]
    for sample in sorted(samples, key=lambda each: each[1]):
        stream.send(sample)
    assert [len(row) for row in stream.wait().rows[-8:-1]] == [len(offsets)] * 7
    assert (sum(map(len, stream.rows)), stream.skipped.counts) == (len(samples), {})


def test_rows_find_the_rhythm_after_a_start_in_the_middle_of_a_round():
    stream = Stream()
    samples = [(name, time + n / 1000, float(time)) for time in range(30) for n, name in enumerate("abc")]
    for sample in samples[1:]:
        stream.send(sample)
    assert stream.rows[-25:] == [whole(time, "abc") for time in range(5, 30)]


def test_one_stall_within_a_round_does_not_split_its_row():
    stream = started()
    for time in (21, 22, 23):
        stream.send(("a", time, float(time)), ("b", time + (0.9 if time == 22 else 0.01), float(time)))
    assert stream.rows[1:] == [whole(21), whole(22), whole(23)]


def test_a_sample_from_the_future_does_not_make_the_others_late():
    stream = started().send(*scrape(9999), at=21).wait(60).send(*scrape(82))
    assert (stream.rows[1:], stream.skipped.counts) == ([whole(82)], {"future": 2})


def test_no_row_has_an_impossible_time_or_a_feature_called_timestamp():
    stream = Stream().send(("a", -1e20, 1.0), ("a", 0, 2.0), ("timestamp", 0, 3.0)).wait()
    assert (stream.rows, stream.skipped.counts) == ([{"a": 2}], {"malformed": 1, "excluded": 1})


def test_an_infinite_reading_is_missing():
    stream = started().send(("a", 21, math.inf), ("b", 21, 1.0))
    assert (stream.rows[1:], stream.skipped.counts) == ([{"b": 1}], {"infinite": 1})


def test_a_message_that_the_broker_repeats_counts_once():
    stream = started(names="a").send(("a", 21, 1.0), deliveries=[7]).wait(600)
    stream.send(("a", 700, 1.0), ("a", 701, 2.0), deliveries=[-7, -8]).send(("a", 702, 1.0), deliveries=[7])
    assert (stream.times, stream.skipped.counts) == ([0, 21, 701, 702], {"repeated": 1})


def test_a_series_with_a_stale_marker_is_missing_and_not_waited_for():
    stream = started("prometheus").send(("a", 21, 21.0), ("b", 21, None)).send(("a", 22, 22.0))
    assert stream.rows[1:] == [whole(21, "a"), whole(22, "a")]


def test_a_target_that_is_down_has_no_rows_and_comes_back_whole():
    stream = (
        started("prometheus")
        .send(("up", 21, 0.0), ("a", 21, None), ("b", 21, None))
        .send(("up", 22, 0.0))
        .wait()
    )
    stream.send(("up", 2000, 1.0), *scrape(2000, "a")).send(*scrape(2000, "b"))
    assert (stream.rows[1:], stream.leaves) == ([whole(2000)], 0)


def test_a_target_leaves_once_and_after_its_last_row():
    stream = started("prometheus").send(("up", 21, 1.0), ("up", 22, None), *scrape(21, "a"))
    assert stream.leaves == 0
    stream.send(*scrape(21, "b"))
    assert (stream.rows[1:], stream.leaves, stream.wait().leaves) == ([whole(21)], 1, 1)


def test_features_keep_their_names_when_a_targets_labels_change():
    def labelled(time, env):
        return [
            (f'a{{cpu="0",env="{env}"}}', time, 1.0),
            (f'b{{env="{env}"}}', time, 2.0),
            (f'up{{env="{env}"}}', time, 1.0),
        ]

    stream = Stream("prometheus").send(*labelled(0, "old")).wait(20).send(*labelled(21, "new"))
    stream.send(*((name, 22, None) for name, _, _ in labelled(0, "old"))).send(*labelled(23, "new")).wait()
    assert (stream.rows, stream.leaves) == ([{'a{cpu="0"}': 1, "b": 2}] * 3, 0)


@pytest.mark.parametrize(
    ("settings", "mark", "features"),
    [
        ({}, "app_info", ["go_goroutines", 'load{at="a:b"}']),
        ({}, "node_exporter_build_info", ['load{at="a:b"}']),
        ({"exclude": ["load"]}, "app_info", ["go_goroutines"]),
        (
            {"include": ["node_time_*", "go_*"], "exclude": ["go_goroutines"]},
            "app_info",
            ["node_time_seconds"],
        ),
    ],
)
def test_series_are_chosen_by_rules_and_defaults(settings, mark, features):
    stream = Stream("prometheus", **settings).send(
        *scrape(0, ["go_goroutines", 'load{at="a:b"}', "node_time_seconds"])
    )
    stream.send(*scrape(0, [mark])).wait()
    assert (list(stream.rows[0]), stream.skipped.counts) == (features, {"excluded": 4 - len(features)})


def test_series_past_the_limit_are_counted_and_ended_ones_make_room(monkeypatch):
    monkeypatch.setattr(joiner, "MAX_FEATURES", 2)
    stream = started(names="abc").send(("a", 21, 21.0), ("b", 21, None)).send(("a", 4000, 1.0)).wait(1)
    assert stream.send(*scrape(4001, "ac")).rows[-1] == whole(4001, "ac")
    assert stream.skipped.counts == {"too_many_series": 1}


def test_what_waits_is_bounded_and_nothing_is_dropped(monkeypatch):
    monkeypatch.setattr(joiner, "MAX_WAITING", 10)
    stream = started().send(*(("a", 21 + n / 100, 1.0) for n in range(50)))
    assert stream.waiting <= 10
    assert len(stream.wait().rows) == 51


def test_sparse_samples_give_no_huge_matrix():
    entry, assembly = Samples(), Assembly(b"", SampleSettings())
    for n in range(3000):
        entry.add("fast", START - n, 1.0)
        entry.add(f"once{n}", START - n, 1.0)
    assembly.add(entry.pack("json"), START)
    batches = assembly.take_batches(START + 100)
    assert sum(batch.values.size for batch in batches) < 200_000
    assert np.concatenate([batch.timestamps for batch in batches]).tolist() == sorted(set(entry.times))


@given(
    st.lists(
        st.lists(
            st.tuples(st.sampled_from("abc"), st.integers(0, 60), st.floats(0, 9)), min_size=1, max_size=8
        )
    )
)
def test_in_any_order_each_sample_is_used_or_counted_and_time_only_rises(requests):
    stream = Stream(wait=3)
    for request in requests:
        stream.send(*request).wait(1)
    stream.wait()
    assert sum(map(len, stream.rows)) + sum(stream.skipped.counts.values()) == sum(map(len, requests))
    assert stream.times == sorted(set(stream.times))
