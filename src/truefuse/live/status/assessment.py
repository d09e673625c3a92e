"""Combines the nodes' reports by majority, since any one of them may be a liar.

Nothing here judges a sensor. A fault is a node's alert, which comes from `diagnosis.verdicts`, and
silence is as the node reports it. `distrusted` is no verdict on a sensor: it says that the
neighbours' estimates give a node almost no weight, as when it sends false estimates.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from truefuse.live.node.clock import clock_limit
from truefuse.live.node.reports import NodeReport
from truefuse.live.settings import Settings
from truefuse.live.status.asking import Answer

# Below this, a neighbour has almost no weight in the estimate. `monitoring/rules.yml` has it too.
DISTRUSTED = 0.2
LEAST_ACCUSERS = 2


class Accusation(Struct):
    kind: str  # an alert's, or "distrusted"
    since: str | None = None


class NodeStatus(Struct):
    node: str
    address: str
    # `unreachable`: it gave no answer, but most of its neighbours that did answer hear it.
    state: Literal["up", "silent", "unreachable", "down"]
    why: str | None = None
    round: int | None = None
    coefficients: dict[str, float | None] | None = None
    clock_offset: float | None = None
    accuses: dict[str, Accusation] = {}
    accused_by: list[str] = []
    finding: Accusation | None = None
    unheard: list[str] = []
    rekeying: list[str] = []
    # Of its neighbourhood, itself included: who gives readings, and which of those are in doubt.
    voices: list[str] = []
    suspects: list[str] = []
    majority: Literal["safe", "at risk", "lost"] | None = None


class NetworkStatus(Struct):
    nodes: list[NodeStatus]
    clock_limit: float

    @property
    def sound(self) -> bool:
        return all(n.state == "up" and not n.finding and n.majority == "safe" for n in self.nodes)


def assess(nodes: Mapping[str, Settings], answers: Mapping[str, Answer | str]) -> NetworkStatus:
    reports = {name: found.report for name, found in answers.items() if isinstance(found, Answer)}
    statuses = {name: _from_own_report(nodes[name], answers[name]) for name in nodes}
    for name, status in statuses.items():
        judges = [other for other in nodes[name].links if other in reports]
        hearing = [other for other in judges if name not in statuses[other].unheard]
        if status.state == "down" and 2 * len(hearing) > len(judges):
            status.state = "unreachable"
        # Its own report counts against it, but not for it.
        judges += [name] if name in status.accuses else []
        status.accused_by = sorted(other for other in judges if name in statuses[other].accuses)
        accusations = [statuses[other].accuses[name] for other in status.accused_by]
        status.finding = _finding(accusations, max(LEAST_ACCUSERS, len(judges) // 2 + 1))
    found = {name for name, status in statuses.items() if status.finding}
    for name in reports:
        _assess_majority(statuses[name], found)
    period = next(iter(nodes.values())).network.period
    return NetworkStatus(list(statuses.values()), clock_limit(period))


def _from_own_report(settings: Settings, answer: Answer | str) -> NodeStatus:
    if isinstance(answer, str):
        return NodeStatus(settings.name, settings.address, "down", why=answer)
    report, own = answer.report, settings.name
    states = {name: report.neighbours.get(name, "gone") for name in settings.links}
    others = [name for name, state in states.items() if state == "up"]
    return NodeStatus(
        own,
        settings.address,
        "silent" if report.sensor_silent else "up",
        round=report.round,
        coefficients=report.coefficients,
        clock_offset=answer.clock_offset,
        accuses=_accusations(report, others, [own, *states]),
        unheard=[name for name, state in states.items() if state == "gone"],
        rekeying=[name for name in states if name in report.rekeying],
        voices=others if report.sensor_silent else [own, *others],
    )


def _accusations(report: NodeReport, heard: list[str], known: list[str]) -> dict[str, Accusation]:
    low = {n: Accusation("distrusted") for n in heard if report.trust.get(n, 1) < DISTRUSTED}
    return low | {a.node: Accusation(a.kind, a.since) for a in report.alerts if a.node in known}


def _finding(accusations: list[Accusation], quorum: int) -> Accusation | None:
    """With a `quorum` of alerts, the commonest kind of fault, since the median of its times."""
    alerts = [accusation for accusation in accusations if accusation.since]
    if len(alerts) < quorum:
        return Accusation("distrusted") if len(accusations) >= quorum else None
    kind = Counter(alert.kind for alert in alerts).most_common(1)[0][0]
    times = sorted(alert.since for alert in alerts if alert.kind == kind and alert.since)
    return Accusation(kind, times[len(times) // 2])


def _assess_majority(status: NodeStatus, found: set[str]) -> None:
    """A vote holds while liars are fewer than half. It is at risk if one more would end that."""
    status.suspects = [name for name in status.voices if name in found or name in status.accuses]
    spare = (len(status.voices) - 1) // 2 - len(status.suspects)
    status.majority = "safe" if spare > 0 else "at risk" if spare == 0 else "lost"
