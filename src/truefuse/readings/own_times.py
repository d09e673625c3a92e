"""A table in which each sensor has its own column of times, as control systems export trends."""

import re
from itertools import pairwise

import numpy as np
import pandas as pd

from truefuse.readings.tables.cells import concatenate
from truefuse.readings.tables.frames import FrameTable
from truefuse.readings.tables.layout import is_value
from truefuse.readings.tables.table import InputTable
from truefuse.readings.time_column import time_positions

OWN_TIME = "own_time"  # the name of each part's time


def split_by_time(table: InputTable) -> list[InputTable]:
    """A table for each column of times and the readings beside it; or else the table itself."""
    blocks = _blocks(table)
    if not blocks:
        return [table]
    pieces = list(table.read_texts([table]))
    texts = [
        concatenate(name, [piece.labels[at] for piece in pieces])
        for at, name in enumerate(table.columns)
    ]
    starts = np.cumsum([0, *(piece.rows for piece in pieces)])
    damaged = [
        at + rows for at, p in zip(starts, pieces, strict=False) for rows in p.damaged.values()
    ]
    parts: list[InputTable] = []
    for places in blocks:
        frame = pd.DataFrame({at: texts[at].as_texts() for at in places}, dtype=object)
        frame = frame.drop(np.concatenate(damaged) if damaged else [])
        frame = frame[(frame != "").any(axis=1)].reset_index(drop=True)
        frame.columns = pd.Index([OWN_TIME, *(table.columns[at] for at in places[1:])])
        parts.append(part := FrameTable(frame, table.file, table.sheet))
        part.separator = table.separator
    return parts


def _blocks(table: InputTable) -> list[list[int]]:
    """The positions of each time and of its readings, which all stand after it or all before."""
    sample, names = table.sample(), table.columns
    times = time_positions(names, sample)
    # Two may be the times of sending and of arrival, unless they are named alike.
    if len(times) < 2 or (len(times) == 2 and not _named_alike(names, times)):
        return []
    cells = [[row[at] for row in sample if row[at:] and row[at]] for at in range(len(names))]
    # A sensor that never reported has no times either. It goes with the one beside it.
    stride = int(np.gcd.reduce(np.diff(times)))
    unused = {at for at in range(times[0] % stride, len(names), stride) if not cells[at]}
    named = [at for at, name in enumerate(names) if name and at not in unused]
    ends = [at + 1 for at in times[:-1]] if times[-1] == named[-1] else times[1:]
    blocks = [
        [time, *(at for at in named if start <= at < end and at != time)]
        for time, (start, end) in zip(times, pairwise([0, *ends, len(names)]), strict=True)
    ]
    read = sum(any(is_value(cell) for at in block[1:] for cell in cells[at]) for block in blocks)
    return blocks if min(map(len, blocks)) > 1 and 2 * read > len(blocks) else []


def _named_alike(names: list[str], times: list[int]) -> bool:
    """But for their numbers, or for the name of the reading beside each."""
    beside = [{*re.findall(r"[^\W\d_]+", " ".join(names[at + 1 : at + 2]))} for at in times]
    own = [{*re.findall(r"[^\W\d_]+", names[at])} for at in times]
    return own[0] - beside[0] == own[1] - beside[1]
