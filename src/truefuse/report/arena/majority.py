"""Error, and the share of nodes that stay right, as the share of liars grows."""

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from truefuse.common.text import printable
from truefuse.report.arena.tables import ArenaTable, result_files
from truefuse.report.common.style import PAGE_WIDTH, method_look, new_figure, styled
from truefuse.simulation.arena.cells import RIGHT_DB
from truefuse.simulation.arena.majority import TRUST, Majority

_LOOKS = {
    TRUST: method_look("trust"),
    "median": {"color": "#882255", "linestyle": (0, (1, 1.5)), "marker": "<"},
}


def majority_files(majority: Majority) -> dict[str, bytes]:
    figure, printed = majority_figure(majority), _table(majority)
    return result_files("majority", figure, majority.table, printed, majority.summary())


def print_majority(majority: Majority) -> None:
    _table(majority).show(
        f"The share of the honest nodes that end below {RIGHT_DB:g} dB, by the share of liars."
    )


def _table(majority: Majority) -> ArenaTable:
    rows = []
    for attack, table in majority.table.groupby("attack", sort=False):
        kept = table.groupby("share")["in_majority"].first()
        rows.append([f"Under {attack}:", *[""] * len(kept)])
        rows.append(["(honest majority)", *(f"{share:.0%}" for share in kept)])
        for method, own in table.groupby("method", sort=False):
            rows.append([str(method), *(f"{share:.0%}" for share in own["right"])])
    shares = (f"{share:.0%}" for share in majority.table["share"].unique())
    return ArenaTable(["Liars", *shares], rows)


@styled()
def majority_figure(majority: Majority) -> Figure:
    figure = new_figure(PAGE_WIDTH, 4.4)
    panels = figure.subplots(2, 2, sharex=True, sharey="row")
    titles = {"inject": "False readings (inject)", "constant": "Forged estimates (constant)"}
    for (attack, title), (above, below) in zip(titles.items(), panels.T, strict=True):
        table = majority.table[majority.table["attack"] == attack]
        for label, own in table.groupby("method", sort=False):
            look = _LOOKS.get(str(label)) or method_look(str(label))
            look = look | {"label": printable(str(label)), "markerfacecolor": "white"}
            above.plot(own["share"], own["msd_db"].clip(upper=20), **look)
            below.plot(own["share"], own["right"], **look)
        kept = table.groupby("share")["in_majority"].first()
        label = "honest nodes with an honest majority"
        below.fill_between(kept.index, kept, color="#000000", alpha=0.1, linewidth=0, label=label)
        above.set_title(title)
        below.set(xlabel="Share of the nodes that lie", ylim=(0, 1.04))
        below.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        below.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    panels[0, 0].set_ylabel("Honest nodes' MSD (dB)")
    panels[1, 0].set_ylabel(f"Honest nodes below {RIGHT_DB:g} dB".replace("-", "−"))
    figure.legend(*panels[1, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure
