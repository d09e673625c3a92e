"""What the page of `check` and `fit` shows: what is wrong now, its cost, and a timeline."""

from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from truefuse.common.text import amount, counted
from truefuse.fleet.assessment import Assessment
from truefuse.report.check_text import (
    EpisodeRow,
    NodeRow,
    OutageRow,
    episode_rows,
    headline,
    node_rows,
    outage_rows,
)
from truefuse.report.sketches import Sketch, sketch, time_ticks

DRAWN_EPISODES = 100
LISTED_NODES = 2000
COSTS = 10


class Finding(NamedTuple):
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
    ongoing: bool
    finding: Finding | None  # the one behind its verdict
    bars: list[Bar]
    offset: str
    gain: str
    peers: str


class Cost(NamedTuple):
    node: str
    lost: str
    shortfall: str
    episodes: int
    width: float  # per cent of the greatest


class FindingsView(NamedTuple):
    headline: str
    source: str
    nodes: list[NodeLine]
    unlisted_nodes: int
    costs: list[Cost]
    total_lost: str
    findings: list[Finding]  # but for those behind verdicts
    undrawn: int
    ticks: list[tuple[float, str]]
    outages: list[OutageRow]
    has_costs: bool


def findings_view(findings: Assessment) -> FindingsView:
    diagnosis, times = findings.diagnosis, findings.grid.times
    episodes, rows = diagnosis.episodes, episode_rows(findings)
    causes = {id(verdict.cause) for verdict in diagnosis.verdicts}
    order = sorted(range(len(episodes)), key=lambda at: id(episodes[at]) not in causes)
    drawn = {
        id(episodes[at]): Finding(at + 1, rows[at], sketch(findings, episodes[at]))
        for at in order[:DRAWN_EPISODES]
    }
    first, length = times[0], (times[-1] - times[0]) or 1
    bars: list[list[Bar]] = [[] for _ in diagnosis.verdicts]
    lost = np.zeros(len(bars))
    for episode, row in zip(episodes, rows, strict=True):
        start, end = (round(100 * (time - first) / length, 2) for time in findings.span(episode))
        number = drawn[id(episode)].number if id(episode) in drawn else None
        bars[episode.node].append(Bar(start, round(end - start, 2), row, number))
        lost[episode.node] += np.nan_to_num(episode.lost) * findings.has_costs

    lines = {}
    for node, own in zip(diagnosis.ranking, node_rows(findings, LISTED_NODES), strict=False):
        verdict = diagnosis.verdicts[node]
        lines[node] = NodeLine(
            own,
            verdict.reason == "ongoing",
            drawn.get(id(verdict.cause)),
            sorted(bars[node], key=lambda bar: -bar.width),
            amount(verdict.offset) if np.isfinite(verdict.offset) else "",
            f"{verdict.gain:.3f}" if np.isfinite(verdict.gain) else "",
            ", ".join(findings.grid.names[peer] for peer in diagnosis.peers[node]),
        )
    costs = [
        Cost(
            lines[node].row.node,
            amount(lost[node]),
            lines[node].row.shortfall,
            diagnosis.verdicts[node].episodes,
            round(100 * abs(lost[node]) / np.abs(lost).max(), 1),
        )
        for node in np.argsort(-np.abs(lost), kind="stable")[:COSTS].tolist()
        if lost[node] and node in lines
    ]
    return FindingsView(
        headline=headline(findings),
        source=_source(findings),
        nodes=list(lines.values()),
        unlisted_nodes=len(bars) - len(lines),
        costs=costs,
        total_lost=amount(lost.sum()),
        findings=[finding for key, finding in drawn.items() if key not in causes],
        undrawn=len(episodes) - len(drawn),
        ticks=time_ticks(findings.clock, first, first + length),
        outages=outage_rows(findings),
        has_costs=findings.has_costs,
    )


def _source(findings: Assessment) -> str:
    ledger, clock, times = findings.grid.log.ledger, findings.clock, findings.grid.times
    names = [PurePath(source).name for source in ledger.sources]
    files = ", ".join(names[:3]) + f" and {counted(len(names) - 3, 'more file')}" * bool(names[3:])
    zone = f" Times are in {clock.label}." * bool(clock.label)
    span = f"{clock.short(times[0])} to {clock.short(times[-1])}"
    readings = counted(ledger.counts()["used"], "reading")
    return f"{readings} of {findings.grid.quantity} in {files}, from {span}.{zone}"
