"""Sensors that report only on change: each holds its last value until its next row."""

import numpy as np

from truefuse.common.order_statistics import rows_by_group
from truefuse.readings.clock import Every, TimeGrid, own_steps, parse_every
from truefuse.readings.ledger import Cause
from truefuse.readings.rounds import Readings, require_room, spell_length, usual_step
from truefuse.readings.screening import Screened

MOST_ROUNDS = 3  # for each row of the typical node; more would only repeat held values


def held_readings(log: Screened, response: str) -> Readings:
    """A row with no reading, such as `unavailable`, ends the hold. An empty cell does not."""
    ledger = log.ledger
    said_none = (ledger.skipped_as(Cause.NO_VALUE) & log.has_reading) | ledger.coded
    if not log.how.columns:
        said_none |= ledger.skipped_as(Cause.NO_VALUE)
    rows = np.flatnonzero((ledger.reason == 0) | said_none)
    rows = rows[np.argsort(ledger.times[rows], kind="stable")]
    own, node = ledger.times[rows], np.searchsorted(log.present, ledger.nodes.codes[rows])
    every = parse_every(log.how.every)
    if every is None:
        steps = own_steps(own, node)
        shortest = np.ptp(own) / (MOST_ROUNDS * max(np.median(np.bincount(node)), 1))
        step = max(np.median(steps), shortest) if len(steps) else 1.0
        every = Every(usual_step(float(step), within=0.6), log.clock.dated)
    length = TimeGrid.best_for(own, node, every, log.clock).length
    ledger.time_grid = TimeGrid(log.clock, length, 1e-6)
    require_room(int(np.ptp(own) / length), len(log.present))
    own = ledger.time_grid.snap(own)
    times = np.union1d(own, ledger.time_grid.snap(np.arange(own[0] + length / 2, own[-1], length)))
    values = np.full((len(times), len(log.present)), np.nan)
    readings = np.where(said_none[rows], np.nan, log.values[response][rows])
    for at, mine in enumerate(rows_by_group(node, len(log.present))):
        mine = np.sort(mine)
        last = np.searchsorted(own[mine], times, "right") - 1
        values[:, at] = np.append(readings[mine], np.nan)[last]
    log.notes.append(
        "Sensors that report only on change hold their last value, in rounds of "
        f"{spell_length(length, log.clock)}. --every sets another length."
    )
    names = ledger.nodes.categories[log.present].tolist()
    return Readings(values, names, times, response, log.clock, log.how, ledger, log.notes)
