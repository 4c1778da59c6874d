"""Stops, maintenance, resets, freezing, warm starts and pinned baselines."""

import numpy as np
import pytest

from eigenstream import Batch, Detector, InputError, Settings, load
from eigenstream.detection.results import Reason
from tests.support.readings import START, run, sensors, with_column


def trained(rows=1000, **chosen):
    detector = Detector(**chosen)
    run(detector, sensors(rows))
    return detector


def later(rows, start=1000):
    return sensors(start + rows)[start:]


@pytest.mark.parametrize("settling", [{"settle_rows": 10}, {"settle_seconds": 600}])
def test_a_stopped_or_settling_machine_is_neither_scored_nor_learned(settling):
    running = np.ones(1500)
    running[1000:1200] = 0
    running[1001:1100] = np.nan  # the flag is sent only when it changes
    batch = with_column(sensors(1500), "running", running)
    batch.values[1000:1210, :8] = 0
    detector = Detector(active_when={"feature": "running", "min": 1} | settling)
    outcome = run(detector, batch)
    assert np.flatnonzero(outcome.reason == Reason.INACTIVE).tolist() == list(range(1000, 1210))
    assert not outcome.incidents
    assert detector.snapshot().mean[:8] == pytest.approx(50, abs=0.2)


def test_maintenance_suspends_learning_and_incidents():
    batch = sensors(1500)
    batch.values[1000:1200] += 100
    detector = Detector(maintenance=[{"start": "2027-01-02T16:40:00Z", "end": START + 1200 * 60}])
    outcome = run(detector, batch)
    assert np.flatnonzero(outcome.reason == Reason.MAINTENANCE).tolist() == list(range(1000, 1200))
    assert not outcome.incidents
    assert detector.snapshot().mean == pytest.approx(50, abs=0.2)


def test_maintenance_goes_by_arrivals_for_undated_rows():
    detector = Detector(maintenance=[{"start": START, "end": START + 10}])
    result = detector.process(np.ones((2, 3)), arrivals=np.array([START + 5, START + 10]))
    assert result.scores.reason.tolist() == [Reason.MAINTENANCE, Reason.WARMING_UP]


@pytest.mark.parametrize("sends_meanwhile", [True, False])
def test_maintenance_does_not_count_towards_acceptance(sends_meanwhile):
    batch = sensors(1600, period=600)
    batch.values[1000:, 3] += 8
    window = {"start": batch.timestamps[1050], "end": batch.timestamps[1350]}
    sent = slice(None) if sends_meanwhile else np.r_[:1050, 1350:1600]
    outcome = run(
        Detector(maintenance=[window]), Batch(batch.features, batch.values[sent], batch.timestamps[sent])
    )
    (incident,) = outcome.incidents
    assert 144 + 300 <= (incident.resolved_at - incident.started_at) / 600 <= 144 + 300 + 18


