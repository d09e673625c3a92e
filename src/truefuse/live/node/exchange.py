"""A round's two exchanges: what is sent, how long to wait, and who was heard."""

import time
from collections.abc import Callable

import numpy as np

from truefuse.common.arrays import Floats
from truefuse.common.notices import Notices
from truefuse.live.node.clock import Schedule, SkewDetector
from truefuse.live.node.inbox import NodeInbox
from truefuse.live.node.messages import Flags, LinkMessage, Phase, Reason, RefusedError, Sealer
from truefuse.live.node.presence import BEACON_ROUNDS, Presence
from truefuse.live.node.reports import QUESTION
from truefuse.live.node.transport import Transport
from truefuse.live.settings import Settings
from truefuse.live.wire import Connection

_RECENT_ROUNDS = 3  # rounds
_NOTHING = np.empty(0)
_HINTS = {
    Reason.FORGED: "the two ends of a link share no key, or differ in formula, period or start",
    Reason.METHOD: "it runs another method or model than this node; give both the same",
    Reason.DIMENSION: "its method's options give messages of another size than this node's",
}


class Exchanger:
    """With `quiet`, an exchange for which the method has nothing sends nothing."""

    def __init__(
        self,
        settings: Settings,
        sealer: Sealer,
        transport: Transport,
        schedule: Schedule,
        quiet: bool,
        notices: Notices,
        stopping: Callable[[], bool],
        answer: Callable[[bytes], bytes],
    ) -> None:
        self._neighbours = list(settings.links)
        self._sealer, self._transport, self._schedule = sealer, transport, schedule
        self._quiet, self._notices, self._stopping = quiet, notices, stopping
        self._answer = answer
        self.skew = SkewDetector(settings.network.period)
        self.inbox = NodeInbox(sealer, self.skew)
        self.presence = Presence(settings.links, quiet, notices)
        self.deadlines_missed = dict.fromkeys(settings.links, 0)
        self.sent = dict.fromkeys(["messages", "numbers", "bytes"], 0)
        self._flags = Flags.NONE
        # The round and flags of the last message that left for each neighbour.
        self._told = dict.fromkeys(settings.links, (-BEACON_ROUNDS, Flags.NONE))
        self._missed: set[str] = set()
        self._looked = time.monotonic()

    def readings(self, round: int, values: Floats | None, sensor_silent: bool) -> dict[str, Floats]:
        """The first exchange: u then y, from each neighbour that sent them."""
        self._flags = Flags(self._quiet * Flags.QUIET + sensor_silent * Flags.SILENT)
        if values is None:
            self._send(self._to_tell_of_no_reading(round), round, Phase.READING, _NOTHING)
        else:
            self._send(self._neighbours, round, Phase.READING, values)
        arrived = self._await(round, Phase.READING)
        readings = {name: row for name, row in arrived.items() if row.size}
        self.presence.note_readings(readings)
        return readings

    def estimates(self, round: int, values: Floats | None) -> dict[str, Floats]:
        if values is not None:
            self._send(self._neighbours, round, Phase.ESTIMATE, values)
        return self._await(round, Phase.ESTIMATE)

    def end_round(self) -> list[str]:
        """The neighbours that took part: with a working sensor, and no message missing."""
        self.presence.end_round(self._transport.failures)
        missed, self._missed = self._missed, set()
        states = self.presence.states
        return [name for name in self._neighbours if states[name] == "up" and name not in missed]

    def receive(self) -> None:
        before, self._looked = self._looked, time.monotonic()
        answered = set()
        for packet, connection in self._transport.receive():
            if packet.startswith(QUESTION):
                if connection not in answered:  # An answer costs more than a question.
                    answered.add(connection)
                    self._transport.reply(connection, self._answer(packet))
                continue
            outcome = self.inbox.deliver(packet, time.monotonic() - before)
            if isinstance(outcome, LinkMessage):
                self.presence.note(outcome.sender, outcome.flags)
                self._transport.heard_on(connection, outcome.sender)
            else:
                self._note_refusal(outcome, connection)
        self.skew.report(self._notices)

    def _to_tell_of_no_reading(self, round: int) -> list[str]:
        """A quiet node tells only those for whom that is news, or a beacon is due."""
        return [
            name
            for name, (then, flags) in self._told.items()
            if not (self._quiet and flags == self._flags and 0 <= round - then < BEACON_ROUNDS)
        ]

    def _await(self, round: int, phase: Phase) -> dict[str, Floats]:
        deadline, grace = self._schedule.deadlines(round, phase)
        while True:
            # Taken before the last look, so that being preempted loses nothing that came in time.
            now = time.monotonic()
            self.receive()
            awaited = self.inbox.awaited(round, phase)
            # Grace for a quiet neighbour would be used up in most rounds, and make them all late.
            held_up = (
                n <= _RECENT_ROUNDS and not self.presence.is_quiet(k) for k, n in awaited.items()
            )
            left = (grace if any(held_up) else deadline) - now
            if left <= 0 or not awaited or self._stopping():
                break
            time.sleep(min(left, self._schedule.poll_interval))
        arrived = self.inbox.collect(round, phase)
        for name in self._neighbours:
            if name not in arrived and not self.presence.is_quiet_and_alive(name):
                self._miss(name)
        return arrived

    def _send(self, receivers: list[str], round: int, phase: Phase, values: Floats) -> None:
        numbers = int(np.isfinite(values).sum())
        for name in receivers:
            packet = self._sealer.seal(name, round, phase, time.time(), values, self._flags)
            if self._transport.send(name, packet):
                self._told[name] = round, self._flags
                self.sent["messages"] += 1
                self.sent["numbers"] += numbers
                self.sent["bytes"] += len(packet)

    def _miss(self, name: str) -> None:
        self._missed.add(name)
        self.deadlines_missed[name] += 1

    def _note_refusal(self, refusal: RefusedError, connection: Connection) -> None:
        reason, sender = refusal.reason, refusal.sender
        if reason is Reason.LATE and sender:
            if self.presence.is_quiet(sender):  # Only now is it known that one was due.
                self._miss(sender)
            self.presence.note(sender)
            self._transport.heard_on(connection, sender)
        elif reason is not Reason.EARLY:
            text = f"refused messages: {self.inbox.refused[reason]} {reason} so far"
            text += f", the last from {sender!r}" if sender else ""
            text += f"; {_HINTS[reason]}" if reason in _HINTS else ""
            self._notices.warn(f"{reason} {sender}", text, per_minute=1)
