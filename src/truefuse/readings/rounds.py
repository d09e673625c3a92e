"""From screened rows to rounds: at most one reading of each node at each time. No formula yet."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from truefuse.common.arrays import Floats, Ints
from truefuse.common.errors import TruefuseError
from truefuse.common.order_statistics import compact
from truefuse.logs.ingest.options import ReadOptions
from truefuse.readings.clock import Clock, Every, TimeGrid, number_rounds, own_steps, parse_every
from truefuse.readings.ledger import Cause, Ledger, shown_reason
from truefuse.readings.screening import Screened, screen
from truefuse.readings.tables.large import VALUE
from truefuse.readings.tables.sources import Tables
from truefuse.readings.wrong_clocks import correct_clocks

REPEATED = "repeated node and time"
MAX_ROUND_CELLS = 200_000_000
# Clocks do not line up if they have this many times more different times than rounds of their step.
SCATTER = 1.5

_USUAL_SECONDS = np.array([1, 2, 5, 10, 15, 20, 30, 60])
_USUAL_STEPS = np.concatenate(
    [_USUAL_SECONDS, 60 * _USUAL_SECONDS, 3600 * np.array([2, 3, 4, 6, 8, 12, 24])]
)


class Arranged(NamedTuple):
    """The rows in use, in order of round and then of node."""

    row: Ints  # the place of each among the rows read
    node: Ints
    round: Ints
    names: list[str]  # of the nodes, some of which may have no usable row
    times: Floats  # of the rounds


@dataclass
class Readings:
    """One column of a log, as an array of rounds × nodes with NaN where there is no reading."""

    values: Floats
    names: list[str]
    times: Floats
    response: str
    clock: Clock
    how: ReadOptions
    ledger: Ledger
    notes: list[str]


def read_readings(tables: Tables, how: ReadOptions) -> Readings:
    """Readings can be compared only within a round, so clocks that do not line up get rounds."""
    response = VALUE[0] if how.columns else how.value
    if response is None:
        raise TruefuseError("say where the readings are: --value COLUMN, or --columns PATTERN")
    return in_rounds(screen(tables, how, [response]), response)


def in_rounds(log: Screened, response: str) -> Readings:
    rows = arrange(log, align=True)
    require_room(len(rows.times), len(rows.names))
    values = np.full((len(rows.times), len(rows.names)), np.nan)
    values[rows.round, rows.node] = log.values[response][rows.row]
    return Readings(
        values, rows.names, rows.times, response, log.clock, log.how, log.ledger, log.notes
    )


def require_room(rounds: int, nodes: int, terms: int = 1) -> None:
    if rounds * nodes * terms > MAX_ROUND_CELLS:
        raise TruefuseError(
            f"{rounds:,} rounds of {nodes:,} nodes are too many; use --every or --where"
        )


def require_rows(ledger: Ledger) -> None:
    if not ledger.counts()["used"]:
        raise TruefuseError(f"none of the {len(ledger.reason):,} rows is left: {ledger.summary()}")


def arrange(log: Screened, align: bool = False) -> Arranged:
    """Order the rows, and keep one for each node in each round.

    With `align`, rounds are formed where they are needed, even without --every.
    """
    ledger, every = log.ledger, parse_every(log.how.every)
    _refuse_heavy_loss(log)
    require_rows(ledger)
    correct_clocks(log)
    row: Ints = np.flatnonzero(ledger.reason == 0)
    in_use = row if ledger.skipped else slice(None)
    numbering = np.zeros(len(ledger.nodes.categories), dtype=np.int32)
    numbering[log.present] = np.arange(len(log.present))
    node: Any = numbering[ledger.nodes.codes[in_use]]
    own = ledger.times[in_use]
    if every:
        ledger.time_grid = TimeGrid.best_for(own, node, every, log.clock)
    round_of, times = number_rounds(ledger.time_grid.snap(own) if ledger.time_grid else own)
    if align and not every and (time_grid := _aligning_grid(own, node, len(times), log.clock)):
        ledger.time_grid = time_grid
        round_of, times = number_rounds(time_grid.snap(own))
        log.notes.append(
            f"The nodes' times do not line up, so rounds of "
            f"{spell_length(time_grid.length, log.clock)} are formed. --every sets another length."
        )
    del own
    place = round_of * len(numbering) + node
    if not (place[1:] > place[:-1]).all():
        del node, round_of
        row, place = _one_in_each_place(row, place, log)
        round_of, node = np.divmod(place, len(numbering))
    if REPEATED in ledger.skipped:
        _account_for_repeats(log, every, len(row))
    if len(log.present) > 2 and len(row) < 1.5 * len(times) and not ledger.time_grid:
        log.notes.append(
            "The nodes' times do not line up, so each reading is compared with those just before "
            "and after it. --every would form rounds."
        )
    names = ledger.nodes.categories[log.present].tolist()
    return Arranged(compact(row), compact(node), compact(round_of), names, times)


def _one_in_each_place(row: Ints, place: Ints, log: Screened) -> tuple[Ints, Ints]:
    order = np.argsort(place)
    row, place = row[order], place[order]
    del order
    same = place[1:] == place[:-1]
    shared = np.flatnonzero(np.append(same, False) | np.append(False, same))
    if len(shared):
        # Take the median by time, inputs and response, which does not depend on row order.
        rows = row[shared]
        cells = [getattr(column, "codes", column)[rows] for column in log.values.values()]
        row[shared] = rows[np.lexsort([*cells, log.ledger.times[rows], place[shared]])]
        _, first, count = np.unique(place[shared], return_index=True, return_counts=True)
        spare = np.delete(shared, first + (count - 1) // 2)
        log.ledger.skip(REPEATED, row[spare], Cause.LOST)
        row, place = np.delete(row, spare), np.delete(place, spare)
    return row, place


def _account_for_repeats(log: Screened, every: Every | None, used: int) -> None:
    ledger = log.ledger
    if ledger.skipped[REPEATED] <= used / 4 or (ledger.time_grid and not every):
        return
    hint = "check that --node and --time name the right columns"
    if every:
        steps = own_steps(ledger.times, np.asarray(ledger.nodes.codes, dtype=np.int64))
        hint = "a shorter --every would use more"
        if len(steps):
            hint += f", as the log's own step is {spell_length(np.median(steps), log.clock)}"
    ledger.advice[REPEATED] = hint
    _refuse_heavy_loss(log)
    log.notes.append(f"Many rows repeat a node and a time, and one of each is used: {hint}.")


def _refuse_heavy_loss(log: Screened) -> None:
    """If most readings are unusable, the log was probably misread, and the rest is biased."""
    ledger = log.ledger
    if Cause.LOST not in ledger.causes:
        return
    counts = np.bincount(ledger.reason[log.has_reading], minlength=len(ledger.reasons))
    lost = np.where([cause is Cause.LOST for cause in ledger.causes], counts, 0)
    if lost.sum() > counts[0]:
        reason = ledger.reasons[worst := int(np.argmax(lost))]
        first = ledger.origin.place(int(np.argmax((ledger.reason == worst) & log.has_reading)))
        raise TruefuseError(
            f"{lost.sum():,} of the {lost.sum() + counts[0]:,} rows with a reading would be lost, "
            f"most for this reason: {shown_reason(reason)} (the first: {first})"
            + (f"; {ledger.advice[reason]}" if reason in ledger.advice else "")
        )


def rounds_to_pool(times: Floats, round_of: Ints, node: Ints, clock: Clock) -> int:
    """For a log that was read without `align`: how many of its rounds would have become one."""
    time_grid = _aligning_grid(times[round_of], node, len(times), clock)
    return round(len(times) / len(pd.unique(time_grid.snap(times)))) if time_grid else 1


def _aligning_grid(times: Floats, node: Ints, distinct: int, clock: Clock) -> TimeGrid | None:
    """Rounds of the nodes' usual step, if that brings their times together."""
    if distinct <= SCATTER * np.bincount(node).max():
        return None
    steps = own_steps(times, node)
    if not len(steps):
        return None
    step = usual_step(float(np.median(steps)))
    time_grid = TimeGrid.best_for(times, node, Every(step, clock.dated), clock)
    return time_grid if distinct > SCATTER * len(pd.unique(time_grid.snap(times))) else None


def usual_step(step: float, within: float = 0.1) -> float:
    """The nearest length that people set a logger to, if one is `within` this share."""
    usual = float(_USUAL_STEPS[np.argmin(np.abs(np.log(_USUAL_STEPS / step)))])
    return usual if abs(usual - step) < within * step else float(f"{step:.3g}")


def spell_length(length: float, clock: Clock) -> str:
    """As --every takes it."""
    for unit, seconds in ("d", 86_400), ("h", 3600), ("min", 60):
        if clock.dated and length % seconds == 0:
            return f"{length / seconds:g}{unit}"
    return f"{length:g}" + "s" * clock.dated
