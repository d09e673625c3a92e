"""What travels on a link, sealed with that link's key.

A message is a clear header (version, sender, receiver, round, phase), a random 24-byte nonce, and
under XChaCha20-Poly1305 a preamble and the values, as little-endian doubles. The preamble has the
sender's clock and flags, and digests of its method and its newest key. The seal also covers the
header and the network's fingerprint.
"""

import hashlib
import math
import struct
from enum import IntEnum, IntFlag, StrEnum
from typing import NamedTuple

import numpy as np
from nacl.secret import Aead

from truefuse.common.arrays import Floats
from truefuse.live.node.keys import HINT_SIZE, KeyRing
from truefuse.live.settings import Settings

VERSION = 2
_HEADER = struct.Struct("<B16s16sqB")
_DIGEST_SIZE = 4
_PREAMBLE = struct.Struct(f"<dB{_DIGEST_SIZE}s{HINT_SIZE}s")
_SHORTEST = _HEADER.size + Aead.NONCE_SIZE + Aead.MACBYTES
LONGEST = 4096


class Phase(IntEnum):
    READING = 0  # u then y, or nothing
    ESTIMATE = 1  # φ, then the method's fields


class Flags(IntFlag):
    NONE = 0
    QUIET = 1  # The sender's method leaves messages unsent.
    SILENT = 2  # The sender's sensor has stopped giving readings.
    SPARSE = 4  # A bit for each value says whether it follows.


class Reason(StrEnum):
    """Why a message was dropped."""

    OVERSIZED = "oversized"
    MALFORMED = "malformed"
    REFLECTED = "reflected"
    FORGED = "forged"
    METHOD = "method"
    DIMENSION = "dimension"
    REPLAYED = "replayed"
    LATE = "late"
    EARLY = "early"


class RefusedError(Exception):
    def __init__(self, reason: Reason, sender: str | None = None) -> None:
        """A `sender` is named only if the message is authentic."""
        self.reason, self.sender = reason, sender


class LinkMessage(NamedTuple):
    sender: str
    round: int
    phase: Phase
    sent: float
    values: Floats  # NaN for an entry that was left out
    flags: Flags


def name_tag(name: str) -> bytes:
    """A name at fixed length, fit for a header whatever its characters."""
    return hashlib.blake2b(name.encode(), digest_size=16).digest()


class Sealer:
    """Seals one node's messages, and opens those sent to it."""

    def __init__(
        self, settings: Settings, message_size: int = 0, method_source: bytes | None = None
    ) -> None:
        """`message_size` is how many numbers the method sends with φ included, if not just φ."""
        self._network = settings.network.fingerprint()
        self._method_digest = settings.network.method_digest(method_source)[:_DIGEST_SIZE]
        self._own = name_tag(settings.name)
        self._tags = {name: name_tag(name) for name in settings.links}
        self._names = {tag: name for name, tag in self._tags.items()}
        self.rings = {name: KeyRing(link) for name, link in settings.links.items()}
        dim = len(settings.network.design.coefficients)
        self._counts = {Phase.READING: (0, dim + 1), Phase.ESTIMATE: (message_size or dim,)}

    def rekey(self, settings: Settings) -> None:
        """Take the same links' keys from newer settings."""
        for name, link in settings.links.items():
            self.rings[name] = self.rings[name].renewed(link)

    def seal(
        self,
        receiver: str,
        round: int,
        phase: Phase,
        sent: float,
        values: Floats,
        flags: Flags = Flags.NONE,
    ) -> bytes:
        header = _HEADER.pack(VERSION, self._own, self._tags[receiver], round, phase)
        mask = b""
        if Flags.QUIET in flags and not (present := ~np.isnan(values)).all():
            flags, mask, values = flags | Flags.SPARSE, bytes(np.packbits(present)), values[present]
        ring = self.rings[receiver]
        preamble = _PREAMBLE.pack(sent, flags, self._method_digest, ring.hint)
        body = preamble + mask + values.astype("<f8").tobytes()
        return header + ring.seal(body, self._network + header)

    def open(self, packet: bytes) -> LinkMessage:
        """The message in `packet`, if a neighbour sealed it for this node. It may still be old."""
        if len(packet) > LONGEST:
            raise RefusedError(Reason.OVERSIZED)
        if len(packet) < _SHORTEST:
            raise RefusedError(Reason.MALFORMED)
        version, tag, receiver, round, phase = _HEADER.unpack_from(packet)
        if version != VERSION or phase not in self._counts:
            raise RefusedError(Reason.MALFORMED)
        if tag == self._own:
            raise RefusedError(Reason.REFLECTED)
        if receiver != self._own or tag not in self._names:
            raise RefusedError(Reason.FORGED)
        sender = self._names[tag]
        header, sealed = packet[: _HEADER.size], packet[_HEADER.size :]
        body = self.rings[sender].open(sealed, self._network + header)
        if body is None:
            raise RefusedError(Reason.FORGED)
        if len(body) < _PREAMBLE.size:
            raise RefusedError(Reason.MALFORMED, sender)
        sent, flags, method_digest, hint = _PREAMBLE.unpack_from(body)
        if method_digest != self._method_digest:
            raise RefusedError(Reason.METHOD, sender)
        if not math.isfinite(sent):
            raise RefusedError(Reason.MALFORMED, sender)
        self.rings[sender].note_hint(hint)
        values = self._values(sender, body[_PREAMBLE.size :], Phase(phase), flags & Flags.SPARSE)
        return LinkMessage(sender, round, Phase(phase), sent, values, Flags(flags))

    def _values(self, sender: str, packed: bytes, phase: Phase, sparse: int) -> Floats:
        full = self._counts[phase][-1]
        start = math.ceil(full / 8) if sparse else 0
        if len(packed) < start or (len(packed) - start) % 8:
            raise RefusedError(Reason.MALFORMED, sender)
        values = numbers = np.frombuffer(packed[start:], "<f8")
        if sparse:
            mask = np.unpackbits(np.frombuffer(packed[:start], np.uint8), count=full)
            if mask.sum() != len(numbers):
                raise RefusedError(Reason.DIMENSION, sender)
            values = np.full(full, np.nan)
            values[mask == 1] = numbers
        if len(values) not in self._counts[phase]:
            raise RefusedError(Reason.DIMENSION, sender)
        if not np.isfinite(numbers).all():
            raise RefusedError(Reason.MALFORMED, sender)
        return values
