"""The findings of `check` and `fit` in words, for the terminal and the page."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from rich.console import Console
from rich.table import Table

from truefuse.common.text import amount, counted
from truefuse.fleet.assessment import Assessment
from truefuse.fleet.evidence import percent
from truefuse.logs.checking import CheckResult
from truefuse.report.terminal import plain

MOST_NODES = 40
MOST_EPISODES = 10
_STYLES = {"ok": "green", "faulty": "bold red", "suspect": "yellow", "unknown": "dim"}


class NodeRow(NamedTuple):
    node: str
    verdict: str
    kind: str
    since: str
    shortfall: str
    evidence: str


class OutageRow(NamedTuple):
    kind: str
    start: str
    end: str


class EpisodeRow(NamedTuple):
    node: str
    start: str
    end: str
    kind: str
    lost: str
    evidence: str


def headline(findings: Assessment) -> str:
    table = findings.nodes
    faulty = table.node[table.verdict == "faulty"].tolist()
    unknown, nodes = int((table.verdict == "unknown").sum()), len(table)
    suspects = table.node[table.verdict == "suspect"].tolist()
    if faulty:
        verb = "are" if faulty[1:] else "is"
        words = f"{len(faulty):,} of {counted(nodes, 'node')} {verb} faulty: {_some(faulty)}"
    elif findings.divided:
        words = "No majority of the nodes agrees, so they cannot be judged"
    elif unknown == nodes:
        words = "No node can be judged"
    else:
        words = "No node is surely faulty" if suspects else "No node has a lasting fault"
    if suspects:
        words += f"; {len(suspects):,} {'are' if suspects[1:] else 'is'} suspect: {_some(suspects)}"
    if 0 < unknown < nodes:
        words += f"; {unknown:,} cannot be judged"
    for outage in outage_rows(findings):
        if outage.end == "ongoing":
            words = f"The whole fleet has been {outage.kind} since {outage.start}. {words}"
    count = len(findings.diagnosis.episodes) + findings.diagnosis.unlisted
    return f"{words}. {counted(count, 'episode') if count else 'No episodes'}."


def _some(names: list[str]) -> str:
    return ", ".join(names[:5]) + (" and others" if names[5:] else "")


def outage_rows(findings: Assessment) -> list[OutageRow]:
    """The longest first."""
    short = findings.clock.short
    outages = sorted(findings.diagnosis.outages, key=lambda o: (not o.ongoing, o.start - o.end))
    return [
        OutageRow(o.kind, short(o.start), "ongoing" if o.ongoing else short(o.end)) for o in outages
    ]


def node_rows(findings: Assessment, most: int | None = None) -> list[NodeRow]:
    since = findings.since[findings.diagnosis.ranking]
    return [
        NodeRow(
            row["node"],
            row["verdict"],
            row["kind"],
            findings.clock.short(time) if time == time else "",
            _shortfall(row["shortfall"]),
            row["evidence"],
        )
        for row, time in zip(findings.nodes[:most].to_dict("records"), since, strict=False)
    ]


def episode_rows(findings: Assessment, most: int | None = None) -> list[EpisodeRow]:
    rows = []
    for row, episode in zip(
        findings.episodes[:most].to_dict("records"), findings.diagnosis.episodes, strict=False
    ):
        start, end = map(findings.clock.short, findings.span(episode))
        lost = amount(row["lost"]) if math.isfinite(row["lost"]) else ""
        end = "ongoing" if episode.ongoing else end
        rows.append(EpisodeRow(row["node"], start, end, row["kind"], lost, row["evidence"]))
    return rows


def _shortfall(share: float) -> str:
    return percent(round(share, 3) + 0.0) if np.isfinite(share) else ""


class Screen:
    """The terminal, on which users' text stays text."""

    def __init__(self) -> None:
        self.console = Console(highlight=False)
        if not self.console.is_terminal:
            self.console.width = 200

    def say(self, words: str = "", style: str = "") -> None:
        self.console.print(plain(words, style), soft_wrap=True)

    def table(self, header: list[str], rows: Sequence[Sequence[str]], left: int = 0) -> None:
        """Without the columns that are empty."""
        table = Table(box=None, pad_edge=False)
        filled = [at for at in range(len(header)) if any(row[at] for row in rows)]
        for at in filled:
            table.add_column(plain(header[at]), overflow="fold")
        for row in rows:
            table.add_row(*(plain(row[at], _STYLES.get(row[at], "")) for at in filled))
        self.console.print("", table)
        if left > 0:
            self.say(f"... and {left:,} more; --out or --json lists them")


def print_findings(screen: Screen, findings: Assessment) -> None:
    zone = f" ({findings.clock.label})" * bool(findings.clock.label)
    screen.say(headline(findings), "bold")
    header = ["node", "verdict", "kind", f"since{zone}", "shortfall", "evidence"]
    screen.table(header, node_rows(findings, MOST_NODES), len(findings.nodes) - MOST_NODES)
    if episodes := episode_rows(findings, MOST_EPISODES):
        header = ["episode of", f"start{zone}", "end", "kind", "lost", "evidence"]
        screen.table(header, episodes, len(findings.episodes) - MOST_EPISODES)
    if outages := outage_rows(findings):
        header = ["whole fleet", f"start{zone}", "end"]
        screen.table(header, outages[:MOST_EPISODES], len(outages) - MOST_EPISODES)


def print_rows(
    screen: Screen, rows: Mapping[str, Any], notes: Iterable[str], lead: str = ""
) -> None:
    screen.say()
    screen.say(f"{lead}Used {rows['used']:,} of {rows['read']:,} rows.")
    for reason, count in rows["skipped"].items():
        screen.say(f"  skipped {count:,}: {reason}")
    for note in notes:
        screen.say(f"Note: {note}")


def print_check(result: CheckResult) -> None:
    screen = Screen()
    print_findings(screen, result.findings)
    print_rows(screen, result.rows, result.notes, f"Checked {result.findings.grid.quantity}. ")
