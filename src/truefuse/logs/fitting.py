"""`fit`: from a log to the true model, the nodes not to believe, and when they went wrong."""

import math
import os
import warnings
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import networkx as nx
import numpy as np

from truefuse.common.arrays import Floats
from truefuse.common.errors import TruefuseError
from truefuse.common.order_statistics import (
    MAD_TO_DEVIATION,
    sample_rows,
    upper_median,
)
from truefuse.diagnosis.learnt.learning import noise_curve
from truefuse.diagnosis.whole import diagnose
from truefuse.fleet.estimate.estimation import Estimator
from truefuse.fleet.estimate.intervals import half_widths
from truefuse.fleet.estimate.majority import disagreement
from truefuse.fleet.estimate.scaling import Scaling, changes_in_time, scale_log, typical_rows
from truefuse.fleet.findings.assessment import Assessment
from truefuse.fleet.findings.grid import grid_of_log
from truefuse.logs.ingest.options import ReadOptions
from truefuse.logs.model import Model
from truefuse.logs.result import FitResult
from truefuse.methods import MethodSpec, make_method
from truefuse.methods.checks import memory_in_rounds
from truefuse.readings.reading import Log, read_log
from truefuse.readings.tables.links import read_links
from truefuse.readings.tables.sources import Tables


def fit(
    table: Tables,
    formula: str,
    *,
    links: "str | os.PathLike[str] | nx.Graph[Any] | None" = None,
    method: MethodSpec = "trust",
    memory: float | str = "auto",
    **options: Any,
) -> FitResult:
    """Fit one linear model to a log in which some nodes may lie, and say which and when.

    Args:
        table: A data frame, or the paths of CSV, JSON Lines, Parquet or Excel files.
        formula: Such as `"power ~ wind + I(wind**2)"`.
        links: Who hears whom: a links file, or a graph of the nodes' names. Everyone by default.
        method: A method's name, `"file.py:function"`, or a function that returns one.
        memory: A number of rounds, to follow a model that changes and report the latest.
            By default the whole log has one model.
        **options: The reading options (`node`, `time`, `columns`, `where` and the others of
            `ReadOptions`), and the method's own. `a` is in the response's units; `step` applies to
            regressors scaled to unit variance. Both are derived from the log unless given.

    Raises:
        TruefuseError: For bad input, and for an estimate that diverged or stalled.
    """
    rounds_kept, graph = memory_in_rounds(memory) or math.inf, _graph(links)
    how, options = ReadOptions.split(options)
    make_method(method, **options)  # a typo here should not wait for a long log to be read
    return fit_log(read_log(table, formula, how), graph, method, rounds_kept, options)


def fit_log(
    log: Log,
    graph: "nx.Graph[str] | None" = None,
    method: MethodSpec = "trust",
    rounds_kept: float = math.inf,
    options: dict[str, Any] | None = None,
) -> FitResult:
    scaling = scale_log(log)
    estimator = Estimator(log, scaling, graph, method, rounds_kept, options or {})
    estimate = estimator.run()

    typical = typical_rows(log, 200_000)
    scale = MAD_TO_DEVIATION * upper_median(np.abs(log.y[typical] - estimate.predicted[typical]))
    scale = scale if scale > scaling.resolution else 0.0
    findings = _assess(log, scaling, estimate.predicted)

    believed = np.array([verdict != "faulty" for verdict in findings.verdicts.values()])
    rows = sample_rows(len(log.y), 50_000)
    rows = rows[believed[log.node[rows]] | ~believed.any()]
    residuals = log.y[rows] - estimate.predicted[rows]
    levels, noise = noise_curve(residuals[None], estimate.predicted[None, rows], scaling.resolution)
    first_round = int(max(len(log.times) - 2 * rounds_kept, 0))
    widths = half_widths(
        log, scaling, estimate.predicted, max(scale, scaling.resolution), believed, first_round
    )
    widths[[term for group in scaling.collinear for term in group]] = np.nan

    terms = log.formula.terms
    collinear = [[terms[term] for term in group] for group in scaling.collinear]
    notes = [*log.notes, *map(_collinear_note, collinear)]
    for group in collinear:
        warnings.warn(_collinear_note(group), CollinearWarning, stacklevel=2)
    if rounds_kept == math.inf and changes_in_time(log, scaling):
        notes.append("The model seems to change over time. --memory N would follow it.")
    if findings.divided:
        widths[:] = np.nan
        notes.append(
            "No majority agrees, so the coefficients are one group's or a blend that fits none, "
            "and have no intervals. Fit each group of nodes apart, with --where."
        )
    notes += findings.notes
    model = Model(
        formula=log.formula.text,
        coefficients=dict(zip(terms, estimate.coefficients.tolist(), strict=True)),
        scale=scale,
        noise=list(zip(levels.tolist(), noise.tolist(), strict=True)),
        ranges=log.ranges,
        levels=log.levels,
        formula_state=log.formula.state,
        time=" ".join(log.how.time),
        node=log.how.node_name,
        reading=log.how.saved(),
        verdicts=findings.verdicts,
    )
    intervals = {
        name: (value - width, value + width)
        for (name, value), width in zip(model.coefficients.items(), widths.tolist(), strict=True)
    }
    linked = graph is not None
    return FitResult(
        model,
        intervals,
        collinear,
        notes,
        rounds_kept,
        linked,
        log,
        findings,
        scaling,
        estimator,
        estimate,
    )


def _assess(log: Log, scaling: Scaling, predicted: Floats) -> Assessment:
    with ThreadPoolExecutor(1) as pool:
        gridding = pool.submit(grid_of_log, log, predicted)
        doubt, grid = disagreement(log, scaling, predicted), gridding.result()
    return Assessment(grid, diagnose(grid.fleet, divided=doubt is not None), doubt, predicted)


class CollinearWarning(UserWarning):
    """The data cannot tell some terms of the formula apart."""


def _collinear_note(group: list[str]) -> str:
    *others, last = map(repr, group)
    if not others:
        return (
            f"The term {last} is zero in every row, so it is collinear and gets a coefficient of 0."
        )
    return (
        f"The terms {', '.join(others)} and {last} are collinear: the data cannot tell their "
        f"coefficients apart. That of {last} is set to 0; predictions are unaffected."
    )


def _graph(links: "str | os.PathLike[str] | nx.Graph[Any] | None") -> "nx.Graph[str] | None":
    if isinstance(links, nx.Graph):
        if links.is_directed():
            raise TruefuseError("fit's links carry readings both ways: pass graph.to_undirected()")
        return nx.relabel_nodes(links, str)
    return None if links is None else read_links(os.fspath(links))
