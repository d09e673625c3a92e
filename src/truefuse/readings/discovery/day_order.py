"""The order of day and month, for a log in which every date fits both."""

from contextlib import suppress

import numpy as np
from msgspec.structs import replace

from truefuse.common.days import DAY
from truefuse.common.errors import TruefuseError
from truefuse.logs.ingest.options import ReadOptions
from truefuse.readings.tables.dates import DAY_FORMATS
from truefuse.readings.tables.large import Request, read_columns
from truefuse.readings.tables.sources import Opened


def unbroken_order(log: Opened, how: ReadOptions) -> str | None:
    """The one order in which the log runs on through each midnight, and skips no month there."""
    found = []
    for order in DAY_FORMATS:
        with suppress(TruefuseError):
            parsing = replace(how, date_order=order).parsing
            times = read_columns(log.tables, Request(time=how.time), parsing).cells[how.time].values
            steps = np.diff(np.unique(times[np.isfinite(times)]))
            if len(steps) and steps.max() < DAY:
                found.append(order)
    return found[0] if len(found) == 1 else None
