import signal
import subprocess

from eigenstream_cli.machine import rates
from tests.support.relay import HANG_UP, Relay
from tests.support.service import EIGENSTREAM, path_of, run, wait_for


def test_rates_ignore_devices_that_come_go_or_restart():
    before = {("in", "a"): 100, ("in", "gone"): 900, ("in", "restarted"): 500, ("out", "a"): 7}
    after = {("in", "a"): 160, ("in", "new"): 10**9, ("in", "restarted"): 3, ("out", "a"): 1}
    assert rates(before, after, 2) == {"in": 30, "out": None}


def test_the_agent_keeps_going_while_the_service_is_away(service, stream):
    with Relay(service.url) as relay:
        relay.otherwise = HANG_UP
        command = [*EIGENSTREAM, "agent", "--url", relay.url, "--stream", stream, "--interval", "50ms"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as agent:
            try:
                wait_for(lambda: len(relay.posts) >= 3)
                relay.otherwise = None
                wait_for(lambda: service.api.get(path_of(stream)).json().get("rows_accepted", 0) >= 10)
                agent.send_signal(signal.SIGTERM)
                output = agent.communicate(timeout=90)[0]
            finally:
                agent.kill()
    page = service.api.json(f"{path_of(stream)}/rows")
    assert agent.returncode == 0
    assert f"Sent {len(page['row'])} rows." in output
    assert page["timestamp"] == sorted(set(page["timestamp"]))
    assert 0 < page["rows"][0][page["features"].index("memory.used_percent")] < 100


def test_a_bad_interval():
    assert "such as 500ms" in run("agent", "--interval", "0s").stderr
