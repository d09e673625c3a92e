"""Which of a stream's findings are alerts: those that are sure, until they have plainly ended."""

from typing import NamedTuple

import numpy as np

from truefuse.common.arrays import Bools, Floats
from truefuse.diagnosis.findings import OUT_OF_RANGE
from truefuse.diagnosis.fleet import Fleet
from truefuse.diagnosis.learnt.profile import Profile
from truefuse.diagnosis.owner import WHOLE_FLEET, Owner
from truefuse.diagnosis.statistics import quantile
from truefuse.diagnosis.thresholds import DEFAULTS, Thresholds
from truefuse.diagnosis.verdicts import family
from truefuse.diagnosis.whole import Diagnosis


class Alert(NamedTuple):
    node: int
    kind: str
    since: float
    size: float = np.inf  # how wrong its values were when it opened, if that is its fault


class OpenFindings(NamedTuple):
    """Each is by node."""

    alerts: dict[int, Alert]
    suspects: dict[int, Alert]
    pending: dict[int, Alert]  # faulty in the last review, but not yet in alert


def error_sizes(
    residuals: Floats, expected: Floats, profile: Profile, settings: Thresholds
) -> Floats:
    """A machine's are shares of its output, so that a loss does not grow with the morning."""
    scale = np.maximum(np.abs(expected), settings.busy * profile.high) if profile.usual_rest else 1
    return np.asarray(np.abs(residuals) / scale)


def next_findings(
    before: OpenFindings,
    fleet: Fleet,
    found: Diagnosis,
    urgent: Bools,
    excused: Bools,
    settings: Thresholds,
) -> tuple[OpenFindings, list[Alert]]:
    """After a review; and the alerts that it opens. `urgent` nodes are those that called for it."""
    after, opened = OpenFindings({}, {}, {}), []
    lately = len(fleet.numbers) - settings.episode_gap
    unsettled = {e.node for e in found.episodes if e.sure and e.rounds[-1] >= lately}
    for node, verdict in enumerate(found.verdicts):
        now = finding_of(fleet, found, node, settings) if verdict.reason == "ongoing" else None
        old = before.alerts.get(node)
        sure = verdict.is_alarming
        is_silent = now and now.kind == "silent" and sure and not excused[node]
        if not is_silent and any(alert and alert.kind == OUT_OF_RANGE for alert in (old, now)):
            # Limits are followed round by round, as the record's older part has gaps.
            after.alerts.update({node: old} if old else {})
        elif now is None or (now.kind == "silent" and excused[node]):
            undecided = node in unsettled or verdict.reason in ("few rows", "dropout")
            if old and undecided and not (old.kind == "silent" and excused[node]):
                after.alerts[node] = old
        elif old and family(old.kind) == family(now.kind):
            if sure and now.size > settings.worse * old.size:
                opened.append(now)
            # Format 1 saved no size.
            after.alerts[node] = old._replace(size=now.size) if old.size == np.inf else old
        elif not sure:
            after.suspects[node] = now
        # A slow fault is tested again and again, so it must show twice running.
        elif urgent[node] or old or family(now.kind) != "wrong" or node in before.pending:
            opened.append(now)
        else:
            after.pending[node] = now
    for outage in found.outages:
        if outage.ongoing and not excused.all():
            old = before.alerts.get(WHOLE_FLEET)
            if old and old.kind == outage.kind:
                after.alerts[WHOLE_FLEET] = old
            else:
                opened.append(Alert(WHOLE_FLEET, outage.kind, outage.start))
    after.alerts.update({alert.node: alert for alert in opened})
    return after, opened


def with_ranges(
    before: OpenFindings, since: Floats, excess: Floats
) -> tuple[OpenFindings, list[Alert]]:
    """With an alert for each node that is out of range `since` some time; and the new ones."""
    alerts = {
        node: alert._replace(size=excess[node].item())
        if alert.kind == OUT_OF_RANGE and excess[node] > alert.size
        else alert
        for node, alert in before.alerts.items()
        if alert.kind != OUT_OF_RANGE or alert.since == since[node]
    }
    opened = [
        Alert(node, OUT_OF_RANGE, since[node].item(), excess[node].item())
        for node in np.flatnonzero((since == since) & (excess > 0)).tolist()
        if node not in alerts or alerts[node].kind != OUT_OF_RANGE
    ]
    alerts |= {alert.node: alert for alert in opened}
    if alerts == before.alerts:
        return before, []
    suspects = {node: own for node, own in before.suspects.items() if node not in alerts}
    return before._replace(alerts=alerts, suspects=suspects), opened


def unexplained(findings: OpenFindings, owner: Owner, paused: Bools) -> OpenFindings:
    """Without what the owner's notes explain."""

    def stands(alert: Alert) -> bool:
        if alert.node == WHOLE_FLEET:
            return not paused.all()
        renewal = owner.renewals.get(alert.node)
        if renewal and family(alert.kind) == "wrong" and alert.since <= renewal.start:
            return False
        return not paused[alert.node] and (alert.node, alert.kind) not in owner.harmless

    if all(stands(alert) for listed in findings for alert in listed.values()):
        return findings
    return OpenFindings(*({n: a for n, a in listed.items() if stands(a)} for listed in findings))


def finding_of(
    fleet: Fleet, found: Diagnosis, node: int, settings: Thresholds = DEFAULTS
) -> Alert | None:
    """Of a faulty or suspect node."""
    verdict = found.verdicts[node]
    if verdict.cause is None or verdict.since is None:
        return None
    alert = Alert(node, verdict.cause.fault.kind, float(fleet.clock[verdict.since]))
    if alert.kind == OUT_OF_RANGE:
        return alert._replace(size=abs(verdict.cause.fault.size - verdict.cause.fault.expected))
    if family(alert.kind) != "wrong" or not found.baseline or found.baseline.groups[node] < 0:
        return alert
    last = verdict.cause.rounds[-settings.mild_rows :]
    expected, profile = (
        found.expected[node, last],
        found.baseline.parts[found.baseline.groups[node]].profile,
    )
    sizes = error_sizes(
        fleet.less(fleet.readings[node, last], expected), expected, profile, settings
    )
    return alert._replace(size=quantile(sizes, 0.9, default=np.inf))
