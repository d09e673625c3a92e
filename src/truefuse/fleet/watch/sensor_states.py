"""Each sensor's present verdict, which the status page and Home Assistant both show."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from truefuse.diagnosis.learnt.baseline import Baseline
from truefuse.fleet.alerts.events import OpenAlert
from truefuse.fleet.owner.notes import EVERY_NODE, Note
from truefuse.fleet.watch.notes import is_under_way
from truefuse.fleet.watch.quantities import QuantityWatch
from truefuse.fleet.watch.site import WatchedSite


class SensorState(NamedTuple):
    node: str
    label: str  # of its quantity, if that is one of several
    verdict: str
    finding: OpenAlert | None = None  # why it is faulty or suspect
    outage: OpenAlert | None = None  # an alert of the whole fleet
    in_maintenance: bool = False
    group: int = -1  # the learnt one, or -1 if it has none yet
    reading: float | None = None
    expected: float | None = None


class _LastRound(NamedTuple):
    names: list[str]
    baseline: Baseline | None
    latest: dict[str, tuple[float, float | None]]  # each sensor's last reading, and the expected


class SensorStates:
    """`take_round` runs in the watcher's loop, and any thread may call the rest.

    A sensor with no finding is `ok` only if it is being judged: it has given a reading, it has
    peers, a formula or limits, and neither an outage nor maintenance is under way.
    """

    def __init__(self, site: WatchedSite) -> None:
        self._site = site
        self._last = {
            own.label: _LastRound(list(own.roster.names), own.monitor.baseline, {})
            for own in site.trackers
        }
        self._judged = site.trackers[0].monitor.time or time.time(), time.monotonic()

    def take_round(self, when: float) -> dict[str, dict[str, float]]:
        """Returns what each quantity's sensors were expected to read. Until something is learnt
        that is nothing, as the fleet's median is no guide to a freezer among fridges."""
        self._judged, expected = (when, time.monotonic()), {}
        for own in self._site.trackers:
            names, (_, learnt, before) = list(own.roster.names), self._last[own.label]
            expected[own.label] = known = own.expected if learnt else {}
            latest = {name: before[name] for name in names if name in before}
            latest |= {n: (value, known.get(n)) for n, value in own.readings.items()}
            self._last[own.label] = _LastRound(names, own.monitor.baseline, latest)
        return expected

    @property
    def rounds(self) -> int:
        return self._site.roster.round

    @property
    def now(self) -> float:
        """By the readings' clock, which is that of the notes."""
        when, at = self._judged
        return when + time.monotonic() - at

    def is_under_way(self, note: Note) -> bool:
        return is_under_way(note, self.now)

    def current(self, notes: Sequence[Note] | None = None) -> list[SensorState]:
        """By default, with the notes that the watcher has taken up."""
        notes = self._site.notes.notes if notes is None else notes
        paused = [note for note in notes if self.is_under_way(note)]
        return [state for own in self._site.quantities for state in self._of(own, paused)]

    def _of(self, quantity: QuantityWatch, maintenance: list[Note]) -> Iterator[SensorState]:
        tracker, asked = quantity.tracker, quantity.asked
        names, baseline, latest = self._last[tracker.label]
        found = {own.node: ("suspect", own) for own in tracker.suspects}
        # Of two alerts of the whole fleet, one that is not known counts.
        alerts = sorted(tracker.alerts, key=lambda alert: not alert.known)
        found |= {own.node: ("faulty", own) for own in alerts}
        outage = found[EVERY_NODE][1] if EVERY_NODE in found else None
        paused = {note.node for note in maintenance if note.quantity in (None, asked.name)}
        groups = baseline.groups.tolist() if baseline else [-1] * len(names)
        sizes, by_formula = Counter(groups), asked.past and asked.past.prediction
        for name, group in zip(names, groups, strict=True):
            if name in tracker.roster.retired:
                continue
            in_maintenance = name in paused or EVERY_NODE in paused
            compared = group >= 0 and (sizes[group] > 1 or by_formula)
            judged = (compared or asked.knowledge.limits) and name in latest
            usual = "ok" if judged and not (outage or in_maintenance) else "unknown"
            verdict, finding = found.get(name, (usual, None))
            silent = any(own and own.kind == "silent" for own in (outage, finding))
            reading, expected = (None, None) if silent else latest.get(name, (None, None))
            yield SensorState(
                name,
                tracker.label,
                verdict,
                finding,
                outage,
                in_maintenance,
                group,
                reading,
                expected,
            )
