"""What the page of `check` and `fit` shows: the devices to visit, the cost, and a timeline."""

from collections import defaultdict
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from truefuse.common.text import amount, counted, some
from truefuse.fleet.findings.assessment import Assessment
from truefuse.fleet.findings.devices import Device, DeviceChannel
from truefuse.fleet.findings.overview import Overview
from truefuse.report.check import words
from truefuse.report.check.sketches import Sketch, sketch, time_ticks
from truefuse.report.check.words import DeviceRow, EpisodeRow, NodeRow, OutageRow

DRAWN_EPISODES = 100
LISTED_NODES = 2000
LISTED_EPISODES = 5000  # as bars of the timeline
COSTS = 10
NAMED_PEERS = 4


class DrawnEpisode(NamedTuple):
    number: int
    row: EpisodeRow
    sketch: Sketch


class Bar(NamedTuple):
    left: float  # per cent of the log
    width: float
    row: EpisodeRow
    number: int | None  # of its plot


class NodeLine(NamedTuple):
    row: NodeRow
    bars: list[Bar]
    offset: str
    gain: str
    peers: str


class Card(NamedTuple):
    """A device that is faulty or suspect."""

    row: DeviceRow
    reasons: list[str]
    ongoing: bool
    worst: NodeLine
    finding: DrawnEpisode | None  # the one behind the verdict of its worst channel


class Cost(NamedTuple):
    node: str
    lost: str
    shortfall: str
    episodes: int
    width: float  # per cent of the greatest


class Costs(NamedTuple):
    quantity: str
    total: str
    nodes: list[Cost]


class FindingsView(NamedTuple):
    headline: str
    source: str
    changes: dict[str, str]
    cards: list[Card]
    nodes: list[NodeLine]
    unlisted_nodes: int
    costs: list[Costs]  # of the quantities that add up
    findings: list[DrawnEpisode]  # except those on cards
    undrawn: int
    ticks: list[tuple[float, str]]
    outages: list[OutageRow]
    ongoing_outages: list[str]


def findings_view(overview: Overview) -> FindingsView:
    first = min(part.grid.times[0] for part in overview.parts)
    last = max(part.grid.times[-1] for part in overview.parts)
    length = (last - first) or 1
    causes = {id(d.worst.verdict.cause): at for at, d in enumerate(overview.devices)}
    episodes = sorted(overview.episodes, key=lambda pair: causes.get(id(pair[1]), len(causes)))
    drawn: dict[int, DrawnEpisode] = {}
    bars: dict[DeviceChannel, list[Bar]] = defaultdict(list)
    for number, (part, episode) in enumerate(episodes[:LISTED_EPISODES], 1):
        row = words.episode_row(overview, part, episode)
        if number <= DRAWN_EPISODES:
            drawn[id(episode)] = DrawnEpisode(number, row, sketch(part, episode))
        start, end = (round(100 * (time - first) / length, 2) for time in part.span(episode))
        bar = Bar(start, round(end - start, 2), row, number if id(episode) in drawn else None)
        bars[DeviceChannel(part, episode.node)].append(bar)

    def line(channel: DeviceChannel) -> NodeLine:
        verdict, part = channel.verdict, channel.findings
        return NodeLine(
            words.node_row(overview, channel),
            sorted(bars[channel], key=lambda bar: -bar.width),
            amount(verdict.offset) if np.isfinite(verdict.offset) else "",
            f"{verdict.gain:.3f}" if np.isfinite(verdict.gain) else "",
            some((part.grid.names[at] for at in part.diagnosis.peers[channel.node]), NAMED_PEERS),
        )

    def card(device: Device) -> Card:
        row, finding = words.device_row(overview, device), drawn.get(id(device.worst.verdict.cause))
        reasons = [_sentence(reason, device) for reason in device.reasons]
        return Card(row, reasons, device.ongoing, line(device.worst), finding)

    outages = words.outage_rows(overview)
    return FindingsView(
        headline=words.headline(overview),
        source=_source(overview, first, last),
        changes=words.changes(overview),
        cards=[card(device) for device in overview.devices[:LISTED_NODES]],
        nodes=[line(channel) for channel in overview.channels[:LISTED_NODES]],
        unlisted_nodes=max(len(overview.channels) - LISTED_NODES, 0),
        costs=[_costs(overview, part) for part in overview.parts if part.has_costs],
        findings=[finding for key, finding in drawn.items() if key not in causes],
        undrawn=len(episodes) - len(drawn),
        ticks=time_ticks(overview.clock, first, first + length),
        outages=outages,
        ongoing_outages=[words.outage_sentence(o) for o in outages if o.end == "ongoing"],
    )


def _sentence(reason: str, device: Device) -> str:
    if device.channels == 1:
        return "It " * (reason[:1].islower() and device.kind != "impossible input") + reason
    return reason.capitalize() if reason.startswith(("all ", "both ")) else reason


def _costs(overview: Overview, part: Assessment) -> Costs:
    lost = np.zeros(len(part.grid.names))
    for episode in part.diagnosis.episodes:
        lost[episode.node] += np.nan_to_num(episode.lost)
    nodes = [
        Cost(
            part.grid.names[node],
            amount(lost[node]),
            words.node_row(overview, DeviceChannel(part, node)).shortfall,
            part.diagnosis.verdicts[node].episodes,
            round(100 * abs(lost[node]) / np.abs(lost).max(), 1),
        )
        for node in np.argsort(-np.abs(lost), kind="stable")[:COSTS].tolist()
        if lost[node]
    ]
    return Costs(part.grid.quantity, amount(lost.sum()), nodes)


def _source(overview: Overview, first: float, last: float) -> str:
    clock, grid = overview.clock, overview.parts[0].grid
    files = some((PurePath(source).name for source in grid.log.ledger.sources), 3)
    what = f"{len(overview.parts):,} quantities" if overview.parts[1:] else grid.quantity
    zone = f" Times are in {clock.label}." * bool(clock.label)
    span = f"{clock.short(first)} to {clock.short(last)}"
    return f"{counted(overview.rows['used'], 'reading')} of {what} in {files}, from {span}.{zone}"
