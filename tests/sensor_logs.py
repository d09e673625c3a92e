"""Simulated logs for the tests of `fit`."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import truefuse

TRUTH = [5.0, 2.0, -1.0]
NOISE = 0.3


def make_log(seed=0, rounds=600, nodes=8, noise=NOISE, rho=0.0, apart=0.0):
    """y = 5 + 2a − b + noise. `rho` correlates all series in time; `apart` sets nodes apart."""
    rng = np.random.default_rng(seed)

    def series():
        white = rng.normal(size=(rounds + 100, nodes))
        return lfilter([np.sqrt(1 - rho**2)], [1, -rho], white, axis=0)[100:]

    a, b = 10 + 3 * series(), series()
    y = 5 + 2 * a - b + noise * series() + apart * rng.normal(size=nodes)
    return pd.DataFrame(
        {
            "t": np.repeat(np.arange(rounds), nodes),
            "sensor": np.tile([f"s{i}" for i in range(nodes)], rounds),
            "a": a.ravel(),
            "b": b.ravel(),
            "y": y.ravel(),
        }
    )


def fit(log, formula="y ~ a + b", **options):
    return truefuse.fit(log, formula, **{"node": "sensor", "time": "t", **options})


def altered(log, rows, **columns):
    return log.assign(**{name: log[name].where(~rows, new) for name, new in columns.items()})


def values(result):
    return np.array(list(result.coefficients.values()))


def faulty(result):
    return {name for name, verdict in result.verdicts.items() if verdict == "faulty"}
