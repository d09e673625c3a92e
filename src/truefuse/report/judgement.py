"""Figures of whom the nodes believe: rates of alarm, the ROC, and single runs."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from truefuse.common.errors import TruefuseError, unknown_name
from truefuse.report.common.labels import typeset
from truefuse.report.common.style import COLUMN_WIDTH, PAGE_WIDTH, new_figure, styled
from truefuse.report.swept.figures import legend_below, looks_of
from truefuse.simulation.results.result import MEASURES, MethodResult, Result
from truefuse.simulation.run.measures.detection import RATES
from truefuse.simulation.run.measures.trace import TRACED, traced

MOST_METHODS = 8  # in a figure with panels for each
_MOST_POINTS = 1000
_MOST_LINES = 100
_HONEST, _CAPTURED = "#0072B2", "#D55E00"


@styled()
def detection_figure(result: Result) -> Figure:
    """The detection rate and the false-alarm rate by round, in their 95% bands."""
    table = result.detection()
    looks = looks_of(table, among=result.table())
    figure = new_figure(height=3.2)
    panels = figure.subplots(2, sharex=True)
    for label, rows in table.groupby("label", sort=False):
        rows, look = rows.iloc[_thinned(len(rows))], looks[str(label)]
        for axes, rate in zip(panels, RATES, strict=True):
            axes.plot(
                rows["round"],
                rows[rate],
                markevery=1 + len(rows) // 6,
                markerfacecolor="white",
                **look,
            )
            band = rows["round"], rows[f"{rate}_low"], rows[f"{rate}_high"]
            axes.fill_between(*band, color=look["color"], alpha=0.18, linewidth=0)
            axes.set_ylabel(MEASURES[rate])
    panels[0].set_ylim(-0.04, 1.04)
    panels[1].set(xlabel="Round", xlim=(0, result.scenario.rounds))
    panels[1].set_ylim(np.array([-0.04, 1]) * max(panels[1].get_ylim()[1], 0.01))
    return _with_legend(figure, result, looks)


@styled()
def roc_figure(result: Result) -> Figure:
    """The steady detection rate against false alarms, marked at the scenario's threshold."""
    table = result.roc()
    looks = looks_of(table, among=result.table())
    figure = new_figure(height=3.0)
    axes, named = figure.subplots(), {}
    axes.plot([0, 1], [0, 1], color="#BBBBBB", linewidth=0.6)
    for label, rows in table.groupby("label", sort=False):
        method, look = result[str(label)], looks[str(label)]
        false, hits, low, high = (
            np.pad(rows[name].to_numpy(float), 1, constant_values=(0, 1))
            for name in ("false_alarm", "detection", "detection_low", "detection_high")
        )
        axes.plot(false, hits, markevery=[], **look)
        axes.fill_between(false, low, high, color=look["color"], alpha=0.18, linewidth=0)
        at = np.array([[method.mean("false_alarm")], [method.mean("detection")]], dtype=float)
        axes.plot(*at, markerfacecolor="white", zorder=3, **look)
        area = method.mean("auc")
        named[method.label + ("" if area is None else f" (AUC {area:.3f})")] = look
    axes.set(xlabel=MEASURES["false_alarm"], ylabel=MEASURES["detection"])
    return _with_legend(figure, result, named)


