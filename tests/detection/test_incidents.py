import numpy as np
import pytest

from benchmarks import healthy
from eigenstream import Batch, Detector, InputError
from tests.support.readings import START, run, sensors, with_column
from tests.support.shapes import waves

DAY = 1440


def shifted(rows, start=1000, stop=None, by=8.0, **options):
    batch = sensors(rows, **options)
    batch.values[start:stop, 3] += by
    return batch


def test_a_fault_opens_and_resolves_one_explained_incident():
    batch = shifted(1500, stop=1100)
    (incident,) = run(Detector(), batch).incidents
    assert (incident.state, incident.resolution) == ("resolved", "recovered")
    assert 1000 <= incident.first_row <= 1005
    assert 1099 <= incident.last_row <= 1130
    assert incident.started_at == batch.timestamps[incident.first_row]
    cause = incident.causes[0]
    assert cause.feature == "s3"
    assert cause.share > 0.75  # its neighbours only look wrong beside it
    assert cause.observed in batch.values[1000:1100, 3]
    assert cause.observed - cause.expected == pytest.approx(8, abs=1)


def test_a_score_that_hovers_at_the_threshold_is_one_incident():
    batch = sensors(2000)
    batch.values[1000:1600, 3] += 8 * (np.arange(600) % 100 < 25)
    outcome = run(Detector(), batch)
    assert (np.diff((outcome.score >= 1).astype(int)) == 1).sum() >= 5
    assert [incident.state for incident in outcome.incidents] == ["resolved"]


def test_the_same_fault_pages_again_later():
    batch = shifted(2200, stop=1100)
    batch.values[1800:1900, 3] += 8
    assert run(Detector(), batch).blamed == ["s3", "s3"]


def test_a_second_fault_is_reported_while_the_first_is_open():
    batch = shifted(1800)
    batch.values[1300:1400, 6] -= 8
    outcome = run(Detector(), batch)
    assert outcome.blamed == ["s3", "s6"]
    assert [incident.state for incident in outcome.incidents] == ["open", "resolved"]
    assert 1300 <= outcome.incidents[1].first_row <= 1332


def test_the_first_fault_can_end_before_the_second():
    batch = shifted(1900, stop=1500)
    batch.values[1300:, 6] -= 8
    outcome = run(Detector(), batch)
    assert [incident.state for incident in outcome.incidents] == ["resolved", "open"]


def test_sensitivity_moves_the_threshold():
    batch = shifted(1200, stop=1050, by=0.8)
    assert not run(Detector(sensitivity=0.5), batch).incidents
    assert run(Detector(sensitivity=2), batch).blamed[-1] == "s3"


@pytest.mark.parametrize("period", [60, None])
def test_a_lasting_shift_is_one_incident_until_it_is_accepted(period):
    batch, detector = shifted(1000 + DAY + 900, period=period), Detector()
    (incident,) = run(detector, batch[: 1000 + DAY - 5]).incidents
    assert incident.state == "open"
    assert incident.last_row > 1000 + DAY - 20
    (incident,) = run(detector, batch[1000 + DAY - 5 : 1000 + DAY + 32]).incidents
    assert incident.resolution == "accepted"
    assert not run(detector, batch[1000 + DAY + 32 :]).incidents
    assert detector.snapshot().mean[3] == pytest.approx(58, abs=0.3)


def test_acceptance_goes_by_the_streams_time_and_can_be_turned_off():
    batch = shifted(1500, period=600)
    (incident,) = run(Detector(), batch).incidents
    assert 0 <= incident.resolved_at - incident.started_at - 86_400 <= 17 * 600
    (incident,) = run(Detector(accept_after=None), batch).incidents
    assert incident.state == "open"


@pytest.mark.parametrize("change", ["shift", "all shift", "noise", "stuck"])
def test_the_verdict_normal_learns_the_new_state_at_once(change):
    batch, detector = sensors(2000), Detector()
    values = batch.values[1000:]
    values[:, 3] = {"noise": values[:, 3] + np.random.default_rng(1).normal(0, 3, 1000), "stuck": 50.0}.get(
        change, values[:, 3] + 8
    )
    values += 20 * (change == "all shift")
    (incident,) = run(detector, batch[:1100]).incidents
    (incident,) = detector.give_verdict(incident.number, "normal")
    assert (incident.state, incident.resolution, incident.verdict) == ("resolved", "verdict", "normal")
    assert detector.state == "normal"
    assert not run(detector, batch[1100:]).incidents


def test_after_the_verdict_normal_both_states_are_normal_and_a_third_is_not():
    batch, detector = shifted(2400, stop=1500, by=30), Detector()
    batch.values[1800:, 3] += 30
    batch.values[2200:, 3] += 8
    run(detector, batch[:1100])
    detector.give_verdict(0, "normal")
    (incident,) = run(detector, batch[1100:]).incidents
    assert incident.first_row >= 2200


def test_the_verdict_fault_keeps_it_open_and_out_of_the_model():
    batch, detector = shifted(2400, stop=2100, period=600), Detector()
    run(detector, batch[:1050])
    assert detector.give_verdict(0, "fault")[0].verdict == "fault"
    (incident,) = run(detector, batch[1050:2100]).incidents  # a week
    assert (incident.state, incident.last_row) == ("open", 2099)
    assert detector.snapshot().mean[3] == pytest.approx(50, abs=0.2)
    (incident,) = run(detector, batch[2100:]).incidents
    assert (incident.resolution, incident.verdict) == ("recovered", "fault")


