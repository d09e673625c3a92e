"""The figures of one simulation: errors by round and by node, and the network."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from truefuse.common.arrays import Floats, Ints
from truefuse.common.errors import TruefuseError
from truefuse.report.common.labels import folded, typeset
from truefuse.report.common.style import COLUMN_WIDTH, distinct_looks, new_figure, styled
from truefuse.simulation.results.result import MethodResult, Result, decibels
from truefuse.simulation.scenario.setting import Setting

MOST_DRAWN_NODES = 2000
_MOST_POINTS = 2000
_LIAR = "#D55E00"
_THEORY: dict[str, Any] = {"color": "black", "linewidth": 0.6, "zorder": 4}
_BOUND: dict[str, Any] = {"color": "#777777", "linewidth": 0.8, "linestyle": (0, (1, 1))}


@styled()
def transient_figure(result: Result, metric: str = "msd", theory: bool = False) -> Figure:
    """The network's `"msd"` or `"emse"` by round, in its 95% band. `theory` adds what applies.

    For a result that leads with the median, it is `quantile_figure`.
    """
    from truefuse.simulation.results.predictions import central_bound, predict

    if result.leads_with_median and result[0].msd.quantiles:
        return quantile_figure(result, metric)
    figure, axes = _frame(result, "Round", f"{metric.upper()} (dB)")
    total, shown = result.scenario.rounds, _shown(result)
    predicted = []
    for number, (method, style) in enumerate(_drawable(result, axes)):
        figures = getattr(method, metric)
        axes.plot(shown + 1, figures.curve_db[shown], **_marks(result, number), **style)
        low, high = (end[shown] for end in figures.band_db("curve"))
        axes.fill_between(shown + 1, low, high, color=style["color"], alpha=0.18, linewidth=0)
        if theory and (prediction := predict(result, method)):
            predicted.append(decibels(prediction[metric].curve[shown]))
    _overlay(axes, shown + 1, predicted)
    if theory and metric == "msd" and (bound := central_bound(result)) is not None:
        axes.plot(shown + 1, decibels(bound[shown]), label="central bound", **_BOUND)
    axes.set_xlim(0, total)
    return _with_legend(figure, axes, result)


@styled()
def quantile_figure(result: Result, metric: str = "msd") -> Figure:
    """The median over runs by round, shaded out to each of the scenario's `quantiles`."""
    if not (levels := list(result[0].msd.quantiles)):
        raise TruefuseError("this was not measured: give the scenario quantiles = [0.25, 0.75]")
    figure, axes = _frame(result, "Round", f"Median {metric.upper()} (dB)")
    shown, others = _shown(result), [level for level in levels if level != 0.5]
    for number, (method, style) in enumerate(_drawable(result, axes)):
        curves = {q: decibels(c[shown]) for q, c in getattr(method, metric).quantiles.items()}
        axes.plot(shown + 1, curves[0.5], **_marks(result, number), **style)
        for level in others:
            shade = {"color": style["color"], "alpha": 0.18, "linewidth": 0}
            axes.fill_between(shown + 1, curves[0.5], curves[level], **shade)
    if others:
        shares = ", ".join(f"{100 * level:g}%" for level in others)
        axes.set_title(f"Shaded out to the quantiles {shares}", loc="right", size=6, wrap=True)
    axes.set_xlim(0, result.scenario.rounds)
    return _with_legend(figure, axes, result)


@styled()
def nodes_figure(result: Result, metric: str = "msd", theory: bool = False) -> Figure:
    """Each node's steady error with its 95% interval; captured nodes are shaded."""
    from truefuse.simulation.results.predictions import predict

    setting = result.setting
    figure, axes = _frame(
        result,
        "Node",
        f"{'Mean steady' if result.leads_with_median else 'Steady'} {metric.upper()} (dB)",
    )
    nodes, few = np.arange(setting.nodes), setting.nodes <= 100
    predicted = []
    for method, style in _drawable(result, axes):
        figures = getattr(method, metric)
        if few:
            low, high = figures.band_db("nodes")
            axes.plot(nodes, figures.nodes_db, linewidth=0.6, markersize=2.5, **style)
            axes.vlines(nodes, low, high, color=style["color"], linewidth=0.6)
        else:
            style |= {"linestyle": "none", "markersize": 1.5, "markeredgewidth": 0.3}
            axes.plot(nodes, figures.nodes_db, rasterized=True, **style)
        if theory and (prediction := predict(result, method)):
            predicted.append(decibels(prediction[metric].nodes))
    _overlay(axes, nodes, predicted)
    for number, liar in enumerate(setting.liars if few else []):
        label = None if number else "captured node"
        axes.axvspan(liar - 0.5, liar + 0.5, color="#000000", alpha=0.08, linewidth=0, label=label)
    if setting.nodes <= 40 and list(map(str, setting.names)) != list(map(str, nodes)):
        axes.set_xticks(nodes, [str(name)[:12] for name in setting.names], rotation=90, fontsize=5)
    return _with_legend(figure, axes, result)


