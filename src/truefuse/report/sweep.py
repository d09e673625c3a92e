"""The files of `simulate --out` for a sweep."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from matplotlib.figure import Figure

from truefuse.common.output import csv_bytes
from truefuse.readings.tables.database import connect, literal
from truefuse.report.common.latex import latex_table
from truefuse.report.common.pages import render_page
from truefuse.report.common.style import COLUMN_WIDTH, data_url, figure_files
from truefuse.report.swept.figures import curve_figure, heat_figure, varying
from truefuse.report.swept.text import describe, sweep_table
from truefuse.report.tradeoffs import costs, differ, traffic_figure
from truefuse.simulation.results.result import MEASURES, METRICS
from truefuse.simulation.sweep import SweepResult

__all__ = ["curve_figure", "heat_figure", "sweep_files", "traffic_figure"]

TABLE_VERSION = 1
_MOST_ON_PAGE = 2000
_DRAWN = ("traffic", "joules", "lifetime", "detection", "false_alarm", "delay", "auc")
_CAPTIONS = {
    "curves": "Steady {}, with 95% intervals over runs.",
    "heat": "Steady {}; darker is worse.",
}


def sweep_files(result: SweepResult) -> dict[str, bytes]:
    drawers = {"curves": curve_figure} | ({"heat": heat_figure} if varying(result)[1:] else {})
    files: dict[str, bytes] = {}
    shown = []
    table = result.table()

    def add(stem: str, figure: Figure, caption: str) -> None:
        files.update(figure_files(stem, figure))
        shown.append(
            (data_url(files[f"{stem}.png"]), caption, figure.get_figwidth() > COLUMN_WIDTH)
        )

    for metric in METRICS:
        for name, draw in drawers.items():
            add(f"{metric}-{name}", draw(result, metric), _CAPTIONS[name].format(metric.upper()))
    by_label = table.groupby("label")
    swept = [name for name in MEASURES if name in table and by_label[name].apply(differ).any()]
    for name in (name for name in _DRAWN if name in swept):
        add(f"{name}-curves", curve_figure(result, name), f"{MEASURES[name]}, with 95% intervals.")
    for cost, measure in costs(table).items():
        if measure in swept:
            add(f"msd-{cost}", traffic_figure(result, measure), f"Steady MSD against the {cost}.")
    page = render_page(
        "sweep.html",
        title=result.scenario(0).title or "Sweep",
        description=describe(result),
        table=sweep_table(result, _MOST_ON_PAGE),
        figures=shown,
    )
    summary = {"version": TABLE_VERSION, **result.summary()}
    return files | {
        "sweep.csv": csv_bytes(table),
        "sweep.tex": latex_table(
            *sweep_table(result, len(result.points))[:2], maths=result.maths_labels
        ),
        "sweep.parquet": _parquet_bytes(table),
        "summary.json": json.dumps(summary, indent=1, allow_nan=False).encode(),
        "index.html": page,
    }


def _parquet_bytes(table: pd.DataFrame) -> bytes:
    with connect("sweep.parquet") as db, TemporaryDirectory(prefix="truefuse-") as folder:
        path = Path(folder) / "sweep.parquet"
        db.register("sweep", table)
        db.execute(
            f"COPY sweep TO {literal(str(path))} "
            f"(FORMAT parquet, KV_METADATA {{truefuse_version: '{TABLE_VERSION}'}})"
        )
        return path.read_bytes()
