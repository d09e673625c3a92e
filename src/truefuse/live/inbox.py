"""Messages that wait for their exchange: at most one for each neighbour, round and phase."""

import threading
import time
from collections.abc import Callable, Iterable, Mapping

from truefuse.common.arrays import Floats
from truefuse.live.clock import CATCH_UP, POLL, SkewWatch
from truefuse.live.messages import Message, Phase, Reason, RefusedError, Sealer

Exchange = tuple[int, int]  # round, phase


class Inbox:
    """The transport's thread delivers; the node's thread collects."""

    def __init__(self, sealer: Sealer, neighbours: Iterable[str], skew: SkewWatch) -> None:
        self._sealer = sealer
        self._skew = skew
        # Each link only moves forward, which is what refuses a replay.
        self.newest: dict[str, Exchange] = dict.fromkeys(neighbours, (0, Phase.ESTIMATE))
        self.refused = dict.fromkeys(Reason, 0)
        self._open: Exchange = (1, Phase.READING)
        self._waiting: dict[Exchange, dict[str, Floats]] = {}
        self._complete = threading.Condition()

    def resume(self, newest: Mapping[str, Exchange]) -> None:
        self.newest.update(newest)

    def begin(self, round: int) -> None:
        """`round` is the next to run: forget what belongs to neither it nor those just after."""
        with self._complete:
            self._open = (round, Phase.READING)
            self._waiting = {
                exchange: arrived
                for exchange, arrived in self._waiting.items()
                if round <= exchange[0] <= round + CATCH_UP
            }

    def deliver(self, packet: bytes) -> None:
        try:
            message = self._sealer.open(packet)
            self._skew.note(message.sender, message.sent - time.time())
            with self._complete:
                self._keep(message)
        except RefusedError as refusal:
            self.refused[refusal.reason] += 1

    def _keep(self, message: Message) -> None:
        exchange = (message.round, int(message.phase))
        if exchange <= self.newest[message.sender]:
            raise RefusedError(Reason.REPLAYED)
        # Before the link moves on, so that a clock that once ran ahead does not shut it for good.
        if message.round > self._open[0] + CATCH_UP:
            raise RefusedError(Reason.EARLY)
        self.newest[message.sender] = exchange
        if exchange < self._open:
            raise RefusedError(Reason.LATE)
        arrived = self._waiting.setdefault(exchange, {})
        arrived[message.sender] = message.values
        if len(arrived) == len(self.newest):
            self._complete.notify()

    def collect(
        self, round: int, phase: Phase, deadline: float, stopping: Callable[[], bool]
    ) -> dict[str, Floats]:
        """What has arrived when everyone is heard, or at `deadline` on the monotonic clock."""
        with self._complete:
            arrived = self._waiting.setdefault((round, phase), {})
            while len(arrived) < len(self.newest) and not stopping():
                if (left := deadline - time.monotonic()) <= 0:
                    break
                self._complete.wait(min(left, POLL))
            self._open = (round, phase + 1)
            return self._waiting.pop((round, phase))
