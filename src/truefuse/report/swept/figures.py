"""A sweep's figures: steady error or another measure along one axis, and as heat maps over two."""

import itertools
import textwrap
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from truefuse.common.errors import TruefuseError, unknown_name
from truefuse.report.common.labels import folded, typeset
from truefuse.report.common.style import (
    COLUMN_WIDTH,
    PAGE_WIDTH,
    distinct_looks,
    new_figure,
    styled,
)
from truefuse.report.swept.text import cell_text
from truefuse.simulation.results.result import MEASURES, METRICS, Result
from truefuse.simulation.sweep import SweepResult
from truefuse.simulation.sweep.axes import Axis

MOST_PANELS = 24
_MOST_TICKS = 12
_DIVERGED = "#888888"


@styled()
def curve_figure(
    result: SweepResult,
    metric: str = "msd",
    along: str | None = None,
    at: Mapping[str, Any] | None = None,
) -> Figure:
    """A line for each method, and a panel for each combination of the other axes.

    `along` is by default the first axis that varies. `at` holds axes at one value each.
    """
    table, (x, *others) = _select(result, metric, [along], at)
    figure, parts = panels_by(table, others)
    panels = [axes for axes, _ in parts]
    drawn = table if metric in METRICS else table.dropna(subset=metric)
    looks = looks_of(drawn, among=table)
    for axes, part in parts:
        place = _lay_out(axes, x)
        for number, (label, look) in enumerate(looks.items()):
            rows = part[part["label"] == label]
            rows = rows.assign(x=rows[x.column].map(place)).sort_values("x")
            if not x.is_numeric:  # side by side, so that no method hides another
                rows["x"] += 0.5 * ((number + 0.5) / len(looks) - 0.5)
            _draw_line(axes, rows, metric, look, number, joined=x.is_numeric)
    for axes in panels:
        axes.set_xlabel(x.name)
    for axes in panels[:: _columns(len(panels))]:
        axes.set_ylabel(axis_title(result, metric))
    handles = [Line2D([], [], markerfacecolor="white", **look) for look in looks.values()]
    labels = list(looks)
    for status, marker, size in (("stalled", "o", 7), ("diverged", "^", 5)):
        if (table["status"] == status).any():
            fill = "none" if status == "stalled" else _DIVERGED
            handles.append(Line2D([], [], ls="", marker=marker, ms=size, mfc=fill, mec=_DIVERGED))
            labels.append(status)
    legend_below(figure, handles, labels, result.maths_labels)
    return figure


@styled()
def heat_figure(
    result: SweepResult,
    metric: str = "msd",
    across: str | None = None,
    up: str | None = None,
    at: Mapping[str, Any] | None = None,
) -> Figure:
    """A map for each method and each combination of the other axes, on one colour scale."""
    table, (x, y, *others) = _select(result, metric, [across, up], at)
    maths = result.maths_labels
    maps = [
        (f"{folded(str(label), maths)}\n{title}".strip(), rows)
        for title, part in _slices(table, others)
        for label, rows in part.groupby("label", sort=False)
    ]
    wanted = len(table[["label", *(axis.column for axis in others)]].drop_duplicates())
    figure, panels = _panels(len(maps[:MOST_PANELS]), wanted, 2.1, sharey=False)
    figures = table[_columns_of(metric)[0]].dropna()
    low, high = (figures.min(), figures.max()) if len(figures) else (0, 1)
    colours = colormaps["YlOrBr"].with_extremes(bad="#CCCCCC")
    for axes, (title, rows) in zip(panels, maps, strict=False):
        where = tuple(rows[a.column].map(_ranks(a)).to_numpy() for a in (y, x))
        values = np.full((len(y.values), len(x.values)), np.nan)
        values[where] = rows[_columns_of(metric)[0]]
        image = axes.imshow(values, colours, vmin=low, vmax=high, aspect="auto", origin="lower")
        if len(x.values) <= 9 and len(y.values) <= 12:
            for row, column, status in zip(*where, rows["status"], strict=True):
                value = values[row, column]
                digits = ".0f" if metric in METRICS or value >= 100 else ".2g"
                text = "×" if np.isnan(value) else f"{value:z{digits}}".replace("-", "−")
                ink = "white" if value > low + 0.62 * (high - low) else "black"
                text += "*" * (status == "stalled")
                axes.text(column, row, text, ha="center", va="center", color=ink, size=6)
        else:
            stalled = (rows["status"] == "stalled").to_numpy()
            axes.scatter(where[1][stalled], where[0][stalled], 6, "black", marker="*", lw=0)
        _name_ticks(axes.xaxis, x)
        _name_ticks(axes.yaxis, y)
        axes.set(title=title, xlabel=x.name)
        axes.grid(visible=False)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    for axes in panels[:: _columns(len(panels))]:
        axes.set_ylabel(y.name)
    keys = {"stalled": "* stalled", "diverged": "grey: diverged"}
    key = "".join(f";  {text}" for s, text in keys.items() if (table["status"] == s).any())
    label = axis_title(result, metric) + key
    figure.colorbar(image, ax=panels, label=label, location="bottom", aspect=50, fraction=0.04)
    figure.set_figheight(figure.get_figheight() + 0.4)
    return typeset(figure, maths)


