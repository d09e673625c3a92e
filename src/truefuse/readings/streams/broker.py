"""One connection to an MQTT broker, which mends itself and says when it is down."""

import os
import secrets
import ssl
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from msgspec import Struct
from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from truefuse.common.errors import TruefuseError
from truefuse.common.notices import Notices

PASSWORD_VARIABLE = "TRUEFUSE_MQTT_PASSWORD"
_PORTS = {"mqtt": 1883, "mqtts": 8883}
_LONGEST_TOPIC = 1024
# A broker that vanishes without closing the connection is noticed within twice this.
_KEEPALIVE_SECONDS = 10
_RETRY_SECONDS = 2
_FAREWELL_SECONDS = 0.3
# How many messages wait for a broker that is down or slow, before further ones are dropped.
_MOST_WAITING = 10_000

# It is given the topic, the payload, and whether the broker had retained that from earlier.
Receiver = Callable[[str, bytes, bool], None]


class Login(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Where a broker is, and how to get in. Paths are relative to a folder given later."""

    broker: str
    username: str | None = None
    password_file: str | None = None
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None


class Broker:
    """It speaks MQTT 3.1.1, as every broker does, and publishes only below `prefix`.

    It is connected, or trying to be, within a `with` block.
    """

    def __init__(self, login: Login, prefix: str, notices: Notices, folder: Path = Path()) -> None:
        check_topic(prefix, wildcards=False)
        self.prefix = prefix.rstrip("/")
        self.connected = False
        self._notices = notices
        self._trouble: str | None = None
        self._filters: list[str] = []
        self._receiver: Receiver | None = None
        self._retained = {"status": b"online"}
        # The name is random: a broker throws out a client when another takes its name.
        self._client = client = Client(
            CallbackAPIVersion.VERSION2, f"truefuse{secrets.token_hex(7)}"
        )
        secure, host, port, username = _parse_url(login.broker)
        self.address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        if secure:
            client.tls_set_context(_tls_context(login, folder))
        elif login.ca_file or login.cert_file or login.key_file:
            raise TruefuseError(f"certificates need TLS: write the broker as mqtts://{host}")
        username, password = login.username or username, _password(login, folder)
        if username:
            client.username_pw_set(username, password)
        elif login.password_file:
            raise TruefuseError(f"a password needs a user: write the broker as USER@{host}")
        client.will_set(f"{self.prefix}/status", b"offline", qos=1, retain=True)
        client.reconnect_delay_set(1, _RETRY_SECONDS)
        client.max_queued_messages_set(_MOST_WAITING)
        client.on_connect = self._on_connect
        client.on_connect_fail = self._on_connect_fail
        client.on_disconnect = self._on_disconnect
        client.on_subscribe = self._on_subscribe
        client.on_message = self._on_message
        client.connect_async(host, port, _KEEPALIVE_SECONDS)

    def subscribe(self, filters: Iterable[str], receiver: Receiver) -> None:
        """Call before connecting. The receiver runs on the connection's own thread."""
        self._filters = list(dict.fromkeys(filters))
        for topic in self._filters:
            check_topic(topic, wildcards=True)
        self._receiver = receiver

    def __enter__(self) -> None:
        self._client.loop_start()

    def send(self, leaf: str, payload: bytes) -> None:
        """Publish what the next message replaces: it is dropped if the broker cannot take it."""
        # paho's own queue of such messages has no bound, but it empties when keepalive gives up.
        if self.connected:
            self._client.publish(f"{self.prefix}/{leaf}", payload)

    def deliver(self, leaf: str, payload: bytes) -> None:
        """Publish what must arrive: it waits for the broker to come back."""
        self._client.publish(f"{self.prefix}/{leaf}", payload, qos=1)

    def retain(self, leaf: str, payload: bytes) -> None:
        """Publish a state for late subscribers, and again to a broker that has restarted."""
        self._retained[leaf] = payload
        if self.connected:
            self._client.publish(f"{self.prefix}/{leaf}", payload, qos=1, retain=True)

    def __exit__(self, *_: object) -> None:
        """Returns promptly, whatever the broker does."""
        self._client.on_disconnect = self._client.on_connect_fail = None
        if self.connected:
            farewell = self._client.publish(f"{self.prefix}/status", b"offline", 1, retain=True)
            with suppress(RuntimeError, ValueError):
                farewell.wait_for_publish(_FAREWELL_SECONDS)
                if farewell.is_published():  # Otherwise the broker is left to send the will.
                    self._client.disconnect()

    def _on_connect(self, client: Client, _: Any, __: Any, reason: ReasonCode, ___: Any) -> None:
        if reason.is_failure:
            self._complain(f"refuses us ({str(reason).lower()})")
            return
        self.connected, self._trouble = True, None
        for leaf in list(self._retained):
            self.retain(leaf, self._retained[leaf])
        if self._filters:
            client.subscribe([(topic, 0) for topic in self._filters])
        else:
            self._notices.tell(f"connected to the broker at {self.address}")

    def _on_subscribe(
        self, _: Client, __: Any, ___: int, reasons: list[ReasonCode], ____: Any
    ) -> None:
        self._notices.tell(f"connected to the broker at {self.address}")
        for topic, reason in zip(self._filters, reasons, strict=False):
            if reason.is_failure:
                self._notices.warn("broker", f"the broker does not let us subscribe to {topic}")

    def _on_connect_fail(self, *_: Any) -> None:
        error = sys.exception()  # paho calls this while it handles the error.
        if isinstance(error, ssl.SSLCertVerificationError):
            self._complain(f"has a certificate that we cannot trust ({error.verify_message})")
        else:
            self._complain(f"cannot be reached ({getattr(error, 'strerror', None) or error})")

    def _on_disconnect(self, *_: Any) -> None:
        if self.connected:
            self.connected = False
            self._complain("has gone away")
        elif not self._trouble:
            self._complain("hangs up at once; it may want TLS (mqtts://) or a client certificate")

    def _on_message(self, _: Client, __: Any, message: MQTTMessage) -> None:
        with suppress(UnicodeDecodeError):  # A topic that is not UTF-8 matches nothing of ours.
            topic = message.topic
            if self._receiver and not topic.startswith(f"{self.prefix}/"):
                self._receiver(topic, bytes(message.payload), bool(message.retain))

    def _complain(self, trouble: str) -> None:
        if trouble != self._trouble:
            self._trouble = trouble
            text = f"the broker at {self.address} {trouble}; trying again until it works"
            self._notices.warn("broker", text)


def check_topic(topic: str, wildcards: bool) -> None:
    levels = topic.split("/")
    if not topic or not topic.isprintable() or len(topic.encode()) > _LONGEST_TOPIC:
        raise TruefuseError(
            f"a topic has 1 to {_LONGEST_TOPIC} printable bytes, not {topic[:80]!r}"
        )
    wild = [level for level in levels if "+" in level or "#" in level]
    if wild and not wildcards:
        raise TruefuseError(f"{topic!r} must be one topic, with no + or # in it")
    if "#" in levels[:-1] or any(len(level) > 1 for level in wild):
        raise TruefuseError(f"in {topic!r}, + must be a whole level, and # the whole last one")


def topic_level(name: str) -> str:
    """A name as one level of a topic, in which it cannot act as a separator or a wildcard."""
    return "".join(f"%{ord(letter):02X}" if letter in "/+#%" else letter for letter in name)


def _parse_url(url: str) -> tuple[bool, str, int, str | None]:
    """Whether it asks for TLS; its host, port and user. Errors omit it, as it may be secret."""
    wrong = TruefuseError("write the broker as mqtt://[USER@]HOST[:PORT], or mqtts://... for TLS")
    try:
        parts = urlsplit(url if "://" in url else f"mqtt://{url}")
        if parts.password is None:
            host, port = parts.hostname or "", parts.port
            host.encode("idna")
    except ValueError:
        raise wrong from None
    if parts.password is not None:
        raise TruefuseError(
            "a password in the broker's address can be seen by other users; "
            f"put it in a password file, or in {PASSWORD_VARIABLE}"
        )
    if parts.scheme not in _PORTS or not host or port == 0 or parts.path.strip("/") or parts.query:
        raise wrong
    username = unquote(parts.username) if parts.username else None
    return parts.scheme == "mqtts", host, port or _PORTS[parts.scheme], username


def _password(login: Login, folder: Path) -> str | None:
    if not login.password_file:
        return os.environ.get(PASSWORD_VARIABLE)
    path = folder / login.password_file
    try:
        return path.read_text(encoding="utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise TruefuseError(f"{path} is not UTF-8 text") from None


def _tls_context(login: Login, folder: Path) -> ssl.SSLContext:
    """The broker's certificate and name are always checked."""
    names = login.ca_file, login.cert_file, login.key_file
    authority, certificate, key = (folder / name if name else None for name in names)
    if key and not certificate:
        raise TruefuseError(f"the key {key} needs its certificate too")
    reading = str(authority)
    try:
        context = ssl.create_default_context(cafile=authority)
        if certificate:
            reading = f"{certificate} with {key or 'its key'}"
            context.load_cert_chain(certificate, key, password="")  # Never prompt.
    except OSError as error:
        why = "it is not unencrypted PEM" if isinstance(error, ssl.SSLError) else error.strerror
        raise TruefuseError(f"cannot use {reading}: {why}") from None
    return context
