"""The files of `simulate --out`."""

import json
from math import prod

from matplotlib.figure import Figure

from truefuse.common.output import csv_bytes
from truefuse.report.common.latex import latex_table
from truefuse.report.common.pages import render_page
from truefuse.report.common.style import COLUMN_WIDTH, data_url, figure_files
from truefuse.report.curves import (
    MOST_DRAWN_NODES,
    network_figure,
    nodes_figure,
    quantile_figure,
    transient_figure,
)
from truefuse.report.judgement import detection_figure, estimates_figure, roc_figure, trust_figure
from truefuse.report.simulate.measures import measure_tables
from truefuse.report.simulate.summary import describe, steady_texts, steady_titles, summary_latex
from truefuse.report.tradeoffs import costs, traffic_figure
from truefuse.simulation.results.result import METRICS, Result
from truefuse.simulation.results.storage import (
    RESULT_FILE,
    RESULT_VERSION,
    resolved_toml,
    result_bytes,
)
from truefuse.simulation.run.measures.trace import TRACED, traced

_CAPTIONS = {
    "msd": "Mean-square deviation from the truth, by round.",
    "emse": "Excess mean-square error, by round.",
    "msd-quantiles": "The median MSD over runs, between its quantiles.",
    "emse-quantiles": "The median EMSE over runs, between its quantiles.",
    "msd-nodes": "Each node's steady MSD.",
    "emse-nodes": "Each node's steady EMSE.",
    "network": "The network.",
    "msd-traffic": "Steady MSD against the traffic.",
    "msd-lifetime": "Steady MSD against the life of the first battery to empty.",
    "detection": "Alarms on hostile links and on sound ones, by round.",
    "roc": "The steady ROC. A mark shows the scenario's threshold.",
    "estimates": "Each node's estimate in run {}.",
    "trust": "The trust in each node in run {}.",
}
_MOST_TRACES_DRAWN = 4
_MOST_TRACED_ROWS = 1_000_000


def simulation_files(result: Result, theory: bool = False) -> dict[str, bytes]:
    """`theory` draws the exact curves and the central bound, where they apply."""
    figures = {metric: transient_figure(result, metric, theory) for metric in METRICS}
    if result[0].msd.quantiles and not result.leads_with_median:
        figures |= {f"{metric}-quantiles": quantile_figure(result, metric) for metric in METRICS}
    figures |= {f"{metric}-nodes": nodes_figure(result, metric, theory) for metric in METRICS}
    if result.setting.nodes <= MOST_DRAWN_NODES and len(result.setting.layout.edges) <= 50_000:
        figures["network"] = network_figure(result.setting)
    figures |= _measure_figures(result)
    files: dict[str, bytes] = {}
    for name, figure in figures.items():
        files |= figure_files(name, figure)
    scenario = resolved_toml(result)
    summary = {"version": RESULT_VERSION, **result.summary()}
    page = render_page(
        "simulation.html",
        result=result,
        description=describe(result),
        steady_texts=steady_texts,
        steady_titles=steady_titles,
        tables=measure_tables(result),
        figures=[
            (data_url(files[f"{name}.png"]), _caption(name), figure.get_figwidth() > COLUMN_WIDTH)
            for name, figure in figures.items()
        ],
        scenario=scenario.decode(),
    )
    files |= _measure_files(result)
    return files | {
        RESULT_FILE: result_bytes(result),
        "resolved-scenario.toml": scenario,
        "summary.json": json.dumps(summary, indent=1, allow_nan=False).encode(),
        "summary.csv": csv_bytes(result.table()),
        "summary.tex": summary_latex(result),
        "curves.csv": csv_bytes(result.curves()),
        "nodes.csv": csv_bytes(result.nodes()),
        "index.html": page,
    }


def _measure_figures(result: Result) -> dict[str, Figure]:
    differing = costs(result.table()).items()
    figures = {f"msd-{cost}": traffic_figure(result, measure) for cost, measure in differing}
    if any("roc" in method.measures for method in result):
        figures["detection"] = detection_figure(result)
        if any(method.mean("auc") is not None for method in result):
            figures["roc"] = roc_figure(result)
    for name, draw in {"estimates": estimates_figure, "trust": trust_figure}.items():
        if any(TRACED + name in m.measures and m.status != "diverged" for m in result):
            runs = traced(result.scenario)[0][:_MOST_TRACES_DRAWN]
            figures |= {f"{name}-run{run}": draw(result, run) for run in runs}
    return figures


def _measure_files(result: Result) -> dict[str, bytes]:
    files = {
        f"{t.name}.tex": latex_table(t.header, t.rows, maths=result.maths_labels)
        for t in measure_tables(result)
    }
    if any("roc" in method.measures for method in result):
        files |= {
            "detection.csv": csv_bytes(result.detection()),
            "roc.csv": csv_bytes(result.roc()),
        }
    for name, frame in {"estimates": result.estimates, "trust": result.trust}.items():
        traces = [m.measures[TRACED + name] for m in result if TRACED + name in m.measures]
        if 0 < sum(prod(t.shape[:2]) * t.shape[-1] for t in traces) <= _MOST_TRACED_ROWS:
            files[f"{name}.csv"] = csv_bytes(frame())
    return files


def _caption(name: str) -> str:
    stem, _, run = name.partition("-run")
    return _CAPTIONS[stem].format(run)
