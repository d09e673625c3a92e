"""Detects sensors that are silent and neighbours that are gone.

A neighbour is `quiet` if its method saves traffic by leaving messages unsent.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from truefuse.common.notices import Notices
from truefuse.diagnosis.thresholds import DEFAULTS
from truefuse.live.node.messages import Flags
from truefuse.readings.streams.pace import Pace

# A neighbour is gone after as many rounds as make any sensor silent.
ABSENT_ROUNDS = DEFAULTS.silent_rounds
# A quiet node sends an empty message, a beacon, after this many rounds with nothing to send.
BEACON_ROUNDS = 20
_QUIET_ABSENT_ROUNDS = 2 * BEACON_ROUNDS + 5  # so that one beacon may be lost

# `silent`: its node sends messages, but has no readings. `gone`: nothing comes from it.
State = Literal["up", "silent", "gone"]


class OwnSensor:
    """Only a sensor's own node can tell that it has stopped, if readings are not all sent on."""

    def __init__(self, notices: Notices) -> None:
        self.silent = False
        self._notices = notices
        self._rounds = 0
        self._pace: Pace | None = None

    def note(self, has_reading: bool) -> None:
        self._rounds += 1
        if has_reading:
            self._pace = self._pace or Pace(self._rounds)
            self._pace.note(self._rounds)
        pace = self._pace or Pace(0)
        gap = self._rounds - pace.last
        was, self.silent = self.silent, bool(gap >= DEFAULTS.long_silence(pace.usual_gap))
        if self.silent and not was:
            self._notices.warn("sensor", f"this node has had no reading for {gap:.0f} rounds", 5)
        elif was and not self.silent:
            self._notices.tell_sparingly("sensor back", "this node has readings again", 5)


@dataclass
class _Neighbour:
    flags: Flags
    met: bool = False
    unheard: int = 0  # in rounds that we ran, so that our own delays do not count against it
    unread: int = ABSENT_ROUNDS  # likewise, since its last reading
    state: State = "up"
    told: set[str] = field(default_factory=lambda: {""})  # the causes given since it went


class Presence:
    def __init__(self, neighbours: Iterable[str], quiet: bool, notices: Notices) -> None:
        """Until its first message, a neighbour is taken to be as `quiet` as this node."""
        flags = Flags.QUIET if quiet else Flags.NONE
        self._neighbours = {name: _Neighbour(flags) for name in neighbours}
        self._notices = notices

    @property
    def states(self) -> dict[str, State]:
        return {name: neighbour.state for name, neighbour in self._neighbours.items()}

    def is_quiet(self, name: str) -> bool:
        return Flags.QUIET in self._neighbours[name].flags

    def is_quiet_and_alive(self, name: str) -> bool:
        """Is it quiet by choice, with no beacon overdue?"""
        neighbour = self._neighbours[name]
        return self.is_quiet(name) and neighbour.met and neighbour.unheard <= BEACON_ROUNDS

    def note(self, name: str, flags: Flags | None = None) -> None:
        """A new message has come, even if too late to be read."""
        neighbour = self._neighbours[name]
        neighbour.met, neighbour.unheard = True, 0
        if flags is not None:
            neighbour.flags = flags

    def note_readings(self, senders: Iterable[str]) -> None:
        for name in senders:
            self._neighbours[name].unread = 0

    def end_round(self, failures: Mapping[str, str]) -> None:
        """`failures` says why a neighbour could not be called."""
        for name, neighbour in self._neighbours.items():
            limit = _QUIET_ABSENT_ROUNDS if self.is_quiet(name) else ABSENT_ROUNDS
            # One whose readings still count cannot hide from accusation by calling itself silent.
            silent = Flags.SILENT in neighbour.flags and neighbour.unread >= ABSENT_ROUNDS
            state: State = "silent" if silent else "up"
            if neighbour.unheard >= limit:
                state = "gone"
            why = failures.get(name, "") if state == "gone" else ""
            if state != neighbour.state or why not in neighbour.told:
                neighbour.told = {"", why, *(neighbour.told if state == "gone" else ())}
                neighbour.state = state
                self._announce(name, neighbour, why)
            neighbour.unheard += 1
            neighbour.unread += 1

    def _announce(self, name: str, neighbour: _Neighbour, why: str) -> None:
        if neighbour.state == "gone":
            text = f"nothing has come from {name!r} for {neighbour.unheard} rounds"
            self._notices.warn(f"gone {name}", ": ".join(filter(None, [text, why])), 5)
        elif neighbour.state == "silent":
            self._notices.warn(f"silent {name}", f"{name!r} is up, but its sensor is silent", 5)
        else:
            self._notices.tell_sparingly(f"back {name}", f"{name!r} is back", 5)
