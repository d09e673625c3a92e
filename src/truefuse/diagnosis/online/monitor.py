"""A stream's diagnosis: `diagnose` runs on its record now and then, and alerts follow from it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from truefuse.common.arrays import Bools, Floats, Ints
from truefuse.common.errors import TruefuseError
from truefuse.diagnosis.detectors.limits import RangeState, follow_limits, hold_of
from truefuse.diagnosis.findings import KINDS
from truefuse.diagnosis.fleet import Fleet
from truefuse.diagnosis.learnt.baseline import Baseline
from truefuse.diagnosis.learnt.stored import from_arrays, to_arrays
from truefuse.diagnosis.online.alerts import (
    Alert,
    OpenFindings,
    next_findings,
    unexplained,
    with_ranges,
)
from truefuse.diagnosis.online.newest import newest_round
from truefuse.diagnosis.online.record import StreamRecord
from truefuse.diagnosis.online.schedule import ReviewSchedule
from truefuse.diagnosis.online.trends import jumped, nearing_limits, new_names
from truefuse.diagnosis.owner import NOTHING_KNOWN, WHOLE_FLEET, Limits, Owner
from truefuse.diagnosis.statistics import means, medians, quantile
from truefuse.diagnosis.thresholds import DEFAULTS, Thresholds
from truefuse.diagnosis.whole import diagnose

FORMAT = 2
LARGEST = 1e100
LARGE_MINORITY = 0.1  # In a large group, fewer nodes often jump at once by chance.


class Step(NamedTuple):
    expected: Floats  # NaN where it is not known
    consensus: float  # the largest group's typical reading; with a formula, the mean of those
    flagged: Bools  # where `expected` should be used in place of the reading
    opened: list[Alert]
    closed: list[Alert]


class Monitor:
    """Follows a fleet. A node that is faulty now has one alert; a new fault takes its place.

    >>> rng, monitor = np.random.default_rng(0), Monitor(5)
    >>> for time in range(220):
    ...     jump = np.array([0, 0, 0, 2 * (time >= 200), 0])
    ...     step = monitor.update(time, 20 + 0.1 * rng.normal(size=5) + jump)
    >>> [alert[:3] for alert in monitor.alerts.values()]
    [(3, 'offset', 200.0)]
    """

    def __init__(
        self,
        nodes: int,
        angle: bool = False,
        baseline: Baseline | None = None,
        settings: Thresholds = DEFAULTS,
    ) -> None:
        self.angle, self.given, self.baseline, self.settings = angle, baseline, baseline, settings
        self.findings = OpenFindings({}, {}, {})
        self.split: set[int] = set()  # in the last review, on either side of a split group
        self._record, self._schedule = (
            StreamRecord(nodes, settings),
            ReviewSchedule(nodes, settings),
        )
        self._last, self._ranges = np.full(nodes, np.nan), RangeState.at_first(nodes)
        self._owner = NOTHING_KNOWN

    @property
    def alerts(self) -> dict[int, Alert]:
        return self.findings.alerts

    @property
    def nodes(self) -> int:
        return self._record.nodes

    @property
    def time(self) -> float | None:
        """Of the last round."""
        return self._record.times[-1].item() if self._record.rounds else None

    @property
    def learning(self) -> bool:
        """Whether it has yet to see enough to judge by."""
        return self.baseline is None

    def nearing(self) -> list[int]:
        """The nodes that are on their way out of the owner's limits, and not yet `out of range`."""
        if self._owner.limits is None:
            return []
        moving = nearing_limits(self._record.readings, self._owner.limits, self.settings)
        outside, held = np.isfinite(self._ranges.left[:, 0]), np.isfinite(self._ranges.since[:, 0])
        reporting = np.isfinite(self._record.readings[:, -self.settings.silent_rounds :]).any(1)
        return list(np.flatnonzero((moving | outside) & ~held & reporting).tolist())

    def renamed(self, newcomers: list[int]) -> dict[int, Ints]:
        """The silent nodes that seem to have been renamed, with the newcomers they may be."""
        silent = [n for n, own in self.alerts.items() if own.kind == "silent" and n != WHOLE_FLEET]
        return new_names(
            self._record.readings, self._record.times, silent, newcomers, self.settings
        )

    def take_knowledge(self, owner: Owner) -> None:
        """It counts from the next round. It is not part of the `state`."""
        if owner != self._owner:
            self._schedule.force_review()
        self._owner = owner

    def keep_nodes(self, nodes: Ints) -> None:
        """Forget the others, with their alerts. Give the owner's knowledge anew after this."""
        kept = (b and b.select(nodes) for b in (self.given, self.baseline))
        self.given, self.baseline = (b if b and b.parts else None for b in kept)
        self._record.keep_nodes(nodes)
        self._schedule.counts = self._schedule.counts[..., nodes]
        self._last = self._last[nodes]
        self._ranges = RangeState(*(part[nodes] for part in self._ranges))
        places = {old: new for new, old in enumerate(nodes.tolist())} | {WHOLE_FLEET: WHOLE_FLEET}
        self.split = {places[node] for node in self.split if node in places}
        self.findings = OpenFindings(
            *(
                {places[n]: a._replace(node=places[n]) for n, a in listed.items() if n in places}
                for listed in self.findings
            )
        )
        self._owner = NOTHING_KNOWN

    def add_nodes(self, count: int) -> None:
        """They come last, and are judged once a review has seen enough of them."""
        nodes = np.append(np.arange(self.nodes), np.full(count, -1))
        self.given, self.baseline = (b and b.select(nodes) for b in (self.given, self.baseline))
        self._record.add_nodes(count)
        self._schedule.add_nodes(count)
        self._last = np.append(self._last, np.full(count, np.nan))
        self._ranges = RangeState(*np.hstack([self._ranges, RangeState.at_first(count)]))

    @np.errstate(all="ignore")
    def update(
        self,
        time: float,
        readings: Floats,
        predicted: Floats | None = None,
        excused: Bools | None = None,
    ) -> Step:
        """Take one round, with NaN for no reading. `predicted` is by a formula, if there is one.

        The `excused` nodes are not called silent.
        """
        if not self.nodes:
            return Step(np.empty(0), np.nan, np.empty(0, dtype=bool), [], [])
        present = np.abs(readings) < LARGEST
        if predicted is not None:
            predicted = np.where(np.abs(predicted) < LARGEST, predicted, np.nan)
            present &= predicted == predicted
        readings = np.where(present, readings, np.nan)
        self._record.append(time, readings, predicted)
        owner, before = self._owner, self.alerts
        # After a pause, it takes a few rounds to show whether an earlier fault is still there.
        paused = owner.paused(self.nodes, self._record.times[-self.settings.episode_gap - 2 :])
        readings = np.where(paused[:, -1], np.nan, readings)
        now = Fleet(
            readings[:, None], None if predicted is None else predicted[:, None], self.angle
        )
        sizes = np.full(self.nodes + 1, np.nan)  # the last is the whole fleet's
        sizes[list(before)] = [alert.size for alert in before.values()]
        repeated, self._last = readings == self._last, np.where(present, readings, self._last)
        newest = newest_round(
            now, self.baseline, repeated, sizes[:-1], owner.tolerance, self.settings
        )
        urgent, rounds = self._schedule.note(newest.signs), self._record.rounds
        opened, outage = [], before.get(WHOLE_FLEET)
        if outage and outage.kind == "silent" and present.any():
            self._schedule.force_review()
        if rounds == self.settings.learning_rounds and not self.baseline:
            self._schedule.force_review()
        ready = self.given or rounds >= self.settings.learning_rounds
        if ready and self._schedule.takes_review(rounds, bool(urgent.any())):
            opened = self._review(urgent, np.zeros_like(present) if excused is None else excused)
        opened += self._follow_limits(readings, paused[:, -1])
        self.findings = unexplained(self.findings, owner, np.asarray(paused.any(axis=1)))
        opened = [alert for alert in opened if self.alerts.get(alert.node) is alert]
        lasting = self.alerts.keys() - {alert.node for alert in opened}
        closed = [alert for node, alert in before.items() if node not in lasting]
        newest.far[[node for node in self.alerts if node != WHOLE_FLEET]] = True
        typical = float(means(newest.typical))
        return Step(
            newest.expected, typical % 360 if self.angle else typical, newest.far, opened, closed
        )

    def _follow_limits(self, readings: Floats, paused: Bools) -> list[Alert]:
        """This needs no review, and so no learning. Returns the alerts that it opens."""
        limits, times, settings = self._owner.limits, self._record.times, self.settings
        if limits is None and np.isnan(self._ranges.since).all():
            return []
        excess = np.where(paused, -1, (limits or Limits()).excess(readings))
        hold = hold_of(self._owner, times, settings)
        self._ranges = follow_limits(self._ranges, excess[:, None], times[-1:], hold, settings)
        self.findings, opened = with_ranges(self.findings, self._ranges.since[:, 0], excess)
        return opened

    def _review(self, urgent: Bools, excused: Bools) -> list[Alert]:
        settings, fleet = self.settings, self._record.fleet(self.angle)
        # Wrong values that fill most of the record must not become the norm.
        middle = -np.inf if self.given else quantile(fleet.clock[: fleet.unbroken or None])
        long_wrong = [n for n, a in self.alerts.items() if a.size < np.inf and a.since < middle]
        unlearnt = long_wrong + self._jumped_together(fleet)
        held = self.baseline.only_for(unlearnt) if unlearnt and self.baseline else None
        found = diagnose(fleet, self.given or held, settings=settings, owner=self._owner)
        if not self.baseline and np.count_nonzero(found.active) < settings.learning_rounds / 2:
            return []
        self.baseline = found.baseline or self.baseline
        self.split = {node for node, verdict in enumerate(found.verdicts) if verdict.is_split}
        self.findings, opened = next_findings(
            self.findings, fleet, found, urgent, excused, settings
        )
        for node in set(long_wrong) - self.alerts.keys():
            self._record.forget(node)
        return opened

    def _jumped_together(self, fleet: Fleet) -> list[int]:
        """In a short record, a few wrong rounds of a large minority of a group would be learnt as
        its noise. Such nodes are judged by the last baseline until their rounds show a change.

        Nodes that moved away smoothly do not count. Sound ones with cycles of their own do that,
        as the peers that a short record gave them fall out of step.
        """
        if not self.baseline or self._record.rounds >= self.settings.recent_rounds:
            return []
        far, nodes = self._schedule.rounds_of("far"), []
        for members in map(self.baseline.members, range(len(self.baseline.parts))):
            # One far round is a spike, of which some fleets have many.
            own = members[(far[members] > 1) & (far[members] <= self.settings.mild_rows)]
            if len(own) > 1:
                values = fleet.readings - (0 if fleet.predicted is None else fleet.predicted)
                own = own[
                    jumped(fleet.less(values[own], medians(values[members].T)), self.settings)
                ]
            if len(own) > 1 and LARGE_MINORITY <= len(own) / len(members) < 0.5:
                nodes += own.tolist()
        return nodes

    def state(self) -> dict[str, NDArray[Any]]:
        """All that `restore` needs, as plain arrays."""
        counts = [
            FORMAT,
            self.angle,
            self._record.rounds,
            self._schedule.reviewed,
            self._schedule.budget_used_until,
        ]
        arrays = self._record.state() | {
            "counts": np.array(counts, dtype=np.int64),
            "signs": self._schedule.counts.copy(),
            "last": self._last,
            "ranges": np.array(self._ranges),
        }
        for name, listed in self.findings._asdict().items():
            rows = [(a.node, KINDS.index(a.kind), a.since, a.size) for a in listed.values()]
            arrays[name] = np.array(rows, dtype=float).reshape(-1, len(Alert._fields))
        for role, baseline in ("given", self.given), ("learnt", self.baseline):
            if baseline:
                arrays |= {f"{role}_{name}": part for name, part in to_arrays(baseline).items()}
        return arrays

    @classmethod
    def restore(
        cls, state: Mapping[str, NDArray[Any]], settings: Thresholds = DEFAULTS
    ) -> "Monitor":
        """From either format. The counters of format 1 have no use, and its record stands."""
        try:
            version, angle, rounds, reviewed, paid = (int(count) for count in state["counts"])
            if version not in (1, FORMAT):
                raise ValueError("another format")
            record = StreamRecord.restore(state, rounds, settings)
            monitor = cls(record.nodes, bool(angle), settings=settings)
            monitor._record, monitor._schedule.reviewed = record, record.rounds
            if version == FORMAT:
                monitor._schedule.reviewed = min(reviewed, rounds)
                monitor._schedule.budget_used_until = min(paid, rounds + settings.recent_rounds)
                monitor._schedule.counts[:], monitor._last[:] = state["signs"], state["last"]
            if "ranges" in state:
                shape = len(RangeState._fields), record.nodes, 1
                monitor._ranges = RangeState(*state["ranges"].astype(float).reshape(shape))
            for name, listed in monitor.findings._asdict().items():
                for node, kind, *numbers in state.get(name, np.empty(0)).tolist():
                    place = range(WHOLE_FLEET, record.nodes).index(int(node)) + WHOLE_FLEET
                    listed[place] = Alert(place, KINDS[int(kind)], *numbers)
            monitor.given, monitor.baseline = (
                _part(state, role, record.nodes) for role in ("given_", "learnt_")
            )
        except (KeyError, IndexError, TypeError, ValueError, OverflowError) as error:
            raise TruefuseError(f"the saved state of the alerts is damaged: {error}") from None
        return monitor


def _part(state: Mapping[str, NDArray[Any]], role: str, nodes: int) -> Baseline | None:
    arrays = {name.removeprefix(role): state[name] for name in state if name.startswith(role)}
    baseline = from_arrays(arrays) if arrays else None
    if baseline and len(baseline.groups) != nodes:
        raise ValueError("its baseline is of another fleet")
    return baseline
