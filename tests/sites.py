"""Made-up logs with several quantities."""

import numpy as np
import pandas as pd
from fleets import DAY, thermometers, wander, wide


def weather(stations=8, days=14, seed=0):
    """Each quantity's readings, as (stations, rounds)."""
    rng, rounds = np.random.default_rng(seed), days * DAY
    shape = stations, rounds
    return {
        "temperature": thermometers(stations, rounds, seed),
        "humidity": 65 + 12 * wander(rng, rounds, 0.97) + rng.normal(0, 0.6, shape),
        "pressure": 1005 + 6 * wander(rng, rounds, 0.99) + rng.normal(0, 0.08, shape),
    }


def long_table(quantities):
    tables = [
        wide(y, names=[f"st{n + 1}" for n in range(len(y))])
        .melt("time", var_name="station", value_name=name)
        .set_index(["time", "station"])
        for name, y in quantities.items()
    ]
    return pd.concat(tables, axis=1).reset_index()


def wide_table(quantities):
    tables = [
        wide(y, names=[f"st{n + 1}_{name}" for n in range(len(y))]).set_index("time")
        for name, y in quantities.items()
    ]
    return pd.concat(tables, axis=1).reset_index()


def weeks(table):
    second = table.time >= table.time.min() + pd.Timedelta(days=7)
    return table[~second], table[second]


def wrong(result):
    """The faulty sensors, by quantity and node."""
    nodes = result.nodes.query("verdict == 'faulty'")
    return set(zip(nodes.quantity, nodes.node, strict=True))