def varying(result: SweepResult) -> list[Axis]:
    return [axis for axis in result.axes if len(axis.values) > 1]


def held_at(result: SweepResult, at: Mapping[str, Any] | None) -> tuple[pd.DataFrame, list[Axis]]:
    """The rows in which some axes have the given values, and the axes that still vary."""
    table, at, axes = leading(result), at or {}, {axis.name: axis for axis in result.axes}
    for name, value in at.items():
        if name not in axes:
            raise unknown_name("axis", name, axes)
        if value not in axes[name].cells:
            raise unknown_name(f"value of {name}", value, axes[name].cells)
        table = table[table[axes[name].column] == value]
    return table, [axis for axis in varying(result) if axis.name not in at]


def panels_by(
    table: pd.DataFrame, axes: list[Axis]
) -> tuple[Figure, list[tuple[Axes, pd.DataFrame]]]:
    """A titled panel for each combination of the axes' values, with its rows."""
    slices = _slices(table, axes) or [("", table)]
    figure, panels = _panels(len(slices), _count(axes), 2.0, sharey=True)
    for panel, (title, _) in zip(panels, slices, strict=True):
        panel.set_title(title)
    return figure, [(panel, rows) for panel, (_, rows) in zip(panels, slices, strict=True)]


def legend_below(
    figure: Figure, handles: list[Line2D], labels: list[str], maths: Collection[str] = ()
) -> None:
    labels = [folded(label, maths) for label in labels]
    wide = figure.get_figwidth() > COLUMN_WIDTH
    across = (3 if max(map(len, labels), default=0) < 14 else 2) * (2 if wide else 1)
    figure.legend(handles, labels, loc="outside lower center", ncols=across)
    figure.set_figheight(figure.get_figheight() + 0.16 * -(-len(labels) // across))
    typeset(figure, maths)


def _columns_of(metric: str) -> list[str]:
    """Those of the table that hold the figure and the ends of its interval."""
    return [f"{metric}{end}{'_db' * (metric in METRICS)}" for end in ("", "_low", "_high")]


def axis_title(result: Result | SweepResult, metric: str) -> str:
    steady = "Median steady" if result.leads_with_median else "Steady"
    return textwrap.fill(MEASURES.get(metric, f"{steady} {metric.upper()} (dB)"), 30)


def leading(result: Result | SweepResult) -> pd.DataFrame:
    """The result's table, with the medians in place of the means if it leads with them."""
    table = result.table()
    for column in (c for m in METRICS for c in _columns_of(m) if result.leads_with_median):
        table[column] = table[column.replace("_", "_median_", 1)].astype(float)
    return table


def _select(
    result: SweepResult, metric: str, names: Sequence[str | None], at: Mapping[str, Any] | None
) -> tuple[pd.DataFrame, list[Axis]]:
    """The rows to draw, and the axes: those to draw along first, then the others that vary."""
    table, at, axes = held_at(result, at)[0], at or {}, {axis.name: axis for axis in result.axes}
    if metric not in (known := [*METRICS, *(name for name in MEASURES if name in table)]):
        raise unknown_name("metric", metric, known)
    for name in filter(None, names):
        if name not in axes:
            raise unknown_name("axis", name, axes)
    free = [a for a in varying(result) or result.axes[:1] if a.name not in (*at, *names)]
    if len(free) < names.count(None):
        raise TruefuseError(f"too few axes vary for this figure, which needs {len(names)}")
    return table, [*(axes[name] if name else free.pop(0) for name in names), *free]


def _count(axes: list[Axis]) -> int:
    return int(np.prod([len(axis.values) for axis in axes]))


def _slices(table: pd.DataFrame, axes: list[Axis]) -> list[tuple[str, pd.DataFrame]]:
    if not axes:
        return [("", table)]
    groups = table.groupby([axis.column for axis in axes], sort=False, dropna=False)
    return [
        ("\n".join(f"{a.name} = {_short(c)}" for a, c in zip(axes, cells, strict=True)), part)
        for cells, part in itertools.islice(groups, MOST_PANELS)
    ]


def _columns(panels: int) -> int:
    return 2 if panels == 4 else min(panels, 3)


def _panels(count: int, wanted: int, height: float, sharey: bool) -> tuple[Figure, list[Axes]]:
    columns = _columns(count)
    rows = -(-count // columns)
    figure = new_figure(COLUMN_WIDTH if count == 1 else PAGE_WIDTH, rows * height + 0.4)
    panels = list(figure.subplots(rows, columns, squeeze=False, sharey=sharey).flat)
    for unused in panels[count:]:
        unused.remove()
    if wanted > count:
        figure.suptitle(f"The first {count} panels of {wanted:,}")
    return figure, panels[:count]


def looks_of(drawn: pd.DataFrame, among: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """The look of each label that is drawn, as in a figure of all the rows that it is among."""
    methods = among.drop_duplicates("label")
    looks = dict(zip(methods["label"], distinct_looks(methods["method"]), strict=True))
    return {label: looks[label] for label in drawn["label"].unique()}


def _draw_line(
    axes: Axes, rows: pd.DataFrame, metric: str, look: dict[str, Any], number: int, joined: bool
) -> None:
    x, y, low, high = (rows[name].to_numpy(float) for name in ("x", *_columns_of(metric)))
    colour, status = look["color"], rows["status"].to_numpy()
    if joined:
        axes.plot(x, y, markerfacecolor="white", markevery=1 + len(x) // 30, **look)
        axes.fill_between(x, low, high, color=colour, alpha=0.18, linewidth=0)
    else:
        axes.plot(x, y, marker=look["marker"], color=colour, mfc="white", linestyle="none")
        axes.vlines(x, low, high, color=colour, linewidth=0.6)
    axes.plot(x[status == "stalled"], y[status == "stalled"], "o", ms=7, mfc="none", mec=_DIVERGED)
    lost = x[status == "diverged"]
    if len(lost):
        axes.set_ymargin(0.18)  # room for the marks
    top = np.full(len(lost), 0.98 - 0.035 * (number % 4))
    axes.plot(lost, top, "^", color=colour, ms=3.5, transform=axes.get_xaxis_transform())


def _lay_out(axes: Axes, axis: Axis) -> dict[Any, float]:
    """Where each value goes: on a line, on a logarithmic scale if they suit it, or in a row."""
    if not axis.is_numeric or not np.isfinite(axis.values).all():
        _name_ticks(axes.xaxis, axis)
        axes.set_xlim(-0.5, len(axis.values) - 0.5)
        return _ranks(axis)
    values = np.sort(np.array(axis.values, dtype=float))
    if len(values) > 2 and 0 < 10 * values[0] <= values[-1]:
        gaps, ratios = np.diff(values), np.diff(np.log(values))
        if ratios.std() / ratios.mean() < gaps.std() / gaps.mean():
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")
            axes.tick_params(axis="x", which="minor", labelbottom=False)
    if axes.get_xscale() == "linear" and all(isinstance(value, int) for value in axis.values):
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    return {value: float(value) for value in axis.values}


def _ranks(axis: Axis) -> dict[Any, Any]:
    cells = sorted(axis.cells) if axis.is_numeric else axis.cells
    return {cell: rank for rank, cell in enumerate(cells)}


def _name_ticks(side: Any, axis: Axis) -> None:
    cells = list(_ranks(axis))
    shown = range(0, len(cells), -(-len(cells) // (_MOST_TICKS if axis.is_numeric else 20)))
    labels = [_short(cells[n]) for n in shown]
    crowded = side.axis_name == "x" and len(labels) * (max(map(len, labels)) + 1) > 36
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    side.set_ticks(shown, labels, fontsize=7, **slant)


def _short(cell: Any) -> str:
    text = f"{cell:.4g}" if isinstance(cell, float) else cell_text(cell)
    return text if len(text) <= 28 else f"{text[:13]}…{text[-14:]}"
