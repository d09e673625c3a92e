"""What `network run` shows: the terminal view, and the same as a JSON document."""

from collections.abc import Collection
from statistics import fmean
from typing import Any

from rich import box
from rich.console import ConsoleOptions, Group, RenderableType
from rich.table import Table
from rich.text import Text

from truefuse.common.arrays import Floats
from truefuse.live.status.assessment import DISTRUSTED
from truefuse.live.trial.processes import Member, TrialRun

_BAR = 10


def summary(run: TrialRun, liars: Collection[str], truth: Floats | None) -> dict[str, Any]:
    names = run.design.coefficients
    return {
        "rounds": run.rounds_done,
        "truth": None if truth is None else dict(zip(names, truth.tolist(), strict=True)),
        "nodes": [
            {
                "node": member.name,
                "liar": member.name in liars,
                "coefficients": member.last.coefficients if member.last else None,
                "trust": member.last.trust if member.last else {},
                "trusted": _trusted(run, member, liars),
                "heard": _heard(run, member),
            }
            for member in run.members
        ],
    }


def view(
    run: TrialRun, liars: Collection[str], truth: Floats | None, screen: ConsoleOptions
) -> RenderableType:
    names = run.design.coefficients
    shown = names[: max(1, (screen.max_width - 34 - max(map(len, run.names))) // 12)]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    table.add_column("node", no_wrap=True)
    for name in shown:
        table.add_column(Text(name), justify="right", min_width=9, max_width=14, overflow="fold")
    table.add_column("trusted", no_wrap=True)
    table.add_column("heard", justify="right", no_wrap=True)
    for member in run.members:
        found = member.last.coefficients if member.last else {}
        label = Text(member.name)
        if member.name in liars:
            label.append(" (liar)", "red")
        heard = _heard(run, member)
        share = "" if heard is None else f"{heard:.0%}"
        table.add_row(
            label,
            *(_number(found[name]) if found else "" for name in shown),
            _bar(_trusted(run, member, liars), "#" if screen.ascii_only else "█"),
            Text("gone", "red") if member.process.returncode else share,
        )
    if truth is not None:
        table.add_row("truth", *map(_number, truth[: len(shown)]), style="cyan")
    notes = ["trusted: by its honest neighbours; heard: share of messages that came in time"]
    if len(shown) < len(names):
        notes.append(
            f"{len(shown)} of {len(names)} coefficients fit; widen the window or use --json"
        )
    # Any other last line says that the trouble is over, as once the readings begin.
    latest = [(m.name, m.notices[-1]) for m in run.members if m.notices]
    warnings = [f"{name}: {text}" for name, text in latest if text.startswith("warning:")][:5]
    return Group(
        Text(f"{run.design.formula}, round {run.rounds_done}", "bold"),
        table,
        *(Text(note, "dim") for note in notes),
        *(Text(warning, "yellow") for warning in warnings),
    )


def _trusted(run: TrialRun, member: Member, liars: Collection[str]) -> float | None:
    judges = (m.last for m in run.members if m.name not in liars and m.name in member.neighbours)
    votes = [line.trust[member.name] for line in judges if line]
    return fmean(votes) if votes else None


def _heard(run: TrialRun, member: Member) -> float | None:
    expected = run.rounds_done * len(member.neighbours)
    return min(member.heard / expected, 1.0) if expected else None


def _number(value: float | None) -> str:
    return "diverged" if value is None else f"{value:#.4g}".rstrip(".")


def _bar(trust: float | None, block: str) -> Text:
    if trust is None:
        return Text()
    colour = "red" if trust < DISTRUSTED else "yellow" if trust < 0.6 else "green"
    return Text.assemble(f"{trust:.2f} ", ((block * round(_BAR * trust)).ljust(_BAR), colour))
