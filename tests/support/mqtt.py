"""The bridge as docs/integrations/mqtt.md starts it, and a device to feed it."""

import os
import shlex
import subprocess
from contextlib import contextmanager

from paho.mqtt import client as paho

from tests.support.samples import pasted
from tests.support.service import EIGENSTREAM, wait_for


class Bridge:
    def __init__(self, broker, url, token, *arguments, env=None):
        line = pasted("mqtt", "sh", url, token=token).replace("mqtt://127.0.0.1:1883", broker.url)
        self.command = [*EIGENSTREAM, *shlex.split(line)[1:], *map(str, arguments)]
        self.log = broker.folder / "bridge.log"
        self._env = os.environ | (env or {})

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(90)
        assert "Traceback" not in self.log.read_text()

    def start(self):
        with self.log.open("w") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, env=self._env)
        wait_for(lambda: "Subscribed" in self.log.read_text() or self.process.poll() is not None)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()


@contextmanager
def publisher(broker):
    """A function that returns when the broker has the message."""
    client = paho.Client(paho.CallbackAPIVersion.VERSION2)
    client.connect("127.0.0.1", broker.port)
    client.loop_start()
    try:
        yield lambda topic, payload, **options: client.publish(topic, payload, 1, **options).wait_for_publish(
            60
        )
    finally:
        client.disconnect()
        client.loop_stop()
