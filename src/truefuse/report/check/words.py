"""The findings of `check` and `fit` in words, for the terminal and the page."""

import math
from collections import Counter, defaultdict
from typing import NamedTuple

from truefuse.common.text import amount, counted, some
from truefuse.diagnosis.findings import Episode, Outage
from truefuse.fleet.findings.assessment import Assessment
from truefuse.fleet.findings.devices import Device, DeviceChannel
from truefuse.fleet.findings.evidence import of_episode, percent
from truefuse.fleet.findings.overview import Overview

CHANGES = {"new": "New", "open": "Still open", "mended": "Mended"}


class NodeRow(NamedTuple):
    node: str
    verdict: str
    kind: str
    since: str
    shortfall: str
    evidence: str


class DeviceRow(NamedTuple):
    device: str
    verdict: str
    kind: str
    since: str
    mark: str  # `known`, or how it stands to the baseline
    reason: str


class OutageRow(NamedTuple):
    kind: str
    start: str
    end: str
    quantities: str  # empty if it is all of them


class EpisodeRow(NamedTuple):
    node: str
    start: str
    end: str
    kind: str
    lost: str
    evidence: str


def headline(overview: Overview) -> str:
    states = {channel.device: channel.verdict.verdict for channel in reversed(overview.channels)}
    noun = "device" if len(states) < len(overview.channels) else "node"
    faulty, suspects = (
        [device for device in overview.devices if device.verdict == verdict]
        for verdict in ("faulty", "suspect")
    )
    judged = {c.device for c in overview.channels if c.verdict.verdict != "unknown"}
    if faulty:
        names = some(device.name + " (known)" * device.known for device in faulty)
        verb = "are" if faulty[1:] else "is"
        words = f"{len(faulty):,} of {counted(len(states), noun)} {verb} faulty: {names}"
    elif all(part.divided for part in overview.parts):
        words = "No majority of the nodes agrees, so they cannot be judged"
    elif not judged:
        words = f"No {noun} can be judged"
    else:
        words = f"No {noun} is surely faulty" if suspects else f"No {noun} has a lasting fault"
    if suspects:
        names = some(device.name for device in suspects)
        words += f"; {len(suspects):,} {'are' if suspects[1:] else 'is'} suspect: {names}"
    if 0 < len(judged) < len(states):
        words += f"; {len(states) - len(judged):,} cannot be judged"
    if overview.failed:
        words += f"; {some(overview.failed, 3)} could not be checked"
    if outage := next((o for o in outage_rows(overview) if o.end == "ongoing"), None):
        words = f"{outage_sentence(outage)} {words}"
    count = len(overview.episodes) + sum(part.diagnosis.unlisted for part in overview.parts)
    return f"{words}. {counted(count, 'episode') if count else 'No episodes'}."


def outage_sentence(outage: OutageRow) -> str:
    who = f"Every sensor of {outage.quantities}" if outage.quantities else "The whole fleet"
    return f"{who} has been {outage.kind} since {outage.start}."


def changes(overview: Overview) -> dict[str, str]:
    """Against a baseline, the devices under each of `CHANGES`; otherwise nothing."""
    if all(part.faulty_before is None for part in overview.parts):
        return {}
    found: dict[str, dict[str, list[DeviceChannel]]] = {key: defaultdict(list) for key in CHANGES}
    for channel in overview.channels:
        if change := channel.findings.change(channel.node):
            found[change][channel.device].append(channel)
    headings = Counter(device for own in found.values() for device in own)

    def name(device: str, channels: list[DeviceChannel]) -> str:
        remarks = [some((c.label for c in channels), 3)] * (headings[device] > 1)
        remarks += ["known"] * all(c.node in c.findings.known for c in channels)
        return device + f" ({'; '.join(remarks)})" * bool(remarks)

    return {
        CHANGES[key]: some((name(*item) for item in own.items()), 20) for key, own in found.items()
    }


def sensor_name(overview: Overview, channel: DeviceChannel) -> str:
    """With its quantity, where the name alone does not say which sensor it is."""
    shared = channel.name in overview.shared_names
    return channel.name + f" · {channel.findings.grid.quantity}" * shared


def outage_rows(overview: Overview) -> list[OutageRow]:
    """The longest first. Those of several quantities that overlap are one row."""
    merged: list[tuple[Outage, list[str]]] = []
    for part, own in sorted(overview.outages, key=lambda o: (o[1].kind, o[1].ongoing, o[1].start)):
        last, names = merged[-1] if merged else (None, [])
        if last and (last.kind, last.ongoing) == (own.kind, own.ongoing) and own.start < last.end:
            merged[-1] = last._replace(end=max(last.end, own.end)), [*names, part.grid.quantity]
        else:
            merged.append((own, [part.grid.quantity]))
    short = overview.clock.short
    return [
        OutageRow(
            o.kind,
            short(o.start),
            "ongoing" if o.ongoing else short(o.end),
            some(dict.fromkeys(names), 3) * (len(set(names)) < len(overview.parts)),
        )
        for o, names in sorted(merged, key=lambda m: (not m[0].ongoing, m[0].start - m[0].end))
    ]


def node_row(overview: Overview, channel: DeviceChannel) -> NodeRow:
    share = channel.verdict.shortfall if channel.findings.has_costs else math.nan
    known = channel.node in channel.findings.known
    return NodeRow(
        sensor_name(overview, channel),
        channel.verdict.verdict,
        channel.kind + " (known)" * known,
        overview.clock.short(channel.since) if channel.since == channel.since else "",
        percent(round(share, 3) + 0.0) if math.isfinite(share) else "",
        channel.findings.evidence[channel.node],
    )


def device_row(overview: Overview, device: Device) -> DeviceRow:
    marks = {channel.findings.change(channel.node) for channel in device.affected}
    change = next((CHANGES[key].lower() for key in CHANGES if key in marks), "")
    return DeviceRow(
        device.name,
        device.verdict,
        device.kind,
        overview.clock.short(device.since),
        "known" if device.known else change,
        "; ".join(device.reasons),
    )


def episode_row(overview: Overview, findings: Assessment, episode: Episode) -> EpisodeRow:
    start, end = map(overview.clock.short, findings.span(episode))
    return EpisodeRow(
        sensor_name(overview, DeviceChannel(findings, episode.node)),
        start,
        "ongoing" if episode.ongoing else end,
        episode.fault.kind,
        amount(episode.lost) if findings.has_costs and math.isfinite(episode.lost) else "",
        of_episode(episode, findings.grid),
    )