@styled()
def estimates_figure(result: Result, run: int | None = None) -> Figure:
    """In one traced run, each node's first three coefficients by round, and the truth."""
    methods, lane, rounds = _chosen(result, "estimates", run)
    dim = min(3, len(result.setting.truth))
    figure = new_figure(PAGE_WIDTH if dim > 1 else COLUMN_WIDTH, 0.5 + 1.3 * len(methods))
    grid = figure.subplots(len(methods), dim, sharex=True, squeeze=False)
    nodes, shown = _thinned(result.setting.nodes, _MOST_LINES), _thinned(len(rounds))
    liar = result.setting.is_liar[nodes]
    for row, method in zip(grid, methods, strict=True):
        x, truth = (method.measures[TRACED + n][..., lane][shown] for n in ("estimates", "truth"))
        truths = np.unique(truth, axis=1)
        for entry, axes in enumerate(row):
            for among, colour in ((~liar, _HONEST), (liar, _CAPTURED)):
                if among.any():
                    axes.plot(
                        rounds[shown], x[:, nodes[among], entry], color=colour, lw=0.4, alpha=0.6
                    )
            axes.plot(rounds[shown], truths[..., entry], color="black", lw=0.7, ls=(0, (4, 2)))
            axes.set(ylabel=f"x{entry + 1}", xlim=(0, result.scenario.rounds))
        row[0].set_title(method.label, loc="left")
    for axes in grid[-1]:
        axes.set_xlabel("Round")
    looks: dict[str, dict[str, Any]] = {"honest node": {"color": _HONEST}}
    looks |= {"captured node": {"color": _CAPTURED}} if liar.any() else {}
    return _with_legend(
        figure, result, looks | {"truth": {"color": "black", "linestyle": (0, (4, 2))}}
    )


@styled()
def trust_figure(result: Result, run: int | None = None) -> Figure:
    """In one traced run, the mean trust of each node's honest listeners in it, by round."""
    methods, lane, rounds = _chosen(result, "trust", run)
    setting, topology = result.setting, result.setting.topology
    figure = new_figure(PAGE_WIDTH, 0.5 + 2.4 * len(methods))
    panels = figure.subplots(len(methods), sharex=True, squeeze=False)[:, 0]
    judged = ~setting.is_liar[topology.owners] & (topology.neighbours != topology.owners)
    senders = topology.neighbours[judged]
    listeners = np.bincount(senders, minlength=setting.nodes).astype(float)
    listeners[listeners == 0] = np.nan
    colours = LinearSegmentedColormap.from_list("", ["#0B1F4B", "#4A90C2", "#DCE6EC"])
    for axes, method in zip(panels, methods, strict=True):
        trust = method.measures[TRACED + "trust"][..., lane][_thinned(len(rounds))][:, judged]
        means = np.array([np.bincount(senders, row, setting.nodes) / listeners for row in trust])
        extent = (0, rounds[-1], setting.nodes - 0.5, -0.5)
        image = axes.imshow(
            means.T, colours, vmin=0, vmax=1, aspect="auto", extent=extent, interpolation="nearest"
        )
        axes.set_title(method.label, loc="left")
        axes.grid(visible=False)
        _name_nodes(axes, result)
    panels[-1].set_xlabel("Round")
    figure.colorbar(
        image,
        ax=panels,
        label="Its honest listeners' trust in it",
        pad=0.02,
        aspect=15 * len(methods),
    )
    return typeset(figure, result.maths_labels)


def _name_nodes(axes: Axes, result: Result) -> None:
    setting = result.setting
    if setting.nodes > 40:
        axes.set_ylabel("Node")
        return
    names = [
        str(name)[:12] + " *" * bool(liar)
        for name, liar in zip(setting.names, setting.is_liar, strict=True)
    ]
    axes.set_yticks(range(setting.nodes), names, fontsize=5)
    axes.set_ylabel("Node" + " (* captured)" * bool(len(setting.liars)))


def _chosen(result: Result, what: str, run: int | None) -> tuple[list[MethodResult], int, Any]:
    """The methods to draw, the run's place among the traced ones, and the sampled rounds."""
    methods = [m for m in result.having(TRACED + what, "trace") if m.status != "diverged"]
    runs, rounds = traced(result.scenario)
    if run not in (None, *runs):
        raise unknown_name("traced run", run, runs)
    if not methods:
        raise TruefuseError("every method that could be drawn has diverged")
    return methods[:MOST_METHODS], 0 if run is None else runs.index(run), np.array(rounds)


def _thinned(count: int, most: int = _MOST_POINTS) -> Any:
    return np.unique(np.linspace(0, count - 1, most).round().astype(int))


def _with_legend(figure: Figure, result: Result, looks: dict[str, dict[str, Any]]) -> Figure:
    handles = [Line2D([], [], markerfacecolor="white", **look) for look in looks.values()]
    legend_below(figure, handles, list(looks), result.maths_labels)
    return figure
