"""What a node says of itself when the operator asks, and the seals on question and answer.

A question holds nothing but a random challenge, so it can change nothing. The answer is bound to
that challenge, so an old one cannot be passed off as new, whatever the clocks say.
"""

import secrets
from collections.abc import Callable

import msgspec
from msgspec import Struct
from nacl.exceptions import CryptoError
from nacl.secret import Aead

from truefuse.fleet.alerts.events import OpenAlert
from truefuse.live.node.presence import State
from truefuse.live.settings import Settings

# A question starts with its mark, and a neighbour's message with a version.
QUESTION, _ANSWER = b"status?", b"status:"
WRONG_KEY = b"the question is not sealed with this node's status key"
_CHALLENGE_SIZE = 16


class NodeReport(Struct):
    time: float
    round: int
    sensor_silent: bool
    coefficients: dict[str, float | None]
    trust: dict[str, float]
    neighbours: dict[str, State]
    alerts: list[OpenAlert]
    # The neighbours that have yet to use their link's newest key.
    rekeying: list[str]


def answer(settings: Settings, question: bytes, report: Callable[[], NodeReport]) -> bytes:
    box = Aead(bytes.fromhex(settings.status_key))
    try:
        challenge = box.decrypt(question.removeprefix(QUESTION), QUESTION)
    except (CryptoError, ValueError):
        return WRONG_KEY
    return box.encrypt(msgspec.msgpack.encode(report()), _ANSWER + challenge)


class Question:
    """The operator's side, for one node and one asking."""

    def __init__(self, settings: Settings) -> None:
        self._box = Aead(bytes.fromhex(settings.status_key))
        self._challenge = secrets.token_bytes(_CHALLENGE_SIZE)
        self.packet = QUESTION + self._box.encrypt(self._challenge, QUESTION)

    def read(self, packet: bytes) -> NodeReport | None:
        """None unless that node wrote it, in answer to this question."""
        try:
            body = self._box.decrypt(packet, _ANSWER + self._challenge)
            return msgspec.msgpack.decode(body, type=NodeReport)
        except (CryptoError, ValueError, RecursionError, msgspec.DecodeError):
            return None
