import numpy as np
import pytest

from eigenstream import Detector
from eigenstream_cli import simulation
from eigenstream_cli.devices import DEVICES, Device
from eigenstream_client import Client

T = 1798884000
CAUSES = {
    "pump-1": {"vibration_mm_s", "bearing_temp_c"},
    "chiller-1": {"condenser_temp_c", "condenser_pressure_bar", "compressor_kw"},
    "web-1": {"latency_ms", "disk_wait_ms"},
}


@pytest.mark.parametrize("turn", range(len(DEVICES)))
def test_each_fault_is_one_incident_with_the_right_cause(turn):
    device, seconds = DEVICES[turn], np.arange(-simulation.HISTORY_S, turn * simulation.FAULT_EVERY_S + 540.0)
    readings = device.readings(T + seconds, simulation.severity(device, seconds))
    rows = np.rec.fromarrays(list(readings.values()), names=list(readings))
    fault = T + simulation.FIRST_FAULT_S + turn * simulation.FAULT_EVERY_S
    incidents = Detector().process(rows, T + seconds).incidents
    [incident] = [each for each in incidents if each.last_anomalous_at >= fault]
    assert incident.started_at < fault + 20
    assert incident.state == "resolved"
    assert incident.causes[0].feature in CAUSES[device.stream]


def test_a_restarted_feed_goes_on_where_the_stream_ends(service, stream, monkeypatch):
    device = Device(stream, DEVICES[0].physics)
    monkeypatch.setattr(simulation, "DEVICES", (device,))
    monkeypatch.setattr(simulation, "HISTORY_S", 100)
    with Client(service.url) as client:
        simulation.Feed(client, device, T).catch_up(T + 0.5)
        restarted = simulation.Feed(client, device, T + 30)
        for now in (T + 30.5, T + 30.7, T + 31.5):
            restarted.catch_up(now)
        assert client.rows(stream).timestamp == list(range(T - 99, T + 32))

        client.delete(stream)
        restarted.catch_up(T + 32.5)
        restarted.catch_up(T + 33.5)
        assert client.stream(stream).labels == {"simulated": "true"}
