"""The arena's comparison of error against traffic, as a figure and as text."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from truefuse.common.text import printable
from truefuse.report.arena.tables import ArenaTable, options_text, result_files
from truefuse.report.common.style import PAGE_WIDTH, method_look, new_figure, styled
from truefuse.simulation.arena.cells import DEFEATED_DB
from truefuse.simulation.arena.traffic import BUDGETS, LIE, WORLDS, Point, Tradeoff

_TITLES = {
    "fixed": "A fixed truth",
    "wander": "A truth that wanders",
    "inject": f"Five liars (inject {LIE:g})",
}
_LOOKS: dict[str, dict[str, Any]] = {
    "partial-diffusion": {"color": "#E69F00", "linestyle": (0, (1, 1)), "marker": "v"},
    "probabilistic-diffusion": {"color": "#D55E00", "linestyle": (0, (4, 1.5)), "marker": "s"},
    "event-diffusion": {"color": "#0072B2", "linestyle": (0, (4, 1, 1, 1)), "marker": "o"},
    "quantised-diffusion": {"color": "#CC79A7", "linestyle": (0, (6, 1)), "marker": "^"},
    "diffusion-rls": {"color": "#332288", "linestyle": "none", "marker": "P"},
    "gated-rls": {"color": "#882255", "linestyle": "none", "marker": "X"},
}
_TICKS = (0.01, 0.03, 0.1, 0.3, 1)


def traffic_files(found: Tradeoff) -> dict[str, bytes]:
    summary = found.summary()
    table = pd.DataFrame([p | {"options": options_text(p["options"])} for p in summary["points"]])
    table = table.round({"traffic": 4, "msd_db": 2, "margin_db": 2})
    return result_files("traffic", tradeoff_figure(found), table, _table(found), summary)


def print_tradeoff(found: Tradeoff) -> None:
    _table(found).show(
        "Each method's least steady MSD in dB, within a share of the full traffic in bits; mean "
        f"of {found.seeds} seeds. A blank means that it cannot send so little."
    )


@styled()
def tradeoff_figure(found: Tradeoff) -> Figure:
    figure = new_figure(PAGE_WIDTH, 3.2)
    panels = figure.subplots(1, len(WORLDS), sharex=True, sharey=True)
    for world, axes in zip(WORLDS, panels, strict=True):
        for row in found.rows:
            points = [p for p in found.curve(world, row.label) if p.msd_db < DEFEATED_DB]
            look = _LOOKS.get(row.label) or method_look(row.label)
            look = look | {"label": printable(row.label), "markerfacecolor": "white"}
            look |= {"zorder": 3, "linewidth": 1.6} if row.role == "ours" else {}
            # The best of those that send less than the axis shows stands at its left edge.
            by_traffic = {max(point.traffic, _TICKS[0]): point.msd_db for point in points}
            sent, errors = list(by_traffic), list(by_traffic.values())
            axes.plot(sent, errors, **look)
            if sent and sent[-1] < 1:  # more traffic would gain it nothing
                axes.hlines(errors[-1], sent[-1], 1, look["color"], linewidth=0.5, alpha=0.6)
        axes.axhline(found.bounds_db[world], color="#777777", linewidth=0.8, label="central bound")
        axes.set(title=_TITLES[world], xscale="log", xlabel="Share of the full traffic")
        axes.set_xticks(_TICKS, [f"{tick:.0%}" for tick in _TICKS])
        axes.xaxis.set_minor_locator(NullLocator())
    panels[0].set_ylabel("Steady MSD (dB)")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def _table(found: Tradeoff) -> ArenaTable:
    rows = [
        [world, one.label, *(_figure(found.within(world, one.label, b)) for b in BUDGETS)]
        for world in WORLDS
        for one in found.rows
    ]
    return ArenaTable(["World", "Method", *(f"{budget:.0%}" for budget in BUDGETS)], rows, (0, 1))


def _figure(point: Point | None) -> str:
    if point is None:
        return ""
    return f"{point.msd_db:.1f}" if point.msd_db < DEFEATED_DB else "defeated"
