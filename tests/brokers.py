"""A real Mosquitto on a free loopback port, and a client to play the devices and the operator."""

import getpass
import json
import os
import shutil
import signal
import socket
import subprocess
import time

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from truefuse.live.addresses import free_addresses

PROGRAM = shutil.which("mosquitto", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
# Only a failing test waits this long.
PATIENCE = 60


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return result


class Mosquitto:
    """`url` takes `settings`. The test's own client has a second port, which asks for nothing."""

    def __init__(self, folder):
        self.folder = folder
        self.port, self._open_port = (int(at.split(":")[1]) for at in free_addresses(2))
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.heard = []
        self._process = None
        self.is_up = False

    def start(self, settings="allow_anonymous true"):
        config = self.folder / "mosquitto.conf"
        config.write_text(
            f"user {getpass.getuser()}\nper_listener_settings true\n"
            f"listener {self.port} 127.0.0.1\n{settings}\n"
            f"listener {self._open_port} 127.0.0.1\nallow_anonymous true\n"
        )
        self._process = subprocess.Popen([PROGRAM, "-c", config], stderr=subprocess.DEVNULL)
        until(self._listens)
        self._client = client = Client(CallbackAPIVersion.VERSION2)
        subscribed = []
        client.on_subscribe = lambda *_: subscribed.append(True)
        client.on_message = lambda _, __, message: self.heard.append(message)
        client.connect("127.0.0.1", self._open_port)
        client.subscribe([("truefuse/#", 1), ("homeassistant/#", 1)])
        client.loop_start()
        until(lambda: subscribed)
        self.is_up = True
        return self

    def stop(self):
        self.is_up = False
        if self._process:
            self._client.disconnect()
            self._client.loop_stop()
            self._process.kill()
            self._process.wait()
            self._process = None

    def freeze(self):
        """It reads and confirms nothing more, as behind a cut cable."""
        self._process.send_signal(signal.SIGSTOP)

    def retained(self, topic_filter):
        """What a subscriber that comes now is given, by topic."""
        found, client = {}, Client(CallbackAPIVersion.VERSION2)
        client.on_message = lambda _, __, message: found.setdefault(message.topic, message.payload)
        client.connect("127.0.0.1", self._open_port)
        client.subscribe([(topic_filter, 0), ("end", 0)])
        client.publish("end")
        while "end" not in found:
            assert not client.loop()
        client.disconnect()
        del found["end"]
        return found

    def publish(self, topic, payload, retain=False):
        content = payload if isinstance(payload, str | bytes) else json.dumps(payload)
        self._client.publish(topic, content, qos=1, retain=retain).wait_for_publish(PATIENCE)

    def send(self, topic, document):
        """As a device does, which neither waits nor minds a loss."""
        self._client.publish(topic, json.dumps(document))

    def payloads(self, topic):
        return [message.payload for message in self.heard if message.topic == topic]

    def documents(self, topic):
        return [json.loads(payload) for payload in self.payloads(topic)]

    def _listens(self):
        assert self._process.poll() is None, "Mosquitto did not start"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._open_port)) == 0


@pytest.fixture
def mosquitto(tmp_path):
    """Not yet started."""
    if not PROGRAM:
        pytest.skip("Mosquitto is not installed")
    broker = Mosquitto(tmp_path)
    yield broker
    broker.stop()
