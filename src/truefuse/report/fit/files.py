"""What `truefuse fit --out` writes: a page, tables, and the model."""

import pandas as pd

from truefuse.common.output import csv_bytes
from truefuse.logs.model import FILE_NAME
from truefuse.logs.result import FitResult
from truefuse.readings.ledger import shown_reason
from truefuse.readings.tables.dates import seconds
from truefuse.report.check.files import findings_files
from truefuse.report.check.page import findings_view
from truefuse.report.common.pages import render_page
from truefuse.report.common.style import data_url, render
from truefuse.report.fit import text as fit_text
from truefuse.report.fit.figures import MOST_NODES, model_figure, trust_figure


def fit_files(result: FitResult) -> dict[str, bytes]:
    figures = {
        "trust.png": render(trust_figure(result), dpi=200),
        "model.png": render(model_figure(result), dpi=200),
    }
    coefficients = pd.DataFrame(
        [
            (name, value, *result.intervals[name], result.least_squares[name])
            for name, value in result.coefficients.items()
        ],
        columns=["term", "coefficient", "low", "high", "least_squares"],
    )
    files = {
        "index.html": _page(result, figures),
        FILE_NAME: result.model.to_json(),
        "coefficients.csv": csv_bytes(coefficients),
        "trust.csv": _trust_table(result),
        **figures,
        **findings_files(result.overview, result.to_dict()),
    }
    if result.linked:
        own = result.node_coefficients.reset_index(allow_duplicates=True)
        files["node_coefficients.csv"] = csv_bytes(own)
    return files


def _trust_table(result: FitResult) -> bytes:
    table, clock = result.trust.round(3), result.log.clock
    if clock.dated:
        table.index = pd.Index(clock.written(seconds(pd.DatetimeIndex(table.index))), name="time")
    return csv_bytes(table.reset_index(allow_duplicates=True))


def _page(result: FitResult, figures: dict[str, bytes]) -> bytes:
    return render_page(
        "fit.html",
        result=result,
        shown_reason=shown_reason,
        view=findings_view(result.overview),
        nodes_drawn=MOST_NODES,
        coefficients=fit_text.coefficient_rows(result),
        figures={name: data_url(png) for name, png in figures.items()},
    )
