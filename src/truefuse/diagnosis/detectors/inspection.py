"""One group's readings, and what is known of them so far. Every detector is given this."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from truefuse.common.arrays import Bools, Floats, Ints
from truefuse.diagnosis.findings import FAILURES, Span
from truefuse.diagnosis.fleet import Fleet, consensus
from truefuse.diagnosis.learnt.baseline import GroupBaseline
from truefuse.diagnosis.learnt.capacities import capacities
from truefuse.diagnosis.learnt.comparison import Calibrated, Comparison, calibrate, compare
from truefuse.diagnosis.learnt.learning import learn_baseline
from truefuse.diagnosis.learnt.profile import learn_profile
from truefuse.diagnosis.owner import Owner
from truefuse.diagnosis.statistics import long_runs
from truefuse.diagnosis.thresholds import Thresholds

Detector = Callable[["Inspection"], Iterable[Span]]


class Inspection:
    """Detectors run in turn, and what one finds has no vote in the next. Masks are (nodes, rounds).

    Attributes:
        fleet: The readings over the machines' capacities.
        reporting: The rounds in which any node of any group has a fresh reading.
        renewed: The nodes that are learnt afresh, and sound as they are found.
        renewals: For those, when their notes were made.
        failed: The readings that are stuck, dead, or have an impossible input.
        wrong: The readings that differ from their peers' for long, or surely.
    """

    def __init__(
        self,
        fleet: Fleet,
        given: GroupBaseline | None,
        reporting: Bools,
        owner: Owner,
        settings: Thresholds,
    ) -> None:
        self.renewals = np.full(len(fleet.readings), np.nan)
        self.renewals[list(owner.renewals)] = [made for _, made in owner.renewals.values()]
        if given:
            self.renewals[given.known & (given.renewed >= self.renewals)] = np.nan
        self.renewed = self.renewals == self.renewals
        given = given and replace(given, known=given.known & ~self.renewed)
        self.settings, self.given, self.reporting, self.owner = settings, given, reporting, owner
        self.tolerance = None if fleet.alone else owner.tolerance
        self.capacity = capacities(fleet, given, settings)
        self.fleet = fleet.per(self.capacity)
        self.profile = given.profile if given else learn_profile(self.fleet, settings)
        self.installed = given.known if given else np.zeros(len(fleet.readings), dtype=bool)
        self.present = (fleet.readings == fleet.readings) & reporting
        self.failed, self.wrong = np.zeros((2, *fleet.readings.shape), dtype=bool)
        self.spans: list[Span] = []

    def take(self, spans: list[Span]) -> None:
        """These are now all that has been found."""
        self.spans, wrong = spans, np.zeros_like(self.wrong)
        for span in spans:
            if span.kind in FAILURES:
                self.failed[span.node, span.start : span.stop] |= span.kind != "silent"
            elif span.sure or (span.lasting and span.rival is None):
                wrong[span.node, span.start : span.stop] = True
        if (wrong != self.wrong).any():
            self.wrong = wrong
            for outdated in "baseline", "sampled", "comparison":
                vars(self).pop(outdated, None)

    @cached_property
    def heard(self) -> Bools:
        """By node: whether it has any reading."""
        return np.asarray(self.present.any(axis=1))

    @cached_property
    def held(self) -> tuple[Ints, Bools]:
        """Each long run of one value, as node, start, stop and rows; and the readings in them."""
        holds, held = [np.empty((4, 0), dtype=np.int64)], np.zeros(self.present.shape, dtype=bool)
        for node, least in enumerate(self.profile.long_run(self.settings)):
            present = np.flatnonzero(self.present[node])
            values = self.fleet.readings[node, present]
            first, last = long_runs(values[1:] == values[:-1], least - 1).T
            if len(first):
                starts, stops = present[first], present[last] + 1
                holds.append(np.array([np.full(len(first), node), starts, stops, last - first + 1]))
                edges = np.zeros(held.shape[1] + 1, dtype=np.int8)
                edges[starts] = 1
                edges[stops] -= 1
                held[node] = np.cumsum(edges[:-1])
        return np.hstack(holds), held

    @cached_property
    def _activity(self) -> tuple[Bools, Bools, Bools]:
        fleet, profile, settings = self.fleet, self.profile, self.settings
        usable = self.present & ~self.failed
        if fleet.impossible is not None:
            usable &= ~fleet.impossible
        floor, ceiling = profile.floor[:, None], profile.ceiling[:, None]
        at_floor, at_ceiling = fleet.readings == floor, fleet.readings == ceiling
        clipped = usable & at_ceiling
        clipped &= 2 * clipped.sum(axis=0) >= usable.sum(axis=0) if clipped.any() else False
        # Only where some node is at rest or at a limit can the group be.
        special = at_floor | at_ceiling | profile.near_zero(fleet.readings)
        rounds = np.flatnonzero((usable & special).any(axis=0))
        part, voting = fleet.at(rounds), usable[:, rounds]
        typical = consensus(part, voting).typical
        active = usable.any(axis=0)
        # Under a formula nodes may work in turns, and one that should be busy is enough.
        active[rounds] = (profile.active(typical) & voting).any(axis=0)
        active[rounds] &= (profile.active(part.readings) & voting).any(axis=0)
        # A reading that is held at a limit says nothing while the others are near or past it.
        near_floor = ~(typical > floor + settings.off * profile.scatter)
        near_ceiling = ~(typical < ceiling - profile.limit_margin(settings))
        usable[:, rounds] &= ~(
            at_floor[:, rounds] & near_floor | at_ceiling[:, rounds] & near_ceiling
        )
        # So do the repeats of the few nodes that read less often than the log is written.
        slow = (profile.repeats > settings.stale) & (profile.resolution < profile.scatter)
        if 2 * slow.sum() < len(slow):
            usable[slow, 1:] &= fleet.readings[slow, 1:] != fleet.readings[slow, :-1]
        return active, usable & active, clipped

    @property
    def active(self) -> Bools:
        """By round: whether the group is at work."""
        return self._activity[0]

    @cached_property
    def due(self) -> Bools:
        """By round: whether a reading is to be expected. If a whole group has none, other groups
        show that it should, unless it sleeps whenever it is at rest."""
        unheard = self.reporting & ~(self.present & ~self.failed).any(axis=0)
        return np.asarray(self.active | unheard & (not self.profile.usual_rest))

    @property
    def usable(self) -> Bools:
        """The readings that can be compared."""
        return self._activity[1]

    @property
    def clipped(self) -> Bools:
        """The readings at a ceiling that most share. They vote, but are not compared."""
        return self._activity[2]

    @property
    def sound(self) -> Bools:
        return np.asarray(self.usable & ~self.wrong)

    @cached_property
    def sample(self) -> Ints:
        """The rounds to learn from: more, where each has only a few of the nodes."""
        eligible = np.asarray(self.usable.any(axis=0))
        filled = np.count_nonzero(self.usable) / max(eligible.sum() * len(self.usable), 1)
        return self.fleet.sample(eligible, self.settings.sampled_rounds * int(1 / (filled or 1)))

    def block_edges(self, count: int) -> Ints:
        """The rounds at which so many blocks of the sample begin, and the end."""
        inner = self.sample[np.arange(1, count) * len(self.sample) // count]
        return np.array([0, *inner, self.usable.shape[1]])

    @cached_property
    def baseline(self) -> GroupBaseline:
        return self.learnt_from(self.sound)

    def learnt_from(self, sound: Bools) -> GroupBaseline:
        return learn_baseline(
            self.fleet, self.sample, sound, self.profile, self.capacity, self.given, self.settings
        )

    @cached_property
    def sampled(self) -> Calibrated:
        """The sample's deviations, where they are still taken to be sound."""
        baseline, sound = self.baseline, self.sound[:, self.sample]
        part = self.fleet.at(self.sample)
        found = calibrate(part, baseline.offset, baseline.gain, sound, self.settings)
        return found._replace(deviations=np.where(sound, found.deviations, np.nan))

    @cached_property
    def comparison(self) -> Comparison:
        return self.compared(self.baseline, self.sound)

    def compared(self, baseline: GroupBaseline, sound: Bools) -> Comparison:
        found = compare(self.fleet, baseline, sound | self.clipped, self.settings)
        found.scores[~self.usable] = np.nan
        # While most nodes clip, they show only the least that there was to measure.
        clipping = np.flatnonzero(self.clipped.any(axis=0))
        found.scores[:, clipping] = np.minimum(found.scores[:, clipping], 0)
        return found

    def residuals(self, node: int, rounds: Ints | slice, comparison: Comparison) -> Floats:
        return self.fleet.less(self.fleet.readings[node, rounds], comparison.expected[node, rounds])
