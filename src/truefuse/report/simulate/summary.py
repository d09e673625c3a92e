"""A simulation's result in words and as a table, for the terminal and for the page."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from truefuse.report.common.latex import latex_table
from truefuse.report.common.terminal import plain
from truefuse.report.simulate.measures import measure_tables
from truefuse.simulation.results.result import METRICS, MethodResult, Result

_COLOURS = {"ok": "green", "stalled": "yellow", "diverged": "red"}


def describe(result: Result) -> str:
    scenario, setting = result.scenario, result.setting
    scored = "all nodes" if result.scored.all() else "the nodes that do not forge"
    links = f" Attacked links: {len(setting.attacked_links):,}." * bool(setting.attacked_links)
    over_runs = "with 95% intervals over runs" if result[0].msd.has_mean else "and over runs"
    if result.leads_with_median:
        over_runs = "then medians over runs, with 95% intervals"
    return (
        f"Nodes: {setting.nodes:,}, of which {len(setting.liars):,} lie.{links} "
        f"Runs: {scenario.runs:,}, "
        f"of {scenario.rounds:,} rounds. The errors are means over the last "
        f"{scenario.steady_rounds:,} rounds and {scored}, {over_runs}."
    )


def steady_titles(result: Result) -> list[str]:
    return [f"{'Median ' * result.leads_with_median}{metric.upper()} (dB)" for metric in METRICS]


def steady_texts(result: Result, method: MethodResult) -> list[str]:
    return [steady_text(method, metric, result.leads_with_median) for metric in METRICS]


def steady_text(method: MethodResult, metric: str, median: bool = False) -> str:
    """Such as "-38.50 ± 0.10", or a median with its uneven interval; a dash if it diverged."""
    if method.status == "diverged":
        return "-"
    figures = getattr(method, metric)
    if median:
        ends = figures.median_interval_db
        return f"{figures.median_db:.1f}" + (" ({:.1f} to {:.1f})".format(*ends) if ends else "")
    interval = figures.interval_db
    return f"{figures.db:.2f}" + (f" ± {interval[1] - figures.db:.2f}" if interval else "")


def summary_latex(result: Result) -> bytes:
    header = ["Method", "Status", *steady_titles(result)]
    rows = [[method.label, method.status, *steady_texts(result, method)] for method in result]
    return latex_table(header, rows, maths=result.maths_labels)


def print_summary(result: Result) -> None:
    table = Table("Method", "Status", box=box.SIMPLE_HEAD, show_edge=False)
    table.columns[0].overflow = "fold"
    for title in steady_titles(result):
        table.add_column(title, justify="right", no_wrap=True)
    for method in result:
        figures = steady_texts(result, method)
        table.add_row(plain(method.label), Text(method.status, _COLOURS[method.status]), *figures)
    console = Console(highlight=False)
    console.print(plain(f"{result.scenario.title} {describe(result)}".strip()), "", table, sep="\n")
    for measures in measure_tables(result):
        table = Table(box=box.SIMPLE_HEAD, show_edge=False)
        for column, title in enumerate(measures.header):
            table.add_column(title, justify="right" if column else "left", overflow="fold")
        for row in measures.rows:
            table.add_row(*map(plain, row))
        console.print("", plain(measures.caption), "", table, sep="\n")
    remarks = [f"{method.label}: {method.advice}" for method in result if method.advice]
    for remark in [*remarks, *result.notes]:
        console.print()
        console.print(plain(remark), soft_wrap=True)