def test_a_verdict_on_no_open_incident_changes_nothing():
    detector = Detector()
    run(detector, shifted(1400, stop=1050))
    before = detector.checkpoint()
    assert detector.give_verdict(0, "normal") == detector.give_verdict(7, "fault") == ()
    assert detector.checkpoint() == before
    with pytest.raises(InputError, match="verdict"):
        detector.give_verdict(0, "fine")


def test_slow_drift_is_followed():
    batch = sensors(6000)
    batch.values[1000:, 3] += np.linspace(0, 5, 5000)
    assert not run(Detector(), batch).incidents


def test_a_broken_sensor_within_its_range_is_ranked_first():
    batch = sensors(1200)
    batch.values[1000:, 5] = batch.values[:200, 5]
    assert run(Detector(), batch).blamed == ["s5"]


def test_the_autoencoder_finds_a_fault_off_a_curve():
    random, rows = np.random.default_rng(0), 6200
    load = random.uniform(-1.5, 1.5, rows)
    values = np.column_stack([load, 2 * load, load**2, -load]) + random.normal(0, 0.02, (rows, 4))
    values[6000:, 2] = 2.25 - values[6000:, 2]  # still within its range, and as uncorrelated
    batch = Batch(("speed", "flow", "power", "slack"), values)
    assert not run(Detector(use_autoencoder=False), batch).incidents
    (incident,) = run(Detector(), batch).incidents
    cause, row = incident.causes[0], values[:, 2].tolist().index(incident.causes[0].observed)
    assert (cause.feature, cause.expected) == ("power", pytest.approx(load[row] ** 2, abs=0.4))


@pytest.mark.parametrize(
    ("rule", "by", "pages"),
    [
        ({"ignore": True}, 30, False),
        ({"direction": "up"}, -30, False),
        ({"direction": "up"}, 8, True),
        ({"direction": "down"}, 8, False),
        ({"min_deviation": 12}, 8, False),
        ({"min_deviation": 12}, 16, True),
    ],
)
def test_rules_for_a_feature(rule, by, pages):
    outcome = run(Detector(feature_rules={"*3": rule}), shifted(1400, stop=1100, by=by))
    assert outcome.blamed == ["s3"] * pages


def test_ignoring_a_feature_later_lets_its_incident_end():
    batch, detector = shifted(1400), Detector()
    run(detector, batch[:1050])
    detector.configure(detector.settings.model_validate({"feature_rules": {"s3": {"ignore": True}}}))
    assert "s3" not in detector.features
    assert [incident.state for incident in run(detector, batch[1050:]).incidents] == ["resolved"]


def test_a_daily_burst_stops_paging_but_not_at_another_time():
    batch = sensors(288 * 8, period=300)
    hours = (batch.timestamps - START) / 3600
    batch.values[(hours % 24 >= 14) & (hours % 24 < 14.8), 2:5] += 12
    batch.values[(hours >= 7 * 24 + 3) & (hours < 7 * 24 + 3.8), 2:5] += 12
    starts = [(incident.started_at - START) // 3600 for incident in run(Detector(), batch).incidents]
    assert starts[0] == 14
    assert [start for start in starts if start > 4 * 24] == [7 * 24 + 3]


def test_a_daily_burst_does_not_excuse_other_features():
    batch = sensors(288 * 7, period=300)
    hours = (batch.timestamps - START) / 3600
    batch.values[(hours % 24 >= 14) & (hours % 24 < 14.8), 2] += 12
    batch = with_column(batch, "disk", np.random.default_rng(1).normal(size=len(batch)))
    batch.values[(hours >= 6 * 24 + 14) & (hours < 6 * 24 + 14.8), -1] += 20
    late = [each for each in run(Detector(), batch).incidents if each.started_at > START + 4 * 86_400]
    assert [each.causes[0].feature for each in late] == ["disk"]


def test_a_changed_waveform_pages_with_the_convolutional_autoencoder():
    batch = Batch(("a", "b"), np.concatenate([waves(5000), waves(300, period=20, seed=1)]))
    assert not run(Detector(), batch).incidents
    (incident,) = run(Detector(models={"conv_autoencoder": {}}), batch).incidents
    assert 5000 <= incident.first_row < 5100


@pytest.mark.parametrize("kind", healthy.KINDS)
@pytest.mark.parametrize("features", [2, 8])
def test_healthy_streams_page_nobody(kind, features):
    assert not run(Detector(), healthy.simulate(kind, 8000, features, seed=7)).incidents


def test_a_mode_that_is_often_seen_stops_paging():
    batch = sensors(4400, period=None)
    rows = np.arange(4400)
    batch.values[(rows % 500 >= 350)] += [20, -10, 0, 0, 15, 0, 30, 0]
    batch.values[4370:, 3] += 8
    outcome = run(Detector(), batch)
    assert [incident.first_row // 500 for incident in outcome.incidents] == [0, 1, 2, 8]
    assert outcome.blamed[-1] == "s3"


def test_a_machine_that_is_often_off_stops_paging():
    batch = sensors(3500, period=None)
    batch.values[np.arange(3500) % 500 >= 350] = 0
    assert [each.first_row // 500 for each in run(Detector(), batch).incidents] == [0, 1, 2]


def test_one_failed_feature_among_many_is_found():
    batch = with_column(sensors(700, 300), "disk", np.random.default_rng(1).normal(size=700))
    batch.values[600:, -1] += 15
    assert run(Detector(), batch).blamed == ["disk"]


def test_a_few_failed_features_among_many_are_found_at_once():
    values = np.random.default_rng(0).normal(size=(700, 400))
    values[600:, :6] += 15
    (incident,) = run(Detector(), Batch(tuple(map(str, range(400))), values)).incidents
    assert 600 <= incident.first_row <= 610
