"""`state.msgpack`: what a node has learnt, and how far each link has come."""

import zlib
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import count
from pathlib import Path

import msgspec
from msgspec import Struct

from truefuse.common.errors import TruefuseError
from truefuse.common.formats import Versioned, refuse_newer
from truefuse.common.notices import Notices
from truefuse.common.output import write_atomically
from truefuse.engine.node import NodeState
from truefuse.live.settings import STATE_FILE

FORMAT = 1


class Checkpoint(Struct):
    network: bytes
    round: int
    # The last round and phase received, by a digest of the link's key: new keys start afresh.
    newest: dict[str, tuple[int, int]]
    node: NodeState


class _Envelope(Struct):
    format: int
    crc32: int
    checkpoint: bytes


class StateFile:
    """One node's state file. Writing is on its own thread, so that a slow disk costs no round."""

    def __init__(self, folder: Path, notices: Notices) -> None:
        self.path = folder / STATE_FILE
        self._notices = notices
        self._writer = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None

    def load(self) -> Checkpoint | None:
        for draft in self.path.parent.glob(f".{STATE_FILE}.*.tmp"):
            draft.unlink()
        if not self.path.exists():
            return None
        content = self.path.read_bytes()
        try:
            refuse_newer(msgspec.msgpack.decode(content, type=Versioned).number, FORMAT, "it")
            envelope = msgspec.msgpack.decode(content, type=_Envelope)
            if zlib.crc32(envelope.checkpoint) != envelope.crc32:
                raise ValueError("its checksum is wrong")
            return msgspec.msgpack.decode(envelope.checkpoint, type=Checkpoint)
        except TruefuseError as error:
            raise TruefuseError(f"{self.path}: {error}") from None
        except (msgspec.DecodeError, ValueError, RecursionError) as error:
            self.set_aside(f"is damaged ({error})")
            return None

    def set_aside(self, why: str) -> None:
        names = (self.path.with_name(f"{STATE_FILE}.damaged-{number}") for number in count(1))
        kept = self.path.rename(next(name for name in names if not name.exists()))
        self._notices.warn("state", f"{self.path} {why}; set aside as {kept.name}, starting afresh")

    def save(self, checkpoint: Checkpoint) -> None:
        """Start writing, unless the last write is still under way."""
        if self._writing is None or self._writing.done():
            self._writing = self._writer.submit(self._write, checkpoint)

    def close(self, checkpoint: Checkpoint | None) -> None:
        self._writer.shutdown()
        if checkpoint:
            self._write(checkpoint)

    def _write(self, checkpoint: Checkpoint) -> None:
        body = msgspec.msgpack.encode(checkpoint)
        content = msgspec.msgpack.encode(_Envelope(FORMAT, zlib.crc32(body), body))
        try:
            write_atomically(self.path, content, mode=0o600)
        except OSError as error:
            text = f"cannot save {self.path} ({error.strerror}); a restart would lose what is new"
            self._notices.warn("save", text, per_minute=1)
