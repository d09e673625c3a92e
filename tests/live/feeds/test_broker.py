"""The connection, against a real Mosquitto."""

import shutil
import ssl
import subprocess

import pytest
from brokers import until

from truefuse.common.errors import TruefuseError
from truefuse.readings.streams import broker as connection
from truefuse.readings.streams.broker import PASSWORD_VARIABLE, Broker, Login


class Listener:
    """A connection that follows `in/#`, with all that it received and said."""

    def __init__(self, folder, url, **login):
        self.received, self.notices = [], []
        self.broker = Broker(Login(broker=url, **login), "truefuse/test", self, folder)
        self.broker.subscribe(["in/#"], lambda *message: self.received.append(message))

    def tell(self, text):
        self.notices.append(text)

    def warn(self, kind, text, per_minute=None):
        self.notices.append(text)

    def wait_for(self, words, times=1):
        until(lambda: sum(words in notice for notice in self.notices) >= times)


def test_it_outlasts_a_broker_that_is_down_and_then_restarts(mosquitto, tmp_path):
    listener = Listener(tmp_path, mosquitto.url)
    with listener.broker:
        listener.wait_for("cannot be reached")
        listener.broker.retain("alerts", b"[1]")
        for life in (1, 2):
            mosquitto.start()
            listener.wait_for("connected to", life)
            mosquitto.publish("in/a", str(life))
            until(lambda life=life: len(listener.received) == life)
            until(lambda life=life: len(mosquitto.payloads("truefuse/test/alerts")) == life)
            mosquitto.stop()
            listener.wait_for("has gone away", life)
    assert listener.received == [("in/a", b"1", False), ("in/a", b"2", False)]


def test_retained_messages_are_marked_and_leaving_is_announced(mosquitto, tmp_path):
    mosquitto.start().publish("in/a", "old", retain=True)
    listener = Listener(tmp_path, mosquitto.url)
    with listener.broker:
        listener.wait_for("connected to")
        mosquitto.publish("in/a", "new", retain=True)
        until(lambda: len(listener.received) == 2)
    assert listener.received == [("in/a", b"old", True), ("in/a", b"new", False)]
    until(lambda: mosquitto.payloads("truefuse/test/status") == [b"online", b"offline"])


def test_a_password_comes_from_a_file_or_the_environment(mosquitto, tmp_path, monkeypatch):
    users = tmp_path / "users"
    subprocess.run(["mosquitto_passwd", "-b", "-c", users, "meter", "s3 cret"], check=True)
    mosquitto.start(f"password_file {users}")
    (tmp_path / "secret").write_bytes(b"s3 cret\r\n")
    for variable, file, outcome in [
        ("wrong", None, "refuses us (not authorized)"),
        ("wrong", "secret", "connected to"),
        ("s3 cret", None, "connected to"),
    ]:
        monkeypatch.setenv(PASSWORD_VARIABLE, variable)
        listener = Listener(tmp_path, mosquitto.url, username="meter", password_file=file)
        with listener.broker:
            listener.wait_for(outcome)
        assert variable not in str(listener.notices)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_tls_checks_the_broker_and_shows_our_certificate(mosquitto, tmp_path):
    for name in ("broker", "device"):
        make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1"
        make += f" -subj /CN={name} -addext subjectAltName=IP:127.0.0.1"
        make += f" -keyout {name}.key -out {name}.pem"
        subprocess.run(make.split(), cwd=tmp_path, check=True, capture_output=True)
    mosquitto.start(
        f"certfile {tmp_path}/broker.pem\nkeyfile {tmp_path}/broker.key\n"
        f"cafile {tmp_path}/device.pem\nrequire_certificate true\nallow_anonymous true"
    )
    secure = mosquitto.url.replace("mqtt:", "mqtts:")
    own = {"cert_file": "device.pem", "key_file": "device.key"}
    for url, login, outcome in [
        (secure, {"ca_file": "broker.pem", **own}, "connected to"),
        (secure, own, "cannot trust"),
        (secure.replace("127.0.0.1", "localhost"), {"ca_file": "broker.pem"}, "cannot trust"),
        (mosquitto.url, {}, "may want TLS"),
    ]:
        listener = Listener(tmp_path, url, **login)
        with listener.broker:
            listener.wait_for(outcome)


