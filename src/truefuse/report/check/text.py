"""The findings of `check` and `fit` on the terminal."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table

from truefuse.fleet.findings.overview import Overview
from truefuse.logs.check_result import CheckResult
from truefuse.readings.ledger import shown_reason
from truefuse.report.check import scope, words
from truefuse.report.common.terminal import plain

MOST_NODES = 40
MOST_EPISODES = 10
MOST_LINES = 20  # of notes, and of reasons for leaving out
_STYLES = {"ok": "green", "faulty": "bold red", "suspect": "yellow", "unknown": "dim"}


class Screen:
    """The terminal, on which users' text stays text."""

    def __init__(self) -> None:
        self.console = Console(highlight=False)
        if not self.console.is_terminal:
            self.console.width = 200

    def say(self, words: str = "", style: str = "") -> None:
        self.console.print(plain(words, style), soft_wrap=True)

    def lines(self, lines: Sequence[str]) -> None:
        for line in lines[:MOST_LINES]:
            self.say(line)
        self._more(len(lines) - MOST_LINES)

    def table(self, header: list[str], rows: Sequence[Sequence[str]], left: int = 0) -> None:
        """Without the columns that are empty."""
        table = Table(box=None, pad_edge=False)
        filled = [at for at in range(len(header)) if any(row[at] for row in rows)]
        for at in filled:
            table.add_column(plain(header[at]), overflow="fold")
        for row in rows:
            table.add_row(*(plain(row[at], _STYLES.get(row[at], "")) for at in filled))
        if rows:
            self.console.print("", table)
        self._more(left)

    def _more(self, left: int) -> None:
        if left > 0:
            self.say(f"... and {left:,} more; --out or --json lists them")


def print_findings(screen: Screen, overview: Overview) -> None:
    zone = f" ({overview.clock.label})" * bool(overview.clock.label)
    screen.say(words.headline(overview), "bold")
    for change, names in words.changes(overview).items():
        screen.say(f"{change}: {names or 'none'}")
    if overview.parts[1:] or any(device.channels > 1 for device in overview.devices):
        devices = [words.device_row(overview, device) for device in overview.devices[:MOST_NODES]]
        header = ["device", "verdict", "kind", f"since{zone}", "state", "reason"]
        screen.table(header, devices, len(overview.devices) - MOST_NODES)
    if not overview.parts[1:]:
        nodes = [words.node_row(overview, channel) for channel in overview.channels[:MOST_NODES]]
        header = ["node", "verdict", "kind", f"since{zone}", "shortfall", "evidence"]
        screen.table(header, nodes, len(overview.channels) - MOST_NODES)
    episodes = [words.episode_row(overview, *pair) for pair in overview.episodes[:MOST_EPISODES]]
    header = ["episode of", f"start{zone}", "end", "kind", "lost", "evidence"]
    screen.table(header, episodes, len(overview.episodes) - MOST_EPISODES)
    outages = words.outage_rows(overview)
    header = ["whole fleet", f"start{zone}", "end", "in"]
    screen.table(header, outages[:MOST_EPISODES], len(outages) - MOST_EPISODES)


def print_rows(
    screen: Screen, rows: Mapping[str, Any], notes: Iterable[str], lead: str = ""
) -> None:
    screen.say()
    screen.say(f"{lead}Used {rows['used']:,} of {rows['read']:,} readings.")
    screen.lines([f"  skipped {n:,}: {shown_reason(why)}" for why, n in rows["skipped"].items()])
    screen.lines([f"Note: {note}" for note in notes])


def print_check(result: CheckResult) -> None:
    screen, quantities = Screen(), scope.quantity_rows(result)
    print_findings(screen, result.overview)
    if quantities[1:]:
        header = ["quantity", "checked as", "sensors"]
        screen.table(header, quantities[:MOST_NODES], len(quantities) - MOST_NODES)
        print_rows(screen, result.rows, result.notes)
    else:
        lead = f"Checked {quantities[0].quantity} as {quantities[0].checked_as}. "
        print_rows(screen, result.rows, result.notes, lead)
    screen.lines([f"Left out: {names} ({reason})" for names, reason in scope.left_out(result)])
    screen.lines([f"Your note {note}" for note in scope.owner_notes(result)])
