"""Simulated fleets of sensors that measure one thing, and faults to put into them."""

import numpy as np
from scipy.signal import lfilter

SIGNALS = ("temperature", "solar", "wind", "steady")
PLAIN_NOISE = 0.2


def correlated(rng: np.random.Generator, shape: tuple[int, ...], rho: float) -> np.ndarray:
    """Noise of unit variance with this lag-1 correlation along the last axis."""
    white = rng.normal(size=shape)
    start = rho * rng.normal(size=(*shape[:-1], 1))
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], white, zi=start)[0]


def signal(rng: np.random.Generator, kind: str, rounds: int, day: int) -> np.ndarray:
    sun = np.sin(2 * np.pi * (np.arange(rounds) / day + rng.random()))
    weather = correlated(rng, (rounds,), 1 - 1 / day)
    if kind == "solar":
        return 100 * np.maximum(sun, 0) * np.clip(0.75 + 0.2 * weather, 0.1, 1.1)
    if kind == "wind":
        return 6 * np.hypot(weather, correlated(rng, (rounds,), 0.97))
    return 20 + (5 * sun + 3 * weather) * (1 if kind == "temperature" else 0.1)


def healthy_fleet(seed: int, nodes: int | None = None, rounds: int | None = None) -> np.ndarray:
    """(nodes, rounds), with calibration differences, uneven and correlated noise that may have
    heavy tails, and at random coarse readings, nights, a shared clipping limit and lost rows."""
    rng = np.random.default_rng(seed)
    nodes = nodes or int(rng.integers(3, 31))
    rounds = rounds or int(rng.choice([200, 500, 1000, 3000]))
    kind = str(rng.choice(SIGNALS))
    truth = signal(rng, kind, rounds, int(rng.choice([24, 96, 144])))
    spread = truth.std()
    noise = spread * rng.choice([0.003, 0.01, 0.03, 0.1])
    errors = correlated(rng, (nodes, rounds), rng.choice([0, 0.5, 0.8, 0.9]))
    if rng.random() < 0.3:
        errors /= np.sqrt(rng.chisquare(5, errors.shape) / 5)
    errors *= noise * np.exp(rng.choice([0, 0.2]) * rng.normal(size=(nodes, 1)))
    offsets = spread * rng.choice([0, 0.01, 0.05]) * rng.normal(size=(nodes, 1))
    gains = 1 + rng.choice([0, 0.01, 0.02]) * rng.normal(size=(nodes, 1))
    if kind in ("solar", "wind"):
        readings = np.maximum(gains * truth + errors * np.sqrt(truth / truth.mean()), 0)
        readings = np.minimum(readings, np.quantile(truth, rng.choice([0.9, 1])))
    else:
        readings = 20 + gains * (truth - 20) + offsets + errors
    if step := noise * rng.choice([0, 0.5, 2, 5]):
        readings = np.round(readings / step) * step
    readings[rng.random(readings.shape) < rng.choice([0, 0, 0.05])] = np.nan
    return readings


def plain_fleet(seed: int, nodes: int = 8, rounds: int = 1000, day: int = 96) -> np.ndarray:
    """Thermometers with white noise of 0.2, and offsets of half that."""
    rng = np.random.default_rng(seed)
    errors = rng.normal(size=(nodes, rounds)) + 0.5 * rng.normal(size=(nodes, 1))
    return signal(rng, "temperature", rounds, day) + PLAIN_NOISE * errors


def drifting_pair(seed: int) -> tuple[np.ndarray, dict[int, int]]:
    """Five thermometers, hourly for half a year. Two drift by 1 to 2 degrees, from these rounds."""
    rng = np.random.default_rng(seed)
    hours = np.arange(180 * 24)
    readings = plain_fleet(seed, 5, len(hours), 24) + 8 * np.sin(hours / 1400 + rng.uniform(0, 6))
    starts = {node: int(rng.integers(10 * 24, 100 * 24)) for node in (1, 3)}
    for node, start in starts.items():
        ramp = np.clip((hours - start) / (len(hours) - start), 0, 1)
        readings[node] += rng.choice([-1, 1]) * rng.uniform(1, 2) * ramp
    return readings, starts


def home(seed: int, days: int = 5) -> tuple[np.ndarray, np.ndarray, int]:
    """Five rooms, a garden, a fridge and a freezer; their times; and when the freezer fails."""
    rng = np.random.default_rng(seed)
    step = int(rng.choice([120, 300, 600]))
    day, seconds = 86_400 // step, np.arange(0.0, days * 86_400, step)
    rounds, hour = len(seconds), seconds / 86_400 + rng.random()
    weather = correlated(rng, (rounds,), 1 - 1 / day)
    rooms = 20 + rng.normal(0, rng.choice([0.3, 1.2]), (5, 1)) + 0.3 * weather
    rooms += rng.uniform(0.4, 1.5, (5, 1)) * np.sin(2 * np.pi * hour)
    rooms += rng.choice([0, 0.1, 0.3]) * correlated(rng, (5, rounds), 1 - 8 / day)
    garden = 9 + 5 * np.sin(2 * np.pi * (hour + 0.05)) + rng.choice([1, 3]) * weather
    fridge = 4 + rng.choice([0.6, 2]) * (seconds / 3000 % 1 - 0.5)
    for opened in rng.integers(0, rounds - 6, 4 * days * rng.integers(2)):
        fridge[opened : opened + 6] += 3 * np.exp(-seconds[:6] / 600)
    freezer = -18 + rng.choice([1, 3]) * (seconds / 4400 % 1 - 0.5)
    thaw = int(0.8 * rounds)
    freezer[thaw:] += 38 * (1 - np.exp(-seconds[:-thaw] / 3600 / rng.choice([6, 20])))
    readings = np.vstack([rooms, garden, fridge, freezer])
    readings += rng.normal(size=readings.shape) * np.array([[0.05]] * 5 + [[0.1], [0.1], [0.15]])
    return readings.round(rng.choice([1, 2])), seconds, thaw
