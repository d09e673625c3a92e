"""Messages that wait for their exchange: at most one for each neighbour, round and phase."""

import time
from collections.abc import Mapping

from truefuse.common.arrays import Floats
from truefuse.live.node.clock import CATCH_UP, SkewDetector
from truefuse.live.node.messages import LinkMessage, Phase, Reason, RefusedError, Sealer

Exchange = tuple[int, int]  # round, phase


class NodeInbox:
    def __init__(self, sealer: Sealer, skew: SkewDetector) -> None:
        self._sealer = sealer
        self._skew = skew
        # Under one key a link only moves forward, which is what refuses a replay.
        self._newest: dict[str, Exchange] = {}
        self.refused = dict.fromkeys(Reason, 0)
        self._open: Exchange = (1, Phase.READING)
        self._waiting: dict[Exchange, dict[str, Floats]] = {}

    def progress(self) -> dict[str, Exchange]:
        """How far each link has come, by a digest of the key that it has come to."""
        return {ring.digest: self._last(name) for name, ring in self._sealer.rings.items()}

    def resume(self, progress: Mapping[str, Exchange]) -> None:
        self._newest.update(progress)
        for ring in self._sealer.rings.values():
            ring.resume(progress)

    def begin(self, round: int) -> None:
        """`round` is the next to run: forget what belongs to neither it nor those just after."""
        self._open = (round, Phase.READING)
        for exchange in [e for e in self._waiting if not round <= e[0] <= round + CATCH_UP]:
            del self._waiting[exchange]

    def deliver(self, packet: bytes, unread: float = 0.0) -> LinkMessage | RefusedError:
        """Keep or count a packet, which arrived at most `unread` seconds ago."""
        try:
            message = self._sealer.open(packet)
            self._skew.note(message.sender, message.sent - time.time(), unread)
            self._keep(message)
        except RefusedError as refusal:
            self.refused[refusal.reason] += 1
            return refusal
        return message

    def _keep(self, message: LinkMessage) -> None:
        sender, exchange = message.sender, (message.round, int(message.phase))
        if exchange <= self._last(sender):
            raise RefusedError(Reason.REPLAYED)
        # Before the link moves on, so that a clock that once ran ahead does not shut it for good.
        if message.round > self._open[0] + CATCH_UP:
            raise RefusedError(Reason.EARLY)
        self._newest[self._sealer.rings[sender].digest] = exchange
        if exchange < self._open:
            raise RefusedError(Reason.LATE, sender)
        self._waiting.setdefault(exchange, {})[sender] = message.values

    def awaited(self, round: int, phase: Phase) -> dict[str, int]:
        """For each neighbour that may yet send for this exchange, its rounds of silence."""
        latest = {name: self._last(name) for name in self._sealer.rings}
        return {name: round - last[0] for name, last in latest.items() if last < (round, phase)}

    def collect(self, round: int, phase: Phase) -> dict[str, Floats]:
        """Close an exchange, and return what has arrived for it."""
        self._open = (round, phase + 1)
        return self._waiting.pop((round, phase), {})

    def _last(self, neighbour: str) -> Exchange:
        return self._newest.get(self._sealer.rings[neighbour].digest, (0, Phase.ESTIMATE))
