"""A stream's diagnosis: `diagnose` runs on its record now and then, and alerts follow from it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from truefuse.common.arrays import Bools, Floats
from truefuse.common.errors import TruefuseError
from truefuse.diagnosis.baseline import Baseline
from truefuse.diagnosis.comparison import compare
from truefuse.diagnosis.findings import KINDS, NodeVerdict
from truefuse.diagnosis.fleet import Fleet, consensus
from truefuse.diagnosis.record import StreamRecord
from truefuse.diagnosis.schedule import SIGNS, Schedule
from truefuse.diagnosis.statistics import quantile
from truefuse.diagnosis.stored import from_arrays, to_arrays
from truefuse.diagnosis.thresholds import DEFAULTS, Thresholds
from truefuse.diagnosis.verdicts import family
from truefuse.diagnosis.whole import Diagnosis, diagnose

FORMAT = 2
WHOLE_FLEET = -1  # the node of an alert on an outage
LARGEST = 1e100


class Alert(NamedTuple):
    node: int
    kind: str
    since: float
    size: float = np.inf  # how far off its readings were when it opened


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
        self.alerts: dict[int, Alert] = {}
        self.suspects: dict[int, Alert] = {}
        self._pending: dict[int, Alert] = {}  # faulty in the last review, but not yet in alert
        self._record, self._schedule = StreamRecord(nodes, settings), Schedule(nodes, settings)
        self._last = np.full(nodes, np.nan)

    @property
    def nodes(self) -> int:
        return self._record.nodes

    @property
    def learning(self) -> bool:
        """Whether it has yet to see enough to judge by."""
        return self.baseline is None

    def add_nodes(self, count: int) -> None:
        """They come last, and are judged once a review has seen enough of them."""
        nodes = np.append(np.arange(self.nodes), np.full(count, -1))
        self.given, self.baseline = (b and b.select(nodes) for b in (self.given, self.baseline))
        self._record.add_nodes(count)
        self._schedule.add_nodes(count)
        self._last = np.append(self._last, np.full(count, np.nan))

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
        now = Fleet(
            readings[:, None], None if predicted is None else predicted[:, None], self.angle
        )
        step, urgent = self._compare(now)
        self._last = np.where(present, readings, self._last)
        ready = self.given or self._record.rounds >= self.settings.learning_rounds
        if ready and self._schedule.takes_review(self._record.rounds, bool(urgent.any())):
            before = self.alerts
            self._review(urgent, np.zeros_like(present) if excused is None else excused)
            step.opened.extend(a for n, a in self.alerts.items() if before.get(n) is not a)
            step.closed.extend(a for n, a in before.items() if self.alerts.get(n) is not a)
        step.flagged[[node for node in self.alerts if node != WHOLE_FLEET]] = True
        return step

    def _compare(self, now: Fleet) -> tuple[Step, Bools]:
        """What is expected in this round, and the nodes that call for a review."""
        settings, present = self.settings, np.isfinite(now.readings[:, 0])
        sizes = np.zeros(self.nodes + 1)  # the last is the whole fleet's
        sizes[list(self.alerts)] = [alert.size for alert in self.alerts.values()]
        alerted = (
            np.isin(np.arange(self.nodes), list(self.alerts)) if self.alerts else ~present & present
        )
        expected, typical = np.full((2, self.nodes), np.nan)
        flagged = np.zeros(self.nodes, dtype=bool)
        shown, seen = np.zeros((2, len(SIGNS), self.nodes), dtype=bool)
        needed = np.full(shown.shape, np.inf)
        if self.baseline is None:
            expected = typical = consensus(now, present[:, None]).typical[:, 0].copy()
        for group, part in enumerate(self.baseline.parts if self.baseline else []):
            assert self.baseline
            nodes, habits = self.baseline.members(group), part.habits
            own = now.of(nodes).per(part.capacity)
            here, values = present[nodes], own.readings[:, 0]
            voting = here & ~alerted[nodes]
            found = compare(own, part, (voting if voting.any() else here)[:, None], settings)
            should, scores = found.expected[:, 0], np.abs(found.scores[:, 0])
            level = found.shared + (0 if own.predicted is None else own.predicted[:, 0])
            level = values if own.alone else level
            active, zero = habits.active(level), habits.near_zero(values)
            expected[nodes] = part.capacity * np.where(active, should, level)
            typical[nodes] = level if not group else np.nan
            flagged[nodes] = active & (scores > part.extreme)
            distance = np.abs(own.less(values, should)) * part.capacity
            repeated = now.readings[nodes, 0] == self._last[nodes]
            at_limit = (values == habits.floor) | (values == habits.ceiling)
            shown[:, nodes] = [
                ~here,
                repeated & active & ~(at_limit & ~(scores > settings.off)),
                zero & (np.abs(should) > settings.busy * habits.high),
                flagged[nodes]
                & ~(distance < settings.worse * np.nan_to_num(sizes[nodes], posinf=0)),
                alerted[nodes] & active & (scores < settings.off),
            ]
            seen[:, nodes] = here & active | np.array([[True], [False], [False], [False], [False]])
            seen[-1, nodes] &= scores > part.extreme
            needed[:, nodes] = settings.episode_rows
            needed[0, nodes], needed[1, nodes] = (
                settings.long_silence(habits.usual_gap),
                habits.long_run(settings),
            )
            needed[-1, nodes] = settings.silent_rounds
        self._schedule.note(shown, seen)
        known = typical[typical == typical]
        mean = float(known.mean()) if len(known) else np.nan
        step = Step(expected, mean % 360 if self.angle else mean, flagged, [], [])
        return step, self._schedule.urgent(needed)

    def _review(self, urgent: Bools, excused: Bools) -> None:
        settings, fleet = self.settings, self._record.fleet(self.angle)
        long_wrong = [] if self.given else self._long_wrong(fleet)
        held = self.baseline.only_for(long_wrong) if long_wrong and self.baseline else None
        found = diagnose(fleet, self.given or held, settings=settings)
        if not self.baseline and np.count_nonzero(found.active) < settings.learning_rounds / 2:
            return
        self.baseline = found.baseline or self.baseline
        alerts, pending, self.suspects = {}, {}, {}
        for node, verdict in enumerate(found.verdicts):
            now, open_ = self._finding(fleet, found, node, verdict), self.alerts.get(node)
            if now is None or (now.kind == "silent" and excused[node]):
                if open_ and verdict.reason in ("few rows", "dropout") and not excused[node]:
                    alerts[node] = open_
                continue
            sure = verdict.verdict == "faulty"
            same = open_ and family(open_.kind) == family(now.kind)
            if open_ and same and not (sure and now.size > settings.worse * open_.size):
                alerts[node] = open_
            elif not sure:
                self.suspects[node] = now
            # A slow fault is tested again and again, so it must show twice running.
            elif urgent[node] or open_ or family(now.kind) != "wrong" or node in self._pending:
                alerts[node] = now
            else:
                pending[node] = now
        for outage in found.outages:
            if outage.ongoing and not excused.all():
                now = Alert(WHOLE_FLEET, outage.kind, outage.start)
                open_ = self.alerts.get(WHOLE_FLEET)
                alerts[WHOLE_FLEET] = open_ if open_ and open_.kind == now.kind else now
        for node in set(long_wrong) - alerts.keys():
            self._record.forget(node)
        self.alerts, self._pending = alerts, pending

    def _long_wrong(self, fleet: Fleet) -> list[int]:
        """The nodes whose wrong values fill most of the record, and must not become the norm."""
        middle = quantile(self._record.times[: fleet.unbroken or None])
        return [n for n, a in self.alerts.items() if family(a.kind) == "wrong" and a.since < middle]

    def _finding(
        self, fleet: Fleet, found: Diagnosis, node: int, verdict: NodeVerdict
    ) -> Alert | None:
        if verdict.reason != "ongoing" or verdict.cause is None or verdict.since is None:
            return None
        kind, last = verdict.cause.fault.kind, verdict.cause.rounds[-self.settings.mild_rows :]
        size = quantile(
            np.abs(fleet.less(fleet.readings[node, last], found.expected[node, last])), 0.9
        )
        since = float(self._record.times[verdict.since])
        return Alert(node, kind, since, size if family(kind) == "wrong" else np.inf)

    def state(self) -> dict[str, NDArray[Any]]:
        """All that `restore` needs, as plain arrays."""
        counts = [
            FORMAT,
            self.angle,
            self._record.rounds,
            self._schedule.reviewed,
            self._schedule.paid_until,
        ]
        arrays = self._record.state() | {
            "counts": np.array(counts, dtype=np.int64),
            "signs": self._schedule.counts.copy(),
            "last": self._last,
        }
        for name, listed in self._lists().items():
            rows = [(a.node, KINDS.index(a.kind), a.since, a.size) for a in listed.values()]
            arrays[name] = np.array(rows, dtype=float).reshape(-1, len(Alert._fields))
        for role, baseline in ("given", self.given), ("learnt", self.baseline):
            if baseline:
                arrays |= {f"{role}_{name}": part for name, part in to_arrays(baseline).items()}
        return arrays

    def _lists(self) -> dict[str, dict[int, Alert]]:
        return {"alerts": self.alerts, "suspects": self.suspects, "pending": self._pending}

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
                monitor._schedule.paid_until = min(paid, rounds + settings.recent_rounds)
                monitor._schedule.counts[:], monitor._last[:] = state["signs"], state["last"]
            for name, listed in monitor._lists().items():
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
