"""The quantities that a `watch` follows, each with its own alerts and with what its owner knows."""

import hashlib
import math
from collections.abc import Container
from typing import NamedTuple

import msgspec

from truefuse.diagnosis.learnt.baseline import Baseline
from truefuse.diagnosis.online.monitor import Monitor
from truefuse.fleet.alerts.events import Event
from truefuse.fleet.alerts.evidence import RENAMED
from truefuse.fleet.alerts.state import Roster
from truefuse.fleet.alerts.tracker import AlertTracker, Outputs
from truefuse.fleet.owner.knowledge import Knowledge, for_diagnosis
from truefuse.fleet.owner.notes import Note, OpenFault
from truefuse.fleet.watch.model import Predictor
from truefuse.fleet.watch.notes import LiveNotes
from truefuse.readings.streams.rounds import StreamRound
from truefuse.readings.streams.selection import Selection

_ROUNDS_TO_RETURN = 10  # that a new name keeps its place for, when there is no room
_ROUNDS_AS_NEWCOMER = 100  # in which the silence of the name that it replaces is noticed


class CheckedPast(NamedTuple):
    """What `check` learnt from a log."""

    names: list[str]
    baseline: Baseline
    prediction: Predictor | None


class Followed(NamedTuple):
    """One quantity, as it was asked for."""

    name: str
    selection: Selection
    angle: bool = False
    on_change: bool = False
    knowledge: Knowledge = Knowledge()
    past: CheckedPast | None = None

    @property
    def subject(self) -> str:
        """A digest of what is measured. More topics or columns only bring more sensors."""
        past = self.past and [self.past.names, self.past.baseline.offset.tolist()]
        return digest([(self.selection.value or "").casefold(), self.angle, past])


def digest(parts: object) -> str:
    return hashlib.sha256(msgspec.msgpack.encode(parts)).hexdigest()


class QuantityWatch:
    """`label` is the quantity's name in findings: empty if it is the only one."""

    def __init__(self, asked: Followed, label: str, outputs: Outputs, notes: LiveNotes) -> None:
        self.asked, self._notes, past = asked, notes, asked.past
        names = list(past.names) if past else []
        self.tracker = AlertTracker(
            (
                Monitor(len(names), asked.angle, past and past.baseline),
                Roster(asked.subject, names),
            ),
            lambda name: not asked.selection.ignores(name),
            outputs,
            label,
            self._known,
        )
        self._held: dict[str, float] = {}
        # The names that have lately joined a fleet which was already learnt, with their rounds.
        self._newcomers: dict[str, int] = {}
        # The notes and nodes that the monitor's knowledge was made from, and when another begins.
        self._told: tuple[list[Note] | None, int, float] = None, 0, math.inf

    def faults(self) -> list[OpenFault]:
        return self.tracker.faults(self.asked.name)

    def judge(
        self, gathered: StreamRound, readings: dict[str, float], make_room: bool = False
    ) -> tuple[set[str], list[Event]]:
        """Returns the sensors that are retired from now, and the events. `readings` are its own."""
        tracker, now, predicted = self.tracker, gathered.time, None
        roster = tracker.roster
        for name in readings.keys() & roster.seen_once.keys():
            del roster.seen_once[name]
        joined = {name: roster.round for name in readings if not tracker.follows(name)}
        roster.seen_once |= joined
        if not tracker.monitor.learning:
            oldest = roster.round - _ROUNDS_AS_NEWCOMER
            self._newcomers = {n: at for n, at in self._newcomers.items() if at >= oldest} | joined
        tracker.enrol(readings)
        gone, events = self._take_up_notes(now, self._replaceable() if make_room else set())
        for name in gone:
            roster.seen_once.pop(name, None)
        if self.asked.on_change:
            self._held = readings = self._held | readings
        readings = {name: value for name, value in readings.items() if tracker.follows(name)}
        if self.asked.past and self.asked.past.prediction and readings:
            readings, predicted = self.asked.past.prediction.apply(readings, gathered.inputs)

        def inputs(name: str) -> list[object]:
            return list(gathered.inputs.get(name, {}).values())

        events += tracker.observe(now, readings, (), predicted, inputs)
        if any((event.event, event.kind) == ("opened", "silent") for event in events):
            for old, new in self._renamed(readings).items():
                events += tracker.remove({old}, now, RENAMED.format(new))
                gone, self._told = gone | {old}, (None, 0, math.inf)
        return gone, events

    def _renamed(self, heard: Container[str]) -> dict[str, str]:
        """The new name of each old one. A name that is still `heard`, with nulls, has failed."""
        names = self.tracker.roster.names
        newcomers = [place for place, name in enumerate(names) if name in self._newcomers]
        renamed = self.tracker.monitor.renamed(newcomers)
        return {
            names[old]: " or ".join(names[n] for n in new[:3])
            for old, new in renamed.items()
            if names[old] not in heard
        }

    def _replaceable(self) -> set[str]:
        """Those that --ignore leaves out, and names that came once and not again."""
        roster = self.tracker.roster
        oldest = roster.round - _ROUNDS_TO_RETURN
        once = {name for name, seen in roster.seen_once.items() if seen < oldest}
        return roster.retired | (set() if self.asked.on_change else once)

    def _take_up_notes(self, now: float, dropped: set[str]) -> tuple[set[str], list[Event]]:
        tracker, notes, name = self.tracker, self._notes.notes, self.asked.name
        told, nodes, until = self._told
        if told is notes and nodes == len(tracker.roster.names) and now < until and not dropped:
            return set(), []
        gone = {own for own in tracker.roster.names if self._notes.is_retired(name, own, now)}
        gone |= dropped
        events, names = tracker.remove(gone, now), tracker.roster.names
        tracker.take_knowledge(for_diagnosis(self.asked.knowledge, notes, name, names, True, now))
        times = [own for note in notes for own in (note.start, note.end) if own is not None]
        self._told = notes, len(names), min((own for own in times if own >= now), default=math.inf)
        return gone, events

    def _known(self, tracker: AlertTracker, now: float) -> set[str]:
        name = self.asked.name
        return self._notes.known(name, tracker.faults(name), now, tracker.roster.round)
