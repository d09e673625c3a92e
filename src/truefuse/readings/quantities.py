"""The readings of each of a log's quantities, from one reading of its files."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain, pairwise

import numpy as np
from msgspec.structs import replace

from truefuse.common.errors import TruefuseError
from truefuse.logs.ingest.options import ReadOptions
from truefuse.readings.ledger import Cause
from truefuse.readings.on_change import held_readings
from truefuse.readings.opening import fetch, open_cached
from truefuse.readings.quantity import CHECKED_KINDS, Quantity
from truefuse.readings.rounds import Readings, in_rounds
from truefuse.readings.screening import Screened, screen
from truefuse.readings.tables.database import one_database
from truefuse.readings.tables.large import VALUE, NoRowsChosenError
from truefuse.readings.tables.layout import matching, no_match
from truefuse.readings.tables.sources import Opened, Tables, share_names
from truefuse.readings.tables.table import all_columns
from truefuse.readings.totals import increments


def read_quantities(
    tables: Tables, how: ReadOptions, quantities: Sequence[Quantity]
) -> Iterator[tuple[Quantity, Readings | TruefuseError]]:
    """Those that are checked and that the log has. Totals come as increments.

    A quantity that cannot be read comes with the error, so that it does not stop the others.
    """
    quantities = [quantity for quantity in quantities if quantity.kind in CHECKED_KINDS]
    values = [quantity.value for quantity in quantities if quantity.value]
    patterns = tuple(pattern for quantity in quantities for pattern in quantity.columns[:1])
    with one_database():
        hints = how if how.node or how.node_from_file else replace(how, columns=patterns)
        log, timed = open_cached(tables, hints, values)
        how = replace(how, time=timed.time)
        if how.node_from_file:
            share_names(log.tables)
        header = all_columns(log.tables)
        columns = [_columns_of(quantity, header) for quantity in quantities]
        numbers = [name for names in columns for name in names]
        fetch(log, how.time, numbers, how.naming_columns(header))
    if quantities and not numbers:
        first = quantities[0]
        raise no_match(first.value or first.columns[0], header, log.tables[0])
    found, refusal = False, None
    present = [pair for pair in zip(quantities, columns, strict=True) if pair[1]]
    reads = _one_ahead([partial(_read, log, how, *pair) for pair in present])
    for (quantity, _), read in zip(present, reads, strict=True):
        try:
            readings: Readings | None = read()
        except NoRowsChosenError as error:
            readings, refusal = None, error
        except TruefuseError as error:
            readings = None
            yield quantity, error
        if readings:
            readings.notes[:0] = [] if found else log.notes
            found = True
            yield quantity, readings
    if refusal and not found:
        raise refusal


def _one_ahead(reads: list[Callable[[], Readings]]) -> Iterator[Callable[[], Readings]]:
    """Another core reads the next quantity while the caller judges this one."""
    if len(reads) < 2:
        yield from reads
        return
    with ThreadPoolExecutor(1) as pool:
        for current, _ in pairwise(chain(map(pool.submit, reads), [None])):
            assert current is not None
            yield current.result


def _columns_of(quantity: Quantity, header: list[str]) -> list[str]:
    if bool(quantity.columns) == bool(quantity.value):
        raise TruefuseError(f"the quantity {quantity.name!r} needs either columns or a value")
    known = set(header)
    return [
        name
        for pattern in quantity.columns or [quantity.value or ""]
        for name in (
            [pattern] if pattern in known else [header[at] for at in matching(pattern, header)]
        )
    ]


def _read(log: Opened, how: ReadOptions, quantity: Quantity, names: list[str]) -> Readings:
    only: dict[str, Callable[[list[str]], list[int]]] = {}
    if quantity.columns:
        patterns = tuple(p for p in quantity.columns if p in names or matching(p, names))
        how = replace(how, columns=patterns, value=None, node=None, node_from_file=False)
    else:
        how = replace(how, value=quantity.value)
    if quantity.field is not None:
        if how.field is None:
            raise TruefuseError(f"the quantity {quantity.name!r} has a field, so give --field")
        only[how.field] = _among([quantity.field])
    if quantity.nodes and how.node:
        only[how.node] = _among(quantity.nodes)
    response = how.value or VALUE[0]
    having = [t for t in log.tables if any(matching(name, t.columns) for name in names)]
    screened = screen(Opened(having), how, [response], only=only, text_is_silence=True)
    ledger = screened.ledger
    if not len(screened.present) and ledger.excluded.any():
        raise NoRowsChosenError(f"none of the rows is left: {ledger.summary()}")
    if quantity.nodes and not how.node:
        screened = _of_nodes(screened, quantity.nodes)
    if not ledger.counts()["used"] and ledger.skipped_as(Cause.NO_VALUE).any():
        return _without_readings(screened, response)
    readings = (held_readings if quantity.on_change else in_rounds)(screened, response)
    if quantity.kind == "total":
        for totals in readings.values.T:
            totals[:] = increments(totals, readings.times)
    return readings


def _among(patterns: Sequence[str]) -> Callable[[list[str]], list[int]]:
    def choose(names: list[str]) -> list[int]:
        exact = {name: at for at, name in enumerate(names)}
        return [at for p in patterns for at in ([exact[p]] if p in exact else matching(p, names))]

    return choose


def _of_nodes(log: Screened, patterns: Sequence[str]) -> Screened:
    nodes = log.ledger.nodes
    chosen = _among(patterns)(nodes.categories.tolist())
    log.ledger.skip("not a sensor of this quantity", ~np.isin(nodes.codes, chosen), Cause.WHERE)
    return log._replace(present=np.intersect1d(log.present, chosen))


def _without_readings(log: Screened, response: str) -> Readings:
    ledger = log.ledger
    times = np.unique(ledger.times[ledger.skipped_as(Cause.NO_VALUE)])
    names = ledger.nodes.categories[log.present].tolist()
    values = np.full((len(times), len(names)), np.nan)
    return Readings(values, names, times, response, log.clock, log.how, ledger, log.notes)
