"""From sensors to the devices that carry them. Channels that fail together are one finding."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from truefuse.diagnosis.findings import NodeVerdict
from truefuse.fleet.findings.assessment import OVER, Assessment

# The least overlap of two faults, as a share of the longer. Channels show one failure at different
# times: a frozen rain gauge shows nothing until it rains.
TOGETHER = 0.5
NAMED_CHANNELS = 4


class DeviceChannel(NamedTuple):
    """One sensor of one quantity."""

    findings: Assessment
    node: int

    @property
    def name(self) -> str:
        return self.findings.grid.names[self.node]

    @property
    def device(self) -> str:
        return self.findings.grid.device(self.node)

    @property
    def label(self) -> str:
        """What tells it from the other channels of its device."""
        grid = self.findings.grid
        return self.name if grid.sensors_of[self.device] > 1 else grid.quantity

    @property
    def verdict(self) -> NodeVerdict:
        return self.findings.diagnosis.verdicts[self.node]

    @property
    def kind(self) -> str:
        return self.verdict.cause.fault.kind if self.verdict.cause else ""

    @property
    def since(self) -> float:
        return float(self.findings.since[self.node])

    @property
    def until(self) -> float:
        cause = self.verdict.cause
        over = self.verdict.reason in OVER
        return float(self.findings.grid.times[cause.rounds[-1] if cause and over else -1])


class Device(NamedTuple):
    """A faulty or suspect device. Each of its `failures` lists channels that failed together."""

    name: str
    channels: int
    failures: list[list[DeviceChannel]]

    @property
    def worst(self) -> DeviceChannel:
        return self.failures[0][0]

    @property
    def affected(self) -> list[DeviceChannel]:
        return [channel for failure in self.failures for channel in failure]

    @property
    def verdict(self) -> str:
        return self.worst.verdict.verdict

    @property
    def kind(self) -> str:
        return _usual_kind(self.failures[0])

    @property
    def since(self) -> float:
        return min(channel.since for channel in self.failures[0])

    @property
    def ongoing(self) -> bool:
        return any(channel.verdict.reason == "ongoing" for channel in self.affected)

    @property
    def severity(self) -> float:
        return sum(channel.verdict.severity for channel in self.affected)

    @property
    def known(self) -> bool:
        return all(channel.node in channel.findings.known for channel in self.affected)

    @property
    def reasons(self) -> list[str]:
        return [self._reason(failure) for failure in self.failures]

    def _reason(self, failure: list[DeviceChannel]) -> str:
        first = failure[0]
        if len(failure) == 1:
            lead = f"{first.label}: " * (self.channels > 1)
            return lead + first.findings.evidence[first.node]
        kind = _usual_kind(failure)
        alike = all(channel.kind == kind for channel in failure)
        how = f"went wrong together ({'' if alike else 'mostly '}{kind})"
        if len(failure) == self.channels:
            return f"{'both' if self.channels == 2 else f'all {self.channels}'} channels {how}"
        labels = ", ".join(channel.label for channel in failure[:NAMED_CHANNELS])
        more = " and others" * (len(failure) > NAMED_CHANNELS)
        return f"{len(failure)} of its {self.channels} channels {how}: {labels}{more}"


def affected_devices(ranked: Sequence[DeviceChannel]) -> list[Device]:
    """`ranked` are all channels, the most serious first. A device is judged by its worst."""
    by_device = defaultdict(list)
    for channel in ranked:
        by_device[channel.device].append(channel)
    devices = []
    for name, channels in by_device.items():
        worst = channels[0].verdict.verdict
        if worst in ("faulty", "suspect"):
            wrong = [channel for channel in channels if channel.verdict.verdict == worst]
            devices.append(Device(name, len(channels), _failures(wrong)))
    return sorted(
        devices, key=lambda d: (d.verdict != "faulty", d.known, not d.ongoing, -d.severity)
    )


def _failures(channels: list[DeviceChannel]) -> list[list[DeviceChannel]]:
    failures: list[list[DeviceChannel]] = []
    for channel in channels:
        for failure in failures:
            if any(_together(channel, other) for other in failure):
                failure.append(channel)
                break
        else:
            failures.append([channel])
    return sorted(failures, key=lambda failure: -len(failure))


def _together(a: DeviceChannel, b: DeviceChannel) -> bool:
    shared = min(a.until, b.until) - max(a.since, b.since)
    return shared >= TOGETHER * max(a.until - a.since, b.until - b.since)


def _usual_kind(failure: list[DeviceChannel]) -> str:
    return Counter(channel.kind for channel in failure).most_common(1)[0][0]
