"""Simulated fleets for the tests of the diagnosis. Arrays are (nodes, rounds)."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from truefuse.diagnosis.fleet import Fleet
from truefuse.diagnosis.whole import diagnose

DAY = 48
NOISE = 0.1


def wander(rng, shape, rho):
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=shape))


def thermometers(nodes=5, rounds=1200, seed=0, offsets=0.1, swing=4):
    rng = np.random.default_rng(seed)
    weather = np.sin(2 * np.pi * np.arange(rounds) / DAY) + 0.5 * wander(rng, rounds, 0.99)
    errors = offsets * rng.normal(size=(nodes, 1)) + NOISE * rng.normal(size=(nodes, rounds))
    return 20 + swing * weather + errors


def inverters(nodes=6, rounds=1440, seed=0):
    """The sun is up in the first half of each day."""
    rng = np.random.default_rng(seed)
    sun = np.maximum(np.sin(2 * np.pi * (np.arange(rounds) + 0.5) / DAY), 0)
    power = 100 * sun * np.clip(0.8 + 0.15 * wander(rng, rounds, 0.98), 0.3, 1)
    return power * (
        1 + 0.01 * rng.normal(size=(nodes, 1)) + 0.01 * rng.normal(size=(nodes, rounds))
    )


def examine(readings, baseline=None, **more):
    return diagnose(Fleet(readings, **more), baseline)


def named(found):
    """The nodes that are faulty or suspect."""
    return {node for node, verdict in enumerate(found.verdicts) if verdict.cause}


def home(rounds=5 * DAY, seed=0):
    """Five rooms, a garden, a fridge and a freezer."""
    rng, at = np.random.default_rng(seed), np.arange(rounds)
    sun = np.sin(2 * np.pi * at / DAY)
    rooms = rng.normal(20, 1, (5, 1)) + rng.uniform(0.5, 1.5, (5, 1)) * sun
    rooms += 0.2 * wander(rng, (5, rounds), 0.9)
    garden = 10 + 5 * sun + wander(rng, rounds, 0.98)
    cold = [4 + np.sin(at * 1.3), -18 + np.sin(at * 0.9)]
    return np.vstack([rooms, garden, *cold]) + rng.normal(0, 0.05, (8, rounds))


def half_hours(readings):
    return {"times": 1800.0 * np.arange(readings.shape[1]), "dated": True}


def faults(found, verdict="faulty"):
    """The kind of each node that has this verdict."""
    return {
        node: v.cause.fault.kind for node, v in enumerate(found.verdicts) if v.verdict == verdict
    }


def spans(found):
    return sorted((e.node, e.fault.kind, e.rounds[0], e.rounds[-1]) for e in found.episodes)


def wide(readings, start="2025-03-03", names=None):
    names = names or [f"T{node + 1}" for node in range(len(readings))]
    table = pd.DataFrame(readings.T.round(3), columns=names)
    table.insert(0, "time", pd.date_range(start, periods=len(table), freq="30min"))
    return table