def test_a_reset_relearns_and_the_numbers_carry_on():
    detector, batch = trained(), later(900)
    batch.values[:] += 40
    batch.values[800:, 3] += 8
    run(detector, batch[:50])
    assert [incident.resolution for incident in detector.reset()] == ["reset"]
    assert (detector.state, detector.snapshot(), detector.rows_seen) == ("warming_up", None, 1050)
    (incident,) = run(detector, batch[50:]).incidents
    assert (incident.number, incident.first_row // 100) == (1, 18)


def test_a_frozen_detector_scores_and_learns_nothing():
    detector, batch = trained(), later(1200)
    detector.configure(Settings(learning=False, accept_after=600))
    before, revision = detector.snapshot().to_bytes(), detector.revision
    batch.values[500:800, 3] += 8
    (incident,) = run(detector, batch[:1000]).incidents
    assert incident.resolution == "recovered"
    assert (detector.snapshot().to_bytes(), detector.revision) == (before, revision)
    detector.configure(Settings())
    run(detector, batch[1000:])
    assert detector.snapshot().to_bytes() != before


@pytest.mark.parametrize("features", [8, 200])
def test_a_snapshot_starts_a_new_detector_warm(features):
    source, detector = Detector(), Detector()
    run(source, sensors(1000, features))
    snapshot = load(source.snapshot().to_bytes())
    assert detector.restore(snapshot) == ()
    assert detector.state == "normal"
    np.testing.assert_array_equal(detector.snapshot().components, snapshot.components)
    batch = sensors(1700, features)[1000:]
    batch.values[600:, 3] += 8
    outcome = run(detector, batch)
    assert (outcome.reason == Reason.SCORED).all()
    assert [(each.first_row // 100, each.causes[0].feature) for each in outcome.incidents] == [(6, "s3")]
    assert detector.rows_learned > snapshot.rows_learned
    assert snapshot.to_bytes() == load(source.snapshot().to_bytes()).to_bytes()


def test_rolling_back_forgets_what_was_accepted_since():
    detector, batch = trained(), later(300)
    healthy = detector.snapshot()
    batch.values[:, 3] += 8
    run(detector, batch[:100])
    detector.give_verdict(0, "normal")
    detector.restore(healthy)
    assert [incident.number for incident in run(detector, batch[100:]).incidents] == [1]


def test_wear_opens_a_drift_incident_against_a_pinned_baseline():
    detector, batch = trained(), later(6500)
    batch.values[500:5500, 3] += np.linspace(0, 4, 5000)
    detector.set_baseline(detector.snapshot())
    (incident,) = run(detector, batch[:5500]).incidents
    assert (incident.kind, incident.state, incident.causes[0].feature) == ("drift", "open", "s3")
    assert incident.first_row > 1500
    assert incident.causes[0].observed - incident.causes[0].expected > 3
    detector = Detector.from_checkpoint(detector.checkpoint())
    assert detector.open_incidents == (incident,)
    run(detector, batch[5500:])  # after a repair
    assert "drift" not in [incident.kind for incident in detector.open_incidents]


def test_drift_can_be_called_normal_or_unpinned():
    detector, batch = trained(), later(4000)
    batch.values[:, 3] += np.linspace(0, 4, 4000).clip(0, 3)
    detector.set_baseline(detector.snapshot())
    run(detector, batch[:3300])
    unpinned = Detector.from_checkpoint(detector.checkpoint())
    assert [incident.resolution for incident in unpinned.set_baseline(None)] == ["reset"]
    assert [incident.resolution for incident in detector.give_verdict(0, "normal")] == ["verdict"]
    assert not run(detector, batch[3300:]).incidents


@pytest.mark.parametrize(
    "chosen",
    [
        {"solver": "power", "n_components": 3},
        {"use_autoencoder": False},
        {"models": {"autoencoder": {"hidden": [16, 8], "noise": 0.1, "n_components": 3}}},
        {"half_life_rows": 100, "robust": False},
    ],
)
def test_new_settings_keep_what_was_learned_and_page_nobody(chosen):
    detector = trained()
    for settings, start in ((Settings(**chosen), 1000), (Settings(), 1600)):
        detector.configure(settings)
        assert not run(detector, later(600, start)).incidents
    assert detector.rows_learned > 2000


@pytest.mark.parametrize(
    "chosen",
    [
        {"sensitivty": 2},
        {"n_components": 0},
        {"active_when": {"feature": "on"}},
        {"maintenance": [{"start": 5, "end": 4}]},
        {"accept_after": float("nan")},
    ],
)
def test_a_bad_setting_is_named(chosen):
    with pytest.raises(InputError, match=next(iter(chosen))):
        Detector(**chosen)


def test_settings_survive_json():
    settings = Settings(
        n_components=0.9, feature_rules={"a": {"direction": "up"}}, maintenance=[{"start": START, "end": 2e9}]
    )
    assert Settings.model_validate_json(settings.model_dump_json()) == settings


def test_a_warm_started_machine_gets_time_to_settle_on_its_first_rows():
    chosen = {"active_when": {"feature": "s0", "min": 0}}
    detector, batch = Detector(**chosen), later(200)
    batch.values[:5, 3] += 20
    detector.restore(trained().snapshot())
    outcome = run(detector, batch)
    assert np.isnan(outcome.score).tolist() == [True] * 5 + [False] * 195
    assert not outcome.incidents


def test_with_a_short_half_life_the_scale_keeps_up_however_old_the_stream():
    rows = np.random.default_rng(0).normal(size=(31_000, 2))
    rows[30_000:] *= 5
    detector = Detector(half_life_rows=100, robust=False, use_autoencoder=False)
    detector.process(rows)
    assert detector.snapshot().scale == pytest.approx([5, 5], rel=0.2)