@styled()
def network_figure(setting: Setting) -> Figure:
    """The links, with the captured nodes and the neighbourhoods that they outvote."""
    figure = new_figure(height=COLUMN_WIDTH)
    few = setting.nodes <= 60
    axes, places = figure.subplots(), _apart(_places(setting)) if few else _places(setting)
    if setting.layout.directed:
        _arrows(axes, places[setting.layout.edges], color="#999999")
    else:
        axes.add_collection(
            LineCollection(list(places[setting.layout.edges]), color="#BBBBBB", lw=0.5)
        )
    if setting.attacked_links:
        _arrows(axes, places[np.array(setting.attacked_links)], color=_LIAR)
        axes.plot([], [], color=_LIAR, linewidth=0.7, label="attacked link")
    size = 90 if few else 3000 / setting.nodes
    groups: list[tuple[str, Floats, dict[str, Any]]] = [
        ("honest", places[~setting.is_liar], {"s": size, "fc": "white", "ec": "#333333"}),
        ("captured", places[setting.is_liar], {"s": size, "color": _LIAR, "marker": "s"}),
        (
            "no honest majority",
            places[setting.outvoted],
            {"s": 2.6 * size, "fc": "none", "ec": _LIAR},
        ),
    ]
    if setting.group is not None:
        shades = colormaps["Pastel2"](setting.group[~setting.is_liar] % 8)
        groups[0] = ("honest, by group", groups[0][1], groups[0][2] | {"fc": shades})
    for label, at, look in groups:
        if len(at):
            axes.scatter(at[:, 0], at[:, 1], linewidth=0.6, zorder=3, label=label, **look)
    for name, (x, y) in zip(setting.names if few else [], places, strict=False):
        axes.text(x, y, str(name)[:12], ha="center", va="center", fontsize=5, zorder=4)
    axes.set_aspect("equal")
    axes.set_axis_off()
    figure.legend(
        loc="outside lower center",
        ncols=2 if setting.attacked_links else 3,
        markerscale=(25 / size) ** 0.5,
    )
    return figure


def _arrows(axes: Axes, ends: Floats, color: str) -> None:
    """A line for each (sender, receiver), with a head two thirds of the way along."""
    axes.add_collection(LineCollection(list(ends), color=color, lw=0.6))
    start, along = ends[:, 0], 2 / 3 * (ends[:, 1] - ends[:, 0])
    axes.quiver(
        *start.T,
        *along.T,
        angles="xy",
        scale_units="xy",
        scale=1,
        color=color,
        width=0.002,
        headwidth=8,
        headlength=10,
        headaxislength=9,
        zorder=2,
    )


def _places(setting: Setting) -> Floats:
    if setting.positions is not None:
        return setting.positions
    import networkx as nx

    places = nx.spring_layout(setting.graph.to_undirected(), seed=0)
    return np.array([places[node] for node in range(setting.nodes)], dtype=np.float64)


def _apart(places: Floats) -> Floats:
    """Nudge nodes that would hide each other."""
    width = 0.055 * np.ptp(places, axis=0).max()
    for _ in range(30):
        gaps = places[:, None] - places
        distance = np.linalg.norm(gaps, axis=2, keepdims=True)
        overlap = np.maximum(width - distance, 0)
        places = places + (gaps * overlap / np.maximum(distance, 1e-12)).sum(axis=1) / 3
    return places


def _frame(result: Result, across: str, up: str) -> tuple[Figure, Axes]:
    figure = new_figure(height=2.6 + 0.1 * len(result))  # the legend goes underneath
    axes = figure.subplots()
    axes.set(xlabel=across, ylabel=up)
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 2.5, 5, 10]))
    return figure, axes


def _shown(result: Result) -> Ints:
    return np.unique(np.linspace(0, result.scenario.rounds - 1, _MOST_POINTS).astype(np.int64))


def _marks(result: Result, number: int) -> dict[str, Any]:
    """Staggered among the methods."""
    gap = max(1, min(result.scenario.rounds, _MOST_POINTS) // 7)
    first = gap * (2 * number + 1) // (2 * len(result))
    return {"markevery": (first, gap), "markerfacecolor": "white"}


def _drawable(result: Result, axes: Axes) -> Iterator[tuple[MethodResult, dict[str, Any]]]:
    """Methods with their looks. One that diverged would flatten the rest, so it is only listed."""
    for method, look in zip(result, distinct_looks(m.name for m in result), strict=True):
        status = "" if method.status == "ok" else f" ({method.status})"
        label = folded(method.label + status, result.maths_labels)
        if method.status == "diverged":
            axes.plot([], [], linestyle="none", label=label)
        else:
            yield method, look | {"label": label}


def _overlay(axes: Axes, across: Any, predicted: list[Floats]) -> None:
    for number, values in enumerate(predicted):
        axes.plot(across, values, label=None if number else "theory", **_THEORY)


def _with_legend(figure: Figure, axes: Axes, result: Result) -> Figure:
    longest = max(map(len, axes.get_legend_handles_labels()[1]))
    figure.legend(loc="outside lower center", ncols=3 if longest < 14 else 2, columnspacing=1.2)
    return typeset(figure, result.maths_labels)
