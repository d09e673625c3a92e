"""The last step, and the only one that needs a formula: from rounds to the design matrix."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from truefuse.common.arrays import Floats, Ints
from truefuse.common.errors import TruefuseError
from truefuse.formula import Formula
from truefuse.logs.ingest.options import ReadOptions
from truefuse.readings.clock import Clock, number_rounds
from truefuse.readings.inputs import OutlyingInputs, Ranges, outlying_inputs, usual_ranges
from truefuse.readings.ledger import Cause, Ledger
from truefuse.readings.rounds import arrange, require_room, require_rows
from truefuse.readings.screening import screen
from truefuse.readings.tables.sources import Tables

PIECE_ROWS = 1 << 18
MAX_LEVELS = 200
LARGEST = 1e99  # squares of anything larger overflow


@dataclass
class Log:
    """Arrays have one entry for each row used, in order of round and then of node."""

    formula: Formula
    u: Floats
    y: Floats
    node: Ints
    round: Ints
    row: Ints  # its place among the rows read
    names: list[str]  # of the nodes, some of which may have no usable row
    times: Floats  # of the rounds
    clock: Clock
    how: ReadOptions
    levels: dict[str, list[Any]]
    ranges: Ranges
    outlying: OutlyingInputs
    ledger: Ledger
    notes: list[str]


class LogRounds(NamedTuple):
    u: Floats  # (rounds, nodes, terms), in the data's units
    y: Floats  # (rounds, nodes); NaN where a node has no reading
    nodes: list[str]
    terms: list[str]
    times: Floats  # seconds since 1970 in UTC, or the time column's own numbers
    skipped: dict[str, int]


def read_rounds(table: Tables, formula: str, **options: Any) -> LogRounds:
    """A log as the arrays that `replay` takes. `options` are the reading options, as for `fit`."""
    log = read_log(table, formula, ReadOptions.of(**options))
    shape = len(log.times), len(log.names), log.u.shape[1]
    require_room(*shape)
    u, y = np.full(shape, np.nan), np.full(shape[:2], np.nan)
    u[log.round, log.node], y[log.round, log.node] = log.u, log.y
    return LogRounds(u, y, log.names, log.formula.terms, log.times, log.ledger.skipped)


def read_log(table: Tables, formula: str | Formula, how: ReadOptions, align: bool = False) -> Log:
    """With `align`, clocks that do not line up get rounds even without `how.every`."""
    model = formula if isinstance(formula, Formula) else Formula(formula)
    screened = screen(table, how, model.outputs, model.inputs, model.categories)
    row, node_of, round_of, names, times = arrange(screened, align)
    values, ledger = screened.values, screened.ledger
    in_order = len(row) == len(ledger.reason) and bool((row[1:] > row[:-1]).all())
    for name in values if not in_order else []:
        values[name] = values[name][row]
    levels = _trim_levels(values)
    u, y = model.evaluate(values)
    if not all(part.min() > -LARGEST and part.max() < LARGEST for part in (u, y)):
        finite = np.isfinite(y) & np.isfinite(u).all(axis=1)
        ledger.skip("the formula gives no finite value", row[~finite], Cause.NO_VALUE)
        u, y, row, node_of = u[finite], y[finite], row[finite], node_of[finite]
        u, y = (np.clip(part, -LARGEST, LARGEST, out=part) for part in (u, y))
        require_rows(ledger)
        round_of, times = number_rounds(times[round_of[finite]])
        values = {name: column[finite] for name, column in values.items()}
    inputs = {name: values[name] for name in model.inputs if name not in levels}
    ranges = usual_ranges(inputs, node_of)
    return Log(
        formula=model,
        u=u,
        y=y,
        node=node_of,
        round=round_of,
        row=row,
        names=names,
        times=times,
        clock=screened.clock,
        how=screened.how,
        levels=levels,
        ranges=ranges,
        outlying=outlying_inputs(inputs, ranges),
        ledger=ledger,
        notes=screened.notes,
    )


def _trim_levels(values: dict[str, Any]) -> dict[str, list[Any]]:
    levels = {}
    for name, column in values.items():
        if isinstance(column, pd.Categorical):
            values[name] = column.remove_unused_categories()
            levels[name] = values[name].categories.tolist()
            if len(levels[name]) > MAX_LEVELS:
                raise TruefuseError(f"column {name!r} has more than {MAX_LEVELS} categories")
    return levels
