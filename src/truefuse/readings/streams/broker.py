"""One connection to an MQTT broker, which mends itself and says when it is down."""

import os
import secrets
import ssl
import threading
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from msgspec import Struct
from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from truefuse.common.errors import TruefuseError
from truefuse.common.notices import Notices

PASSWORD_VARIABLE = "TRUEFUSE_MQTT_PASSWORD"
_PORTS = {"mqtt": 1883, "mqtts": 8883}
_LONGEST_TOPIC = 1024
# A broker that vanishes without closing the connection is noticed within twice this.
_KEEPALIVE_SECONDS = 10
_RETRY_SECONDS = 1
# Where the broker retains nothing, a late subscriber waits this long for the states.
_REPEAT_SECONDS = 30
_DISCONNECT_SECONDS = 0.3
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


class _Features(NamedTuple):
    """What a broker allows. It hangs up on a client that uses more."""

    qos: int = 1
    retains: bool = True


class Broker:
    """It speaks MQTT 3.1.1, as every broker does. A leaf is a topic below `prefix`.

    It is connected, or trying to be, within a `with` block. Each connection has a paho client of
    its own, since one that reconnects sends its old messages after the new ones.
    """

    def __init__(self, login: Login, prefix: str, notices: Notices, folder: Path = Path()) -> None:
        check_topic(prefix, wildcards=False)
        self.prefix = prefix.rstrip("/")
        self.status_topic = f"{self.prefix}/status"
        self._notices = notices
        self._trouble: str | None = None
        self._filters: list[str] = []
        self._receiver: Receiver | None = None
        self._listeners: dict[str, Receiver] = {}
        # The name is random: a broker throws out a client when another takes its name.
        self._name = f"truefuse{secrets.token_hex(7)}"
        secure, self._host, self._port, username = parse_url(login.broker)
        host = f"[{self._host}]" if ":" in self._host else self._host
        self.address = f"{host}:{self._port}"
        self._tls = _tls_context(login, folder) if secure else None
        if not secure and (login.ca_file or login.cert_file or login.key_file):
            raise TruefuseError(f"certificates need TLS: write the broker as mqtts://{host}")
        self._username, self._password = login.username or username, _password(login, folder)
        if login.password_file and not self._username:
            raise TruefuseError(f"a password needs a user: write the broker as USER@{host}")
        self._closing = threading.Event()
        # It guards what follows, so that messages reach the client in the order of their making.
        self._lock = threading.RLock()
        self._client: Client | None = None  # while it is connected
        self._features = _Features()
        self._states = {self.status_topic: b"online"}
        self._unsent: list[tuple[str, bytes]] = []
        self._unconfirmed: deque[tuple[MQTTMessageInfo, str, bytes]] = deque()

    @property
    def connected(self) -> bool:
        return self._client is not None

    def subscribe(self, filters: Iterable[str], receiver: Receiver) -> None:
        """Call before connecting. The receiver runs on the connection's own thread."""
        self._filters = list(dict.fromkeys(filters))
        for topic in self._filters:
            check_topic(topic, wildcards=True)
        self._receiver = receiver

    def listen(self, topic_filter: str, listener: Receiver) -> None:
        """Take messages that are no readings, and so never reach the receiver of those."""
        with self._lock:
            self._listeners[topic_filter] = listener
            if client := self._client:
                client.message_callback_add(topic_filter, partial(_pass_on, listener))
                client.subscribe(topic_filter)

    def __enter__(self) -> None:
        threading.Thread(target=self._stay_connected, daemon=True).start()

    def send(self, leaf: str, payload: bytes) -> None:
        """Publish what the next message replaces: it is dropped if the broker cannot take it."""
        # paho's own queue of such messages has no bound, but it ends when keepalive gives up.
        if client := self._client:
            client.publish(f"{self.prefix}/{leaf}", payload)

    def deliver(self, leaf: str, payload: bytes) -> None:
        """Publish what must arrive: it waits for the broker to come back."""
        with self._lock:
            self._drop_confirmed()
            if len(self._unsent) + len(self._unconfirmed) >= _MOST_WAITING:
                return
            if client := self._client:
                sent = client.publish(f"{self.prefix}/{leaf}", payload, self._features.qos)
                self._unconfirmed.append((sent, leaf, payload))
            else:
                self._unsent.append((leaf, payload))

    def retain(self, leaf: str, payload: bytes) -> None:
        self.retain_at(f"{self.prefix}/{leaf}", payload)

    def retain_at(self, topic: str, payload: bytes) -> None:
        """Publish a state for late subscribers, now and on each connection. b"" clears it."""
        with self._lock:
            self._states[topic] = payload
            if client := self._client:
                # It needs no receipt: it is lost only with the connection, and then sent again.
                client.publish(topic, payload, retain=self._features.retains)
                if not payload:
                    del self._states[topic]

    def repeat_states(self) -> None:
        with self._lock:
            for topic, payload in list(self._states.items()):
                self.retain_at(topic, payload)

    def __exit__(self, *_: object) -> None:
        """Returns promptly, whatever the broker does."""
        with self._lock:
            self._closing.set()
            self._states[self.status_topic] = b"offline"
            if not (client := self._client):
                return
            offline = client.publish(self.status_topic, b"offline", *self._features)
        with suppress(RuntimeError, ValueError):
            offline.wait_for_publish(_DISCONNECT_SECONDS)
            if offline.is_published():  # Otherwise the broker is left to send the will.
                client.disconnect()

    def _stay_connected(self) -> None:
        while not self._closing.is_set():
            try:
                answered = self._run_connection(_Features())
                if not answered and (features := self._ask_features()) != _Features():
                    answered = self._run_connection(features)
                if not answered:
                    self._warn_once(
                        "hangs up at once; it may want TLS (mqtts://) or a client certificate"
                    )
            except ssl.SSLCertVerificationError as error:
                self._warn_once(f"has a certificate that we cannot trust ({error.verify_message})")
            except OSError as error:
                self._warn_once(f"cannot be reached ({error.strerror or error})")
            self._closing.wait(_RETRY_SECONDS)

    def _new_client(self, protocol: MQTTProtocolVersion) -> Client:
        client = Client(
            CallbackAPIVersion.VERSION2, self._name, protocol=protocol, reconnect_on_failure=False
        )
        if self._tls:
            client.tls_set_context(self._tls)
        if self._username:
            client.username_pw_set(self._username, self._password)
        return client

    def _run_connection(self, features: _Features) -> bool:
        """One connection, until it ends. Returns whether the broker answered at all."""
        answered, ended = threading.Event(), threading.Event()

        def on_connect(client: Client, _: Any, __: Any, reason: ReasonCode, ___: Any) -> None:
            answered.set()
            if reason.is_failure:
                self._warn_once(f"refuses us ({str(reason).lower()})")
            else:
                self._begin(client, features)

        client = self._new_client(MQTTProtocolVersion.MQTTv311)
        client.will_set(self.status_topic, b"offline", *features)
        client.on_connect, client.on_disconnect = on_connect, lambda *_: ended.set()
        client.on_message = self._on_message
        client.connect(self._host, self._port, _KEEPALIVE_SECONDS)
        client.loop_start()
        while not ended.wait(None if features.retains else _REPEAT_SECONDS):
            self.repeat_states()
        self._end()
        return answered.is_set()

    def _ask_features(self) -> _Features:
        """Only MQTT 5 has a broker say what it lacks (section 3.2.2.3 of the standard)."""
        told: list[Properties | None] = []
        client = self._new_client(MQTTProtocolVersion.MQTTv5)
        client.on_connect = lambda *answer: told.append(answer[-1])
        client.connect(self._host, self._port, _KEEPALIVE_SECONDS)
        with suppress(Exception):  # paho has no one error for an answer that is not MQTT 5.
            while not told and not client.loop():
                pass
        client.disconnect()
        answer = told[0] if told else None
        return _Features(
            min(getattr(answer, "MaximumQoS", 1), 1), bool(getattr(answer, "RetainAvailable", 1))
        )

    def _begin(self, client: Client, features: _Features) -> None:
        if not features.retains:
            text = f"the broker retains nothing, so states are repeated every {_REPEAT_SECONDS} s"
            self._notices.warn("retain", text, per_minute=1)
        with self._lock:
            self._client, self._features, self._trouble = client, features, None
            self.repeat_states()
            waiting, self._unsent = self._unsent, []
            for leaf, payload in waiting:
                self.deliver(leaf, payload)
            for topic, listener in self._listeners.items():
                self.listen(topic, listener)
        if self._filters:
            _, request = client.subscribe([(topic, 0) for topic in self._filters])
            client.on_subscribe = partial(self._on_subscribe, request)
        else:
            self._notices.tell(f"connected to the broker at {self.address}")

    def _end(self) -> None:
        with self._lock:
            was_connected, self._client = self.connected, None
            self._drop_confirmed()
            self._unsent += [(leaf, payload) for _, leaf, payload in self._unconfirmed]
            self._unconfirmed.clear()
        if was_connected:
            self._warn_once("has gone away")

    def _drop_confirmed(self) -> None:
        with suppress(RuntimeError, ValueError):  # paho raises for one that it could not send.
            while self._unconfirmed and self._unconfirmed[0][0].is_published():
                self._unconfirmed.popleft()

    def _on_subscribe(
        self,
        request: int | None,
        _: Client,
        __: Any,
        answered: int,
        reasons: list[ReasonCode],
        ___: Any,
    ) -> None:
        if answered != request:
            return
        self._notices.tell(f"connected to the broker at {self.address}")
        for topic, reason in zip(self._filters, reasons, strict=False):
            if reason.is_failure:
                self._notices.warn("broker", f"the broker does not let us subscribe to {topic}")

    def _on_message(self, _: Client, __: Any, message: MQTTMessage) -> None:
        with suppress(UnicodeDecodeError):  # A topic that is not UTF-8 matches nothing of ours.
            if self._receiver and not message.topic.startswith(f"{self.prefix}/"):
                _pass_on(self._receiver, _, __, message)

    def _warn_once(self, trouble: str) -> None:
        if trouble != self._trouble and not self._closing.is_set():
            self._trouble = trouble
            text = f"the broker at {self.address} {trouble}; trying again until it works"
            self._notices.warn("broker", text)


def _pass_on(receiver: Receiver, _: Client, __: Any, message: MQTTMessage) -> None:
    receiver(message.topic, bytes(message.payload), bool(message.retain))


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


def parse_url(url: str) -> tuple[bool, str, int, str | None]:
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
        # Python 3.13 turned this on. It refuses an authority with no key usage extension, as
        # Mosquitto's manual makes them. The chain, the dates and the name are checked without it.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if certificate:
            reading = f"{certificate} with {key or 'its key'}"
            context.load_cert_chain(certificate, key, password="")  # Never prompt.
    except OSError as error:
        why = "it is not unencrypted PEM" if isinstance(error, ssl.SSLError) else error.strerror
        raise TruefuseError(f"cannot use {reading}: {why}") from None
    return context
