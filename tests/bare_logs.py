"""Made-up signals of several quantities, and what is found in a log of them."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from truefuse.logs.ingest.options import ReadOptions
from truefuse.readings.discovery import discover
from truefuse.readings.quantities import read_quantities

ROWS = 720
TIMES = pd.date_range("2025-02-03", periods=ROWS, freq="20min", name="time")
_DAY = np.sin(2 * np.pi * np.arange(ROWS) / 72)


def _wander(seed):
    return lfilter([0.2], [1, -0.98], np.random.default_rng(seed).normal(size=ROWS))


_SIGNALS = {
    "warm": (21 + 2 * _DAY + _wander(1), 0.1),
    "damp": (55 - 8 * _DAY + 6 * _wander(2), 0.6),
    "air": (1010 + 5 * _wander(3), 0.2),
    "sun": (np.maximum(3000 * _DAY, 0) * (1 + 0.1 * _wander(4)), 0),
    "mains": (231 + 1.5 * _wander(5), 0.2),
    "wind": (8 + 2 * _wander(6), 0.2),
    "vane": (150 * _wander(7), 3),
}


def signal(kind, seed):
    rng = np.random.default_rng([seed, len(kind)])
    if kind == "meter":
        return (rng.uniform(1e3, 9e4) + np.cumsum(signal("sun", seed)) / 3000).round(2)
    shared, noise = _SIGNALS[kind]
    values = shared + rng.normal(0, noise) + rng.normal(0, noise, ROWS)
    values *= 1 + rng.normal(0, 0.01, ROWS) * (kind == "sun")
    return (values % 360 if kind == "vane" else values).round(2)


def table(**names):
    """Each keyword is a signal, and its value the names of its columns, set apart by bars."""
    pairs = [(kind, name) for kind, own in names.items() for name in own.split("|")]
    return pd.DataFrame({name: signal(kind, at) for at, (kind, name) in enumerate(pairs)}, TIMES)


def stacked(wide, node="tag", value="value"):
    return wide.reset_index().melt("time", var_name=node, value_name=value)


def found_in(log, values=(), **options):
    """The discovery, and each quantity's readings by its name."""
    found = discover(log, ReadOptions.of(**options), values)
    read = read_quantities(found.tables, found.how, found.quantities)
    return found, {quantity.name: readings for quantity, readings in read}


def groups_in(log, **options):
    return {frozenset(readings.names) for readings in found_in(log, **options)[1].values()}


def groups(*names):
    return {frozenset(own.split("|")) for own in names}
