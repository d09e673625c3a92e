"""The paper's figures 1 to 13, in its numbering."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from truefuse.common.arrays import Floats
from truefuse.methods.gains import gc_penalty
from truefuse.report.common.style import PAGE_WIDTH, method_look, new_figure, styled
from truefuse.report.curves import network_figure, nodes_figure, transient_figure
from truefuse.simulation.paper.claims import Results
from truefuse.simulation.paper.experiments import ALWAYS, MIXED, NO_ATTACK, SOMETIMES
from truefuse.simulation.results.result import Result
from truefuse.simulation.scenario.setting import Setting

_STEP = 0.05
_PAIRS: dict[tuple[float, float], dict[str, Any]] = {
    (0.09, 3): {"color": "#0072B2", "linewidth": 1.6},
    (0.09, 1): {"color": "#332288", "linestyle": (0, (4, 1.5))},
    (0.3, 3): {"color": "#44AA99", "linestyle": (0, (4, 1, 1, 1))},
    (0.9, 3): {"color": "#882255", "linestyle": (0, (1, 1))},
}


class PaperFigure(NamedTuple):
    name: str
    caption: str
    figure: Figure
    data: pd.DataFrame


def paper_figures(results: Results) -> Iterator[PaperFigure]:
    setting = results[ALWAYS].setting
    yield _penalties()
    yield _pull()
    links = _links(setting)
    unattacked = network_figure(replace(setting, captured=[]))
    unattacked.legends.clear()
    yield PaperFigure("fig03", "The network.", unattacked, links.filter(regex="^(?!.*captured)"))
    yield PaperFigure("fig04", "The captured nodes.", network_figure(setting), links)
    yield _variances(setting)
    mixed = "with the captured nodes at p = 0.5 to 0.9, one value each"
    for first, name, when in ((6, ALWAYS, "at p = 1"), (10, MIXED, mixed)):
        for number, (metric, by_node) in enumerate(_VIEWS, first):
            draw = nodes_figure if by_node else transient_figure
            item = PaperFigure(
                f"fig{number:02}",
                f"{_subject(metric, by_node)} {when}.",
                draw(results[name], metric),
                _table(results[name], metric, by_node),
            )
            yield (
                _beside_unattacked(item, results[NO_ATTACK], metric, by_node)
                if name == ALWAYS
                else item
            )
    for number, (metric, by_node) in enumerate(_VIEWS, 10):
        yield _each_probability(f"fig{number}b", results, metric, by_node)


_VIEWS = [(metric, by_node) for metric in ("msd", "emse") for by_node in (False, True)]


def _subject(metric: str, by_node: bool) -> str:
    return f"Each node's steady {metric.upper()}" if by_node else f"Transient {metric.upper()}"


def _table(result: Result, metric: str, by_node: bool) -> pd.DataFrame:
    table = result.nodes() if by_node else result.curves()
    return table.filter(regex=f"^(?!{'emse' if metric == 'msd' else 'msd'}_)").round(3)


@styled()
def _beside_unattacked(
    item: PaperFigure, unattacked: Result, metric: str, by_node: bool
) -> PaperFigure:
    """Adds each method's errors with no attack, as a pale band under its curve."""
    (axes,) = item.figure.axes
    band: dict[str, Any] = {"linewidth": 3.5, "alpha": 0.3, "zorder": 1.5}
    colours = {str(line.get_label()).split(" (")[0]: line.get_color() for line in axes.lines}
    for method in (method for method in unattacked if method.status != "diverged"):
        figures = getattr(method, metric)
        values = figures.nodes_db if by_node else figures.curve_db
        colour = colours.get(method.label, method_look(method.name)["color"])
        axes.plot(np.arange(len(values)) + (not by_node), values, color=colour, **band)
    axes.plot([], [], color="#555555", label="no attack", **band)
    item.figure.legends.clear()
    item.figure.legend(loc="outside lower center", ncols=3, columnspacing=1.2)
    columns = _table(unattacked, metric, by_node).filter(like=f"{metric}_").add_prefix("no_attack_")
    caption = f"{item.caption} The pale bands are the same methods with no attack."
    return item._replace(caption=caption, data=item.data.join(columns))


