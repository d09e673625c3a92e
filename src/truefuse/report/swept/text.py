"""A sweep's result in words and as a table, for the terminal and for the page."""

from collections import Counter
from itertools import zip_longest
from typing import Any, NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table

from truefuse.report.common.terminal import plain
from truefuse.simulation.sweep import SweepResult
from truefuse.simulation.sweep.store import Row

_MOST_PRINTED = 100


class SweepTable(NamedTuple):
    """The steady MSD, with a row for each point and a column for each method."""

    header: list[str]
    rows: list[list[str]]
    remarks: list[str]


def describe(result: SweepResult) -> str:
    sizes = " × ".join(f"{len(axis.values):,} of {axis.name}" for axis in result.axes)
    steady = "Median steady" if result.leads_with_median else "Steady"
    return f"Points: {len(result.points):,} ({sizes}). {steady} MSD in dB, with 95% intervals."


def cell_text(cell: Any) -> str:
    return f"{cell:g}" if isinstance(cell, float) else str(cell)


def sweep_table(result: SweepResult, most: int) -> SweepTable:
    labels = list(dict.fromkeys(row.label for point in result.points for row in point.rows))
    rows, median = [], result.leads_with_median
    for point, finished in enumerate(result.points[:most]):
        both = zip_longest(finished.rows, finished.medians if median else [])
        figures = {row.label: _figure(row, medians) for row, medians in both}
        rows.append([*_values(result, point), *(figures.get(label, "") for label in labels)])
    remarks = _remarks(result)
    if len(result.points) > most:
        remarks.insert(0, f"These are the first {most:,} points; sweep.csv in --out has them all.")
    return SweepTable([*(axis.column for axis in result.axes), *labels], rows, remarks)


def print_sweep(result: SweepResult) -> None:
    header, rows, remarks = sweep_table(result, _MOST_PRINTED)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for name in header:
        table.add_column(plain(name), justify="right", overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    console = Console(highlight=False)
    if not console.is_terminal:  # a file has no edge to fold at
        console.width = 10_000
    console.print(plain(f"{result.scenario(0).title} {describe(result)}".strip()), "", sep="\n")
    console.print(table)
    for remark in remarks:
        console.print()
        console.print(plain(remark), soft_wrap=True)


def _values(result: SweepResult, point: int) -> list[str]:
    position = zip(result.axes, result.grid.position(point), strict=True)
    return [cell_text(axis.cells[index]) for axis, index in position]


def _figure(row: Row, medians: dict[str, float | None] | None) -> str:
    if row.msd_db is None:
        return row.status
    figure = f"{medians['msd_median_db'] if medians else row.msd_db:.1f}"
    if row.status != "ok":
        return f"{figure} {row.status}"
    if medians:
        low, high = medians["msd_median_low_db"], medians["msd_median_high_db"]
        return figure if low is None else f"{figure} ({low:.1f} to {high:.1f})"
    spread = "" if row.msd_high_db is None else f" ± {row.msd_high_db - row.msd_db:.1f}"
    return figure + spread


def _remarks(result: SweepResult) -> list[str]:
    """Each kind once, with the number of its points and the first of them."""
    counts: Counter[object] = Counter()
    first: dict[object, tuple[int, str]] = {}
    for point, finished in enumerate(result.points):
        found: dict[object, str] = {
            (row.label, row.status): f"{row.label}: {row.advice}"
            for row in finished.rows
            if row.advice
        }
        found |= {tuple(note.split()[:3]): note for note in finished.notes}
        counts.update(found.keys())
        for kind, text in found.items():
            first.setdefault(kind, (point, text))
    remarks = []
    for kind, (point, text) in first.items():
        values = zip(result.axes, _values(result, point), strict=True)
        where = ", ".join(f"{axis.name} = {value}" for axis, value in values)
        count = counts[kind]
        points = f"{count:,} points, such as " if count > 1 else ""
        remarks.append(f"At {points}{where}: {text}")
    return remarks
