"""The arena as a heat map and as text."""

import math
from itertools import groupby

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from truefuse.common.text import printable
from truefuse.report.arena.heatmap import draw_heat
from truefuse.report.arena.tables import ArenaTable, options_text, result_files
from truefuse.report.common.style import new_figure, styled
from truefuse.simulation.arena.cells import RIGHT_DB, Cell
from truefuse.simulation.arena.comparison import Arena

_SCALE = (0.0, 60.0)  # dB above the bound; at the top, a method ends no better than it began
_LOSS = "#0072B2"
_LONGEST = 30  # characters of a label


def arena_files(arena: Arena) -> dict[str, bytes]:
    rows = [c.summary() | {"options": options_text(c.options)} for c in arena.cells.values()]
    table = pd.DataFrame(rows).astype({"start_rounds": "Int64"})
    table = table.round(dict.fromkeys(table.filter(like="_db"), 2))
    return result_files("arena", arena_figure(arena), table, _table(arena), arena.summary())


def print_arena(arena: Arena) -> None:
    _table(arena).show(
        "Each method's worst case over every attack, size and probability p. Above is its distance "
        "from the central bound, the error of an ideal estimator that has every honest reading. "
        f"Figures are means over {arena.seeds} seeds, with 95% intervals."
    )
    if arena.reference and (losses := arena.losses()):
        rows = [
            [
                cell.attack,
                *_error_and_start(arena[arena.reference, cell.attack]),
                cell.method,
                *_error_and_start(cell),
            ]
            for cell in losses
        ]
        header = ["Attack", "MSD (dB)", "Start", "Beaten by", "MSD (dB)", "Start"]
        ArenaTable(header, rows, words=(0, 3)).show(
            f"Where a method tuned for that attack beats {arena.reference}. Start is the number "
            f"of rounds that each needs to reach {RIGHT_DB:g} dB with no attack."
        )


@styled()
def arena_figure(arena: Arena) -> Figure:
    methods, attacks = _ranking(arena), [column.label for column in arena.columns]
    cells = [[*(arena[m, a] for a in attacks), arena.worst(m)] for m in methods]
    width = max(5.5, 1.6 + 0.06 * min(_LONGEST, max(map(len, methods))) + 0.27 * len(attacks))
    figure = new_figure(width, 2.3 + 0.19 * len(methods))
    axes = figure.subplots()
    gaps = np.array([[cell.gap_db for cell in row] for row in cells])
    image = draw_heat(axes, gaps, limits=_SCALE, most=99)
    figure.colorbar(image, label="dB above the central bound", aspect=35, pad=0.015, extend="max")
    for column, cell in enumerate(cells[0][:-1]):
        bound = f"{cell.bound_db:.0f}".replace("-", "−")
        axes.text(column, -1, bound, ha="center", va="center", fontsize=7, style="italic")
    for row, line in enumerate(cells):
        for column in (n for n, cell in enumerate(line[:-1]) if arena.beats_reference(cell)):
            corner = (column - 0.42, row - 0.4)
            axes.add_patch(Rectangle(corner, 0.84, 0.8, fill=False, ec=_LOSS, linewidth=0.7))
    _label(axes, arena, methods)
    note = (
        f"Steady MSD above the central bound, at the worst size and probability; mean of "
        f"{arena.seeds} seeds.\nEach rival takes its best setting for each column."
    )
    if arena.reference:
        note += f" trust has one for all. Boxed: better than {arena.reference}."
    figure.supxlabel(note, fontsize=7)
    return figure


def _label(axes: Axes, arena: Arena, methods: list[str]) -> None:
    end = 0
    for heading, group in groupby(arena.columns, lambda column: column.heading):
        first, end = end, end + len(list(group))
        axes.axvline(end - 0.5, color="white", linewidth=1.8)
        if end - first > 3:
            axes.text((first + end - 1) / 2, -1.6, heading, ha="center", va="bottom")
    columns = [*(printable(column.label)[:_LONGEST] for column in arena.columns), "worst of all"]
    axes.set_xticks(range(len(columns)), columns, rotation=40, ha="right", rotation_mode="anchor")
    axes.get_xticklabels()[-1].set_fontweight("bold")
    rows = ["central bound (dB)", *(printable(method)[:_LONGEST] for method in methods)]
    axes.set_yticks(range(-1, len(methods)), rows)
    axes.set_ylim(len(methods) - 0.5, -1.5)
    bound, *labels = axes.get_yticklabels()
    bound.set_fontstyle("italic")
    ours = {row.label for row in arena.rows if row.role == "ours"}
    for label, method in zip(labels, methods, strict=True):
        label.set_fontweight("bold" if method in ours else "normal")


def _ranking(arena: Arena) -> list[str]:
    """The oracle, then from the best worst case down; ties, as at divergence, by the median."""

    def rank(label: str) -> tuple[float, float]:
        gaps = sorted(arena[label, column.label].gap_db for column in arena.columns)
        return gaps[-1], gaps[len(gaps) // 2]

    order = sorted(arena.rows, key=lambda c: (c.role != "oracle", rank(c.label)))
    return [row.label for row in order]


def _table(arena: Arena) -> ArenaTable:
    rows = []
    for cell in map(arena.worst, _ranking(arena)):
        case = ["" if x is None else f"{x:g}" for x in (cell.size, cell.probability)]
        msd = f"{cell.msd_db:.1f}" if math.isfinite(cell.msd_db) else ""
        rows.append(
            [cell.method, _figure(cell.gap_db, cell.gap_margin_db), msd, cell.attack, *case]
        )
    return ArenaTable(["Method", "Above (dB)", "MSD (dB)", "Under", "Size", "p"], rows, (0, 3))


def _error_and_start(cell: Cell) -> tuple[str, str]:
    return _figure(cell.msd_db, cell.margin_db), str(cell.start_rounds or "never")


def _figure(decibels: float, margin: float) -> str:
    if not math.isfinite(decibels):
        return "diverged"
    return f"{decibels:.1f}" + f" ± {margin:.1f}" * math.isfinite(margin)