@pytest.mark.parametrize(
    ("url", "login", "why"),
    [
        ("mqtt://me:hunter2@127.0.0.1:1", {}, "password file"),
        ("mqtt://me:hunter2/@127.0.0.1:1", {}, "write the broker as"),
        ("http://127.0.0.1:1", {}, "write the broker as"),
        ("mqtt://127.0.0.1:1", {"ca_file": "ca.pem"}, "need TLS"),
        ("mqtts://127.0.0.1:1", {"ca_file": "ca.pem"}, "cannot use .*ca.pem"),
    ],
)
def test_a_wrong_login_is_refused_without_repeating_a_secret(tmp_path, url, login, why):
    with pytest.raises(TruefuseError, match=why) as refusal:
        Listener(tmp_path, url, **login)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "lack", ["retain_available false", "max_qos 0", "retain_available false\nmax_qos 0"]
)
def test_a_broker_that_lacks_a_feature_is_used_without_it(mosquitto, tmp_path, monkeypatch, lack):
    monkeypatch.setattr(connection, "_REPEAT_SECONDS", 0.05)
    mosquitto.start(f"allow_anonymous true\n{lack}")
    listener = Listener(tmp_path, mosquitto.url)
    listener.broker.deliver("event", b"early")
    listener.broker.retain("alerts", b"[1]")
    with listener.broker:
        listener.wait_for("connected to")
        mosquitto.publish("in/a", "1")
        until(lambda: listener.received and mosquitto.payloads("truefuse/test/event"))
        if "retain" in lack:
            until(lambda: len(mosquitto.payloads("truefuse/test/alerts")) > 2)
        else:
            assert mosquitto.retained("truefuse/test/alerts") == {"truefuse/test/alerts": b"[1]"}
    until(lambda: mosquitto.payloads("truefuse/test/status")[-1] == b"offline")
    assert mosquitto.payloads("truefuse/test/event") == [b"early"]
    assert not [text for text in listener.notices if "trying again" in text]


def test_after_a_cut_the_newest_state_stands_and_no_event_is_lost(mosquitto, tmp_path):
    listener = Listener(tmp_path, mosquitto.start().url)
    with listener.broker:
        listener.wait_for("connected to")
        mosquitto.freeze()
        listener.broker.retain("alerts", b"old")
        listener.broker.deliver("event", b"unconfirmed")
        mosquitto.stop()
        listener.wait_for("has gone away")
        listener.broker.retain("alerts", b"new")
        listener.broker.deliver("event", b"unsent")
        mosquitto.start()
        until(lambda: len(mosquitto.payloads("truefuse/test/event")) == 2)
        assert mosquitto.payloads("truefuse/test/event") == [b"unconfirmed", b"unsent"]
        assert mosquitto.retained("truefuse/test/alerts") == {"truefuse/test/alerts": b"new"}


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_an_authority_made_as_mosquittos_manual_says_is_trusted(mosquitto, tmp_path, monkeypatch):
    def as_on_python_3_13(create=ssl.create_default_context, **options):
        context = create(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", as_on_python_3_13)
    key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    for step in [
        f"req -new -x509 -extensions v3_ca {key} -subj /CN=ca -keyout ca.key -out ca.crt",
        f"req -new {key} -subj /CN=localhost -keyout server.key -out server.csr",
        "x509 -req -in server.csr -CA ca.crt -CAkey ca.key -CAcreateserial -out server.crt",
    ]:
        subprocess.run(["openssl", *step.split()], cwd=tmp_path, check=True, capture_output=True)
    mosquitto.start(
        f"certfile {tmp_path}/server.crt\nkeyfile {tmp_path}/server.key\nallow_anonymous true"
    )
    for host, outcome in [("localhost", "connected to"), ("127.0.0.1", "cannot trust")]:
        listener = Listener(tmp_path, f"mqtts://{host}:{mosquitto.port}", ca_file="ca.crt")
        with listener.broker:
            listener.wait_for(outcome)
