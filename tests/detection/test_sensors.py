import numpy as np
import pytest

from eigenstream import Batch, Detector
from eigenstream.detection.results import Reason
from tests.support.readings import run, sensors, with_column


def test_missing_readings_are_estimated_and_page_nobody():
    batch, detector = sensors(1500), Detector(n_components=2)
    whole = batch.values.copy()
    batch.values[np.random.default_rng(0).random(whole.shape) < 0.15] = np.nan
    batch.values[1000:1300, 2] = np.nan
    assert not run(detector, batch).incidents
    snapshot, rows = detector.snapshot(), slice(1000, 1300)
    expected = snapshot.explain(batch[rows]).expected[:, snapshot.features.index("s2")]
    assert np.abs(expected - whole[rows, 2]).mean() < 0.12
    complete = Batch(batch.features, whole[rows])
    assert np.abs(snapshot.transform(batch[rows]) - snapshot.transform(complete)).mean() < 0.1


def test_features_come_and_go_without_a_reset_or_a_page():
    batch = with_column(sensors(2600), "new", 1e6 + 1e3 * np.random.default_rng(1).normal(size=2600))
    batch.values[:700, -1] = batch.values[900:, 0] = np.nan
    batch.values[2500:, -1] += 2e4
    detector = Detector()
    outcome = run(detector, batch)
    assert detector.features == batch.features[1:]
    assert (outcome.reason[96:] == Reason.SCORED).all()
    assert [(each.first_row // 100, each.causes[0].feature) for each in outcome.incidents] == [(25, "new")]


def test_a_stream_whose_features_are_all_renamed_goes_on():
    batch, detector = sensors(1000), Detector()
    run(detector, batch[:300])
    outcome = run(detector, Batch(tuple(name.upper() for name in batch.features), batch.values[300:]))
    assert outcome.reason[0] == Reason.WARMING_UP
    assert (outcome.reason[200:] == Reason.SCORED).all()
    assert not outcome.incidents


def test_devices_that_take_turns():
    batch = sensors(2000, 9)
    batch.values[1600:1800, 4] += 15
    batch.values[np.arange(2000)[:, None] % 3 != np.arange(9) // 3] = np.nan
    (incident,) = run(Detector(), batch).incidents
    assert (incident.first_row // 100, incident.causes[0].feature) == (16, "s4")
    assert incident.causes[0].observed > 60


def counted(rows=1500, name="bytes", period=60):
    growth = np.random.default_rng(1).normal(6000, 300, rows)
    growth[1300:1400] *= 3
    total = growth.cumsum()
    total[800:] -= total[799]  # a reboot
    return with_column(sensors(rows, period=period), name, total)


@pytest.mark.parametrize(("period", "rate"), [(60, 100), (None, 6000)])
def test_a_counter_becomes_a_rate_and_its_reset_is_no_anomaly(period, rate):
    (incident,) = run(Detector(), counted(period=period)).incidents
    assert (incident.first_row // 100, incident.causes[0].feature) == (13, "bytes")
    assert incident.causes[0].expected == pytest.approx(rate, rel=0.1)
    assert incident.causes[0].observed == pytest.approx(3 * rate, rel=0.2)


@pytest.mark.parametrize(
    ("chosen", "is_counter"),
    [
        ({"detect_counters": False}, False),
        ({"detect_counters": False, "feature_rules": {"bytes": {"counter": True}}}, True),
        ({"feature_rules": {"b*": {"counter": False}}}, False),
    ],
)
def test_counters_can_be_declared(chosen, is_counter):
    detector = Detector(**chosen)
    run(detector, counted()[:200])
    assert detector.snapshot().is_counter.tolist() == [False] * 8 + [is_counter]


def test_a_slow_counter_is_recognised_by_its_name_or_in_time():
    steps = (np.random.default_rng(1).random(1500) < 0.1).cumsum() + 1e4
    batch = with_column(with_column(sensors(1500), 'errors_total{disk="a"}', steps), "retries", steps)
    detector = Detector()
    run(detector, batch[:100])
    assert detector.snapshot().is_counter[-2:].tolist() == [True, False]
    assert not run(detector, batch[100:]).incidents
    assert detector.snapshot().is_counter[-2:].all()


def test_a_gauge_that_only_rose_at_first_is_no_counter():
    detector = Detector()
    assert not run(detector, with_column(sensors(1500), "heat", 50 + np.sin(np.arange(1500) / 60))).incidents
    assert "heat" in detector.features
    assert not detector.snapshot().is_counter.any()


def test_a_change_in_a_constant_gets_a_proportionate_score():
    def outcome(reading):
        return run(
            Detector(), with_column(sensors(1100), "limit", np.where(np.arange(1100) < 1000, 200, reading))
        )

    tiny, small, large = outcome(200.001), outcome(206), outcome(300)
    assert not tiny.incidents
    assert tiny.score[1000:].mean() < small.score[1000:].mean() < large.score[1000:].mean()
    assert large.blamed == ["limit"]


@pytest.mark.parametrize("row", [5, 70, 300])
def test_one_wild_reading_does_not_bend_the_model(row):
    batch, clean, hit = sensors(700), Detector(n_components=2), Detector(n_components=2)
    run(clean, batch)
    batch.values[row, 3] = 1e300
    assert [(each.first_row, each.last_row) for each in run(hit, batch).incidents] == [(row, row)] * (
        row > 96
    )
    np.testing.assert_allclose(hit.snapshot().scale, clean.snapshot().scale, rtol=0.05)
    assert hit.snapshot().drift_from(clean.snapshot().components, batch.features) < 2


def test_one_reading_pages_only_if_it_is_far_beyond_the_streams_own_spikes():
    batch = sensors(3000)
    batch.values[2800, 3] += 60
    assert run(Detector(), batch).blamed == ["s3"]
    batch.values[200:2700:100, 5] += 50
    assert not [each for each in run(Detector(), batch).incidents if each.first_row > 1000]


def test_a_stuck_sensor_is_noticed():
    readings = np.random.default_rng(1).normal(20, 1, 1500)
    readings[1000:1200] = 20
    (incident,) = run(Detector(), with_column(sensors(1500), "stuck", readings)).incidents
    assert (incident.causes[0].feature, incident.state) == ("stuck", "resolved")
    assert incident.first_row < 1050


def test_a_sensor_that_often_rests_is_not_stuck():
    readings = np.random.default_rng(1).normal(20, 1, 2000)
    readings[np.arange(2000) % 90 < 40] = 20
    assert not run(Detector(), with_column(sensors(2000), "pump", readings)).incidents


def rhythmic(rows=2000):
    batch = with_column(sensors(rows, period=300), "requests", np.arange(rows) * 3e4)
    batch.values[:, -1] += np.random.default_rng(1).normal(0, 300, rows)
    batch.values[:, 0] = 30 * np.sin(np.arange(rows) * 2 * np.pi / 288) + batch.values[:, 0] / 10
    return batch


def test_late_rows_are_scored_and_disturb_nothing():
    batch = rhythmic()
    order = np.r_[:1500, 1540:1640, 1500:1540, 1640:2000]
    skipped = np.r_[:1500, 1540:2000]
    late = run(Detector(), Batch(batch.features, batch.values[order], batch.timestamps[order]))
    without = run(Detector(), Batch(batch.features, batch.values[skipped], batch.timestamps[skipped]))
    assert (late.reason[96:] == Reason.SCORED).all()
    assert late.incidents == without.incidents == []


def test_a_row_dated_in_the_future_is_scored_and_disturbs_nothing():
    batch = rhythmic()
    batch.values[1700:, 3] += 8
    expected = run(Detector(), batch)
    batch.timestamps[[1200, 1750]] += 10 * 365 * 86_400 + 40_000
    found = run(Detector(), batch)
    assert (found.reason[96:] == Reason.SCORED).all()
    assert [(each.first_row, each.resolved_at) for each in found.incidents] == [
        (each.first_row, each.resolved_at) for each in expected.incidents
    ]


def test_a_clock_that_is_set_back_is_followed():
    batch = sensors(2200, period=600)
    batch.timestamps[500:] -= 1e9
    batch.values[1500:, 3] += 8
    assert [incident.resolution for incident in run(Detector(), batch).incidents] == ["accepted"]


def test_a_counter_that_stands_still_is_not_stuck():
    steps = np.random.default_rng(1).poisson(1.0, 1500)
    steps[1000:1200] = 0
    assert not run(Detector(), with_column(sensors(1500), "errors_total", steps.cumsum())).incidents


def test_a_stuck_sensor_is_noticed_beside_spiky_ones():
    random, batch = np.random.default_rng(1), sensors(3000, 60)
    batch.values[:, 10:] += (
        (random.random((3000, 50)) < 0.002).cumsum(axis=0) % 2 * random.lognormal(0, 1, 50)
    )
    batch.values[2800:, 3] = 50
    assert run(Detector(), batch).blamed[-1] == "s3"


def test_a_kernel_that_drops_its_caches_pages_nobody_unless_a_rule_says_so():
    name, level = "node_memory_Active_file_bytes", np.random.default_rng(1).normal(4e8, 1e6, 700)
    level[600:] -= 3e8
    batch = with_column(sensors(700), name, level)
    assert not run(Detector(), batch).incidents
    assert run(Detector(feature_rules={"node_memory_*": {}}), batch).blamed == [name]
