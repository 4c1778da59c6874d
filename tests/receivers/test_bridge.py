import json
import subprocess
import sys
import threading

import pytest
from click.testing import CliRunner

from eigenstream_cli.main import main
from tests.support.monitoring import Mosquitto, documented
from tests.support.mqtt import Bridge, publisher
from tests.support.needs import program
from tests.support.relay import LOSE_REPLY, Relay
from tests.support.samples import rows_of, wait_for_stream
from tests.support.service import path_of, wait_for


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path, "allow_anonymous true\n" + documented("mqtt", "conf")) as running:
        yield running


def without_first_wait(api, stream):
    api.put(path_of(stream), json={"samples": {"wait": 0.1}}).raise_for_status()
    return stream


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_killing_the_bridge_loses_and_repeats_nothing(guarded, broker, protocol):
    api, sent, done = guarded.api, [], threading.Event()
    stream = without_first_wait(api, f"plant.killed-{protocol}")

    def keep_publishing():
        with publisher(broker) as publish:
            while not done.wait(0.004):
                publish(f"plant/killed-{protocol}/n", str(len(sent)))  # no timestamp to know a repeat by
                sent.append([len(sent)])

    with Bridge(broker, guarded.url, guarded.token, "--protocol", protocol) as bridge:
        (device := threading.Thread(target=keep_publishing)).start()
        try:
            for _ in range(2):
                goal = len(sent) + 20
                wait_for_stream(api, stream, lambda found, goal=goal: found["rows_accepted"] >= goal)
                bridge.kill()
                bridge.start()
        finally:
            done.set()
            device.join()
        assert rows_of(api, stream, len(sent))[1].tolist() == sent


def test_a_message_is_acknowledged_only_once_it_is_known_to_be_stored_and_counts_once(guarded, broker):
    api, stream = guarded.api, without_first_wait(guarded.api, "plant.unheard")
    with (
        Relay(guarded.url) as link,
        Bridge(broker, link.url, guarded.token) as bridge,
        publisher(broker) as publish,
    ):
        link.faults, link.otherwise = [(503, {})], LOSE_REPLY
        publish("plant/unheard/n", "1")
        rows_of(api, stream, 1)
        bridge.kill()
        assert "Received PUBACK" not in broker.log.read_text()
        link.otherwise = None
        bridge.start()
        publish("plant/unheard/n", "1")
        publish("plant/unheard/n", "2")
        assert rows_of(api, stream, 3)[1].tolist() == [[1], [1], [2]]
    assert api.json(path_of(stream))["samples"]["skipped"]["repeated"] >= 1


def test_neither_a_replay_nor_a_malformed_message_nor_a_restart_of_the_broker_gets_in_the_way(
    guarded, broker
):
    api, stream = guarded.api, without_first_wait(guarded.api, "plant.messy")
    with publisher(broker) as publish:
        publish("plant/messy", '{"n": -1}', retain=True)
    with Bridge(broker, guarded.url, guarded.token) as bridge:
        with publisher(broker) as publish:
            for _ in range(30):
                publish("plant/messy", '{"n": ')
            publish("plant/messy", json.dumps({"n": 1, "mode": "eco"}), retain=True)
        rows_of(api, stream, 1)
        broker.stop()
        broker.start()
        wait_for(lambda: bridge.log.read_text().count("Subscribed") == 2)
        with publisher(broker) as publish:
            publish("plant/messy", '{"n": 2}')
        assert rows_of(api, stream, 2)[1].tolist() == [[1], [2]]
    report = api.json(path_of(stream))["samples"]
    assert report["skipped"] == {"malformed": 30, "text": 1}
    assert report["examples"] == {"malformed": "plant/messy", "text": "mode"}


def test_tls_and_a_password(guarded, tmp_path):
    cert, key, passwords = tmp_path / "cert.pem", tmp_path / "key.pem", tmp_path / "passwords"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=broker"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert]
    subprocess.run([program("openssl"), *request.split(), *names], check=True, capture_output=True)
    subprocess.run([program("mosquitto_passwd"), "-c", "-b", passwords, "ann", "sesame"], check=True)
    config = f"certfile {cert}\nkeyfile {key}\ncafile {cert}\nrequire_certificate true\npassword_file {passwords}\n"
    options = ["--ca-file", cert, "--cert-file", cert, "--key-file", key, "--mqtt-username", "ann"]
    with Mosquitto(tmp_path, config) as broker:
        broker.url = f"mqtts://{broker.address}"
        for password, outcome in [("sesame", "Subscribed"), ("wrong", "refused the connection")]:
            env = {"EIGENSTREAM_MQTT_PASSWORD": password}
            with Bridge(broker, guarded.url, guarded.token, *options, env=env) as bridge:
                assert outcome in bridge.log.read_text()


def test_a_wrong_token_ends_the_bridge_and_leaves_the_message_with_the_broker(guarded, broker):
    with Bridge(broker, guarded.url, "wrong") as bridge, publisher(broker) as publish:
        publish("plant/refused/n", "1")
        assert bridge.process.wait(90) == 1
    assert "--token" in bridge.log.read_text()
    assert "Received PUBACK" not in broker.log.read_text()


SIGNAL_INSIDE_WAIT = """
import signal
from eigenstream_cli.stopping import stop_event
stop = stop_event()
with stop._cond:  # as `wait` holds it
    signal.raise_signal(signal.{})
print(stop.wait())
"""


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_that_interrupts_the_wait_for_it_still_stops(name):
    command = [sys.executable, "-c", SIGNAL_INSIDE_WAIT.format(name)]
    assert subprocess.check_output(command, text=True, timeout=60) == "True\n"


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["--topic", "a/#/b"], "# comes last"),
        (["--topic", "$share/g/a"], "order"),
        (["--topic", "a", "--broker", "http://127.0.0.1:1"], "mqtt://host:1883"),
    ],
)
def test_bad_options_get_advice(arguments, advice):
    result = CliRunner().invoke(main, ["mqtt", *arguments])
    assert result.exit_code
    assert advice in result.output