@styled()
def _penalties() -> PaperFigure:
    e = np.linspace(-3, 3, 1201)
    curves = {
        f"GC, a = {a}, b = {b}": (gc_penalty(e, a, b), look) for (a, b), look in _PAIRS.items()
    }
    known = {
        "Geman-McClure": (gc_penalty(e, 1, 2), "s"),
        "Cauchy, 0.9": (gc_penalty(e, 0.9, 1), "^"),
        "Huber, 0.9": (0.9 / np.maximum(abs(e), 0.9), "o"),
    }
    grey = {"color": "#555555", "linewidth": 0.6, "markevery": (50, 100), "markerfacecolor": "w"}
    curves |= {name: (weight, grey | {"marker": mark}) for name, (weight, mark) in known.items()}
    caption = "The GC penalty (10), beside the weights that three known losses give an error."
    return _functions("fig01", caption, "Error e", "Weight", e, curves)


@styled()
def _pull() -> PaperFigure:
    lie = np.linspace(-3, 3, 1201)
    curves = {
        f"a = {a}, b = {b}": (pull_of_lie(lie, _STEP, a, b), look)
        for (a, b), look in _PAIRS.items()
    }
    caption = f"G, the pull of a lie on the estimate (35), at μ = {_STEP}."
    return _functions("fig02", caption, "Lie ỹ", "G(ỹ)", lie, curves)


def pull_of_lie(lie: Floats, step: float, a: float, b: float) -> Floats:
    """Equation (35): G(ỹ) = μ ỹ GC(ỹ)."""
    return step * lie * gc_penalty(lie, a, b)


def _functions(
    name: str,
    caption: str,
    across: str,
    up: str,
    x: Floats,
    curves: dict[str, tuple[Floats, dict[str, Any]]],
) -> PaperFigure:
    figure = new_figure(height=3.0)
    axes = figure.subplots()
    for label, (values, look) in curves.items():
        axes.plot(x, values, label=label, **look)
    axes.set(xlabel=across, ylabel=up, xlim=(x[0], x[-1]))
    figure.legend(loc="outside lower center", ncols=2, handlelength=3)
    data = {across: x.round(6)} | {label: values for label, (values, _) in curves.items()}
    return PaperFigure(name, caption, figure, pd.DataFrame(data))


def _links(setting: Setting) -> pd.DataFrame:
    """A links file, with each end's place and whether it is captured."""
    ends = dict(zip(("from", "to"), setting.layout.edges.T, strict=True))
    table = pd.DataFrame({end: [setting.names[n] for n in nodes] for end, nodes in ends.items()})
    for end, nodes in ends.items():
        if setting.positions is not None:
            table[[f"{end}_x", f"{end}_y"]] = setting.positions[nodes]
        table[f"{end}_captured"] = setting.is_liar[nodes]
    return table


@styled()
def _variances(setting: Setting) -> PaperFigure:
    figure = new_figure(height=3.0)
    data = {"noise": setting.noise_variance, "regressor": setting.regressor_variance}
    for axes, (name, values) in zip(figure.subplots(2, sharex=True), data.items(), strict=True):
        axes.bar(np.arange(setting.nodes), values, width=0.6, color="#555555")
        axes.set_ylabel(f"{name.capitalize()} variance")
        axes.grid(axis="x", visible=False)
    axes.set_xlabel("Node")
    figure.align_ylabels()
    table = pd.DataFrame(data).add_suffix("_variance")
    table.insert(0, "node", pd.Series(list(setting.names)))
    return PaperFigure("fig05", "Each node's noise and regressor variance.", figure, table)


@styled()
def _each_probability(name: str, results: Results, metric: str, by_node: bool) -> PaperFigure:
    """The other reading of the paper's second experiment: all captured nodes share one p."""
    figure = new_figure(PAGE_WIDTH, 2.3)
    panels = figure.subplots(1, len(SOMETIMES), sharex=True, sharey=True)
    tables = []
    for axes, (p, experiment) in zip(panels, SOMETIMES.items(), strict=True):
        result = results[experiment]
        for method in result:
            figures, look = getattr(method, metric), method_look(method.name)
            values = figures.nodes_db if by_node else figures.curve_db
            sparse = {"markevery": len(values) // 4 + 1, "markerfacecolor": "white"}
            look |= {"markersize": 1.5} if by_node else sparse
            axes.plot(
                np.arange(len(values)) + (not by_node),
                values * np.nan if method.status == "diverged" else values,
                label=method.label + ("" if method.status == "ok" else f" ({method.status})"),
                linewidth=0.6 if by_node else 1,
                **look,
            )
        axes.set(title=f"p = {p}", xlabel="Node" if by_node else "Round")
        tables.append(_table(result, metric, by_node).assign(p=p))
    panels[0].set_ylabel(f"{'Steady ' * by_node}{metric.upper()} (dB)")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    caption = f"{_subject(metric, by_node)}, with one p for all captured nodes in each experiment."
    return PaperFigure(name, caption, figure, pd.concat(tables))
