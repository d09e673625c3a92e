"""Error against what it costs: traffic, energy, or the life of a battery."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator

from truefuse.common.errors import TruefuseError, unknown_name
from truefuse.report.common.style import styled
from truefuse.report.swept.figures import (
    axis_title,
    held_at,
    leading,
    legend_below,
    looks_of,
    panels_by,
)
from truefuse.simulation.results.result import MEASURES, Result
from truefuse.simulation.sweep import SweepResult

_SAME_COST = 0.02  # points this near in cost count as settings of one budget
_COSTS = {"traffic": "bit_traffic", "lifetime": "lifetime"}  # quantising saves bits, not numbers


@styled()
def traffic_figure(
    result: Result | SweepResult, cost: str = "traffic", at: Mapping[str, Any] | None = None
) -> Figure:
    """Steady MSD against a measure, with a line through each method's best point at each cost.

    In one simulation, namesakes make one line. A sweep has a panel for each combination of the
    axes that do not belong to the methods, and `at` holds axes at one value each.
    """
    if cost not in MEASURES:
        raise unknown_name("measure", cost, MEASURES)
    table, axes = (leading(result), []) if isinstance(result, Result) else held_at(result, at)
    if cost not in table:
        raise TruefuseError(f"{cost} was not measured")
    drawn = table.dropna(subset=[cost, "msd_db"])
    looks = looks_of(drawn, among=table)
    if isinstance(result, Result):
        varies = drawn.groupby("method")[cost].transform(differ).astype(bool)
        lines = drawn["method"].where(varies, drawn["label"])
        firsts = drawn["label"].groupby(lines, sort=False).first()
        looks = {str(line): looks[label] for line, label in firsts.items()}
        drawn = drawn.assign(label=lines)
    figure, parts = panels_by(drawn, [a for a in axes if a.name.split(".")[0] != "method"])
    for panel, part in parts:
        for label, look in looks.items():
            _draw(panel, part[part["label"] == label], cost, look)
        _lay_out(panel, drawn[cost].to_numpy(float), cost)
    for panel, _ in parts:
        spec = panel.get_subplotspec()
        panel.set_ylabel(axis_title(result, "msd") if spec and spec.is_first_col() else "")
    handles = [Line2D([], [], markerfacecolor="white", **look) for look in looks.values()]
    legend_below(figure, handles, list(looks), result.maths_labels)
    return figure


def costs(table: pd.DataFrame) -> dict[str, str]:
    """The costs in which a result's rows differ, each with the measure to draw it by."""
    drawn = table.dropna(subset="msd_db")
    return {cost: by for cost, by in _COSTS.items() if by in drawn and differ(drawn[by])}


def differ(values: "pd.Series[Any]") -> bool:
    numbers = values.astype(float)
    return bool(numbers.max() > (1 + _SAME_COST) * numbers.min())


def _draw(axes: Axes, rows: pd.DataFrame, cost: str, look: dict[str, Any]) -> None:
    rows = rows.sort_values(cost)
    x, y = (rows[name].to_numpy(float) for name in (cost, "msd_db"))
    axes.vlines(x, *_ends(rows, "msd_{}_db"), color=look["color"], linewidth=0.6)
    axes.hlines(y, *_ends(rows, cost + "_{}"), color=look["color"], linewidth=0.6)
    budgets = np.cumsum(np.diff(x, prepend=0) > _SAME_COST * x)
    best = pd.Series(y).groupby(budgets).idxmin().to_numpy(int)
    axes.plot(x[best], y[best], markevery=[], **look)
    axes.plot(x, y, color=look["color"], marker=look["marker"], mfc="white", linestyle="none")


def _ends(rows: pd.DataFrame, column: str) -> list[Any]:
    return [rows[column.format(end)].to_numpy(float) for end in ("low", "high")]


def _lay_out(axes: Axes, costs: Any, cost: str) -> None:
    axes.set_xlabel(textwrap.fill(MEASURES[cost], 45))
    if len(costs) and 0 < 8 * costs.min() < costs.max():
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(
            LogLocator(subs=(1, 3) if costs.max() < 1e3 * costs.min() else (1,))
        )
        axes.xaxis.set_major_formatter("{x:g}")
        axes.tick_params(axis="x", which="minor", labelbottom=False)
    if cost.endswith("traffic"):
        axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
