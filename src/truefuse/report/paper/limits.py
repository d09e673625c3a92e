"""Where AU-DLMS stops working: figures that the paper does not have."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from truefuse.report.arena.heatmap import draw_heat
from truefuse.report.common.style import method_look, new_figure, styled
from truefuse.report.paper.figures import PaperFigure
from truefuse.simulation.paper import experiments as names
from truefuse.simulation.paper.claims import Results
from truefuse.simulation.paper.experiments import ABLATIONS, ALWAYS, AU, POWERS, WIDTHS
from truefuse.simulation.results.result import MethodResult

_PARTS: list[dict[str, Any]] = [
    {"color": "#882255", "linestyle": (0, (6, 1)), "marker": "P"},
    {"color": "#999933", "linestyle": (0, (3, 1, 1, 1)), "marker": ">"},
    {"color": "#333333", "linestyle": (0, (1, 2)), "marker": "+"},
]


def limit_figures(results: Results) -> Iterator[PaperFigure]:
    starts = {
        distance: [results[name][names.width_label(a)] for a in WIDTHS]
        for distance, name in names.BY_DISTANCE.items()
    }
    caption = "Steady MSD of AU-DLMS over a and the starting distance."
    yield _map("fig14", caption, "Starting distance ‖x°‖", "distance", starts)
    pairs = {float(b): [results["a-and-b"][names.pair_label(a, b)] for a in WIDTHS] for b in POWERS}
    yield _map("fig15", "Steady MSD of AU-DLMS over a and b.", "b", "b", pairs)
    looks = {method.label: method_look(method.name) for method in results[ALWAYS]}
    yield by_size("fig16", "Steady MSD over the size of the lie, at p = 1.", results, looks)
    looks = {AU: method_look(AU), **dict(zip(ABLATIONS, _PARTS, strict=True))}
    caption = (
        "Each idea of AU-DLMS alone: the penalty with fixed weights, and the adaptive weights "
        "with no penalty. All four adapt on their neighbours' readings."
    )
    yield by_size("fig17", caption, results, looks)


@styled()
def _map(
    name: str, caption: str, up: str, column: str, rows: dict[float, list[MethodResult]]
) -> PaperFigure:
    figure = new_figure(height=2.8)
    axes = figure.subplots()
    cells = list(rows.values())[::-1]
    values = np.array([[np.inf if m.msd_db is None else m.msd_db for m in row] for row in cells])
    marks = [["*" * (method.status == "stalled") for method in row] for row in cells]
    figure.colorbar(draw_heat(axes, values, marks), label="Steady MSD (dB)", aspect=30)
    axes.set_xticks(range(len(WIDTHS)), [f"{a:g}" for a in WIDTHS])
    axes.set_yticks(range(len(rows)), [f"{key:g}" for key in reversed(rows)])
    axes.set(xlabel="a", ylabel=up)
    axes.set_title("* stalled", loc="right", fontsize=7)
    table = [
        {column: key, "a": a, **_steady(method)}
        for key, row in rows.items()
        for a, method in zip(WIDTHS, row, strict=True)
    ]
    return PaperFigure(name, caption, figure, pd.DataFrame(table))


@styled()
def by_size(
    name: str, caption: str, results: Results, looks: dict[str, dict[str, Any]]
) -> PaperFigure:
    figure = new_figure(height=2.8)
    axes = figure.subplots()
    table = pd.DataFrame(
        {"label": label, "size": size, **_steady(results[experiment][label])}
        for label in looks
        for size, experiment in names.BY_SIZE.items()
    )
    for label, look in looks.items():
        own = table[table["label"] == label]
        trouble = "".join(f" ({status})" for status in sorted(set(own["status"]) - {"ok"}))
        msd = own["msd_db"].astype(float)
        axes.plot(own["size"], msd, label=label + trouble, markerfacecolor="white", **look)
    axes.set(xscale="log", xlabel="Size of the lie", ylabel="Steady MSD (dB)")
    axes.xaxis.set_major_formatter("{x:g}")
    figure.legend(loc="outside lower center", ncols=2, handlelength=3)
    return PaperFigure(name, caption, figure, table)


def _steady(method: MethodResult) -> dict[str, Any]:
    return {k: v for k, v in method.summary().items() if k == "status" or k.startswith("msd")}
