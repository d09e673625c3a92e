"""What kind of fault a node's wrong readings show, and the evidence in the data's units."""

from typing import NamedTuple

import numpy as np

from truefuse.common.arrays import Floats, Ints
from truefuse.logs.comparison import Comparison
from truefuse.logs.groups import MAD_TO_DEVIATION, middle, sample_rows

KINDS = ("offset", "gain", "stuck", "dead", "noisy", "impossible input")


class Fault(NamedTuple):
    kind: str
    evidence: str


def diagnose(comparison: Comparison, rows: Ints) -> Fault:
    """Describe the fault in these rows of one node, not all of which need be wrong."""
    log = comparison.log
    rows = rows[sample_rows(len(rows), 4000)]
    y, expected = log.y[rows], comparison.expected(rows)
    noise = comparison.unit * comparison.noise.at(comparison.predicted[rows])
    misses = y - expected
    sizes = np.abs(misses) / noise
    off = int((sizes > 3).sum())
    worst = np.argsort(-sizes, kind="stable")[: off if 25 * off > len(rows) else len(rows) // 4 + 1]

    if len(log.wild.rows):
        found = np.minimum(np.searchsorted(log.wild.rows, rows), len(log.wild.rows) - 1)
        wild = log.wild.rows[found] == rows
        if max(wild[worst].mean(), wild.mean()) > 0.5:
            example = found[wild][wild.sum() // 2]
            name, (low, high) = list(log.ranges.items())[log.wild.columns[example]]
            return Fault(
                "impossible input",
                f"{name} reads {log.wild.values[example]:.5g} where {amount(low)} to "
                f"{amount(high)} is usual{_share(wild.mean())}",
            )

    usual = f"where about {amount(middle(expected[worst]))} is expected"
    # A machine at rest may still draw a little, so dead is relative to what is expected.
    silent = np.abs(y) <= 0.05 * np.abs(expected)
    if silent[worst].mean() > 0.7:
        return Fault("dead", f"reads about zero {usual}{_share(silent.mean())}")
    held = y == middle(y[worst])
    if len(worst) > 2 and held[worst].mean() > 0.7 and np.ptp(expected[worst]) > 0:
        return Fault("stuck", f"stays at {middle(y[worst]):.6g} {usual}{_share(held.mean())}")

    offset, offset_share, offset_misfit = _shift(misses, np.ones(len(y)), noise, worst)
    gain, gain_share, gain_misfit = _shift(misses, expected, noise, worst)
    shift = (gain * expected if gain_misfit < offset_misfit else offset) * np.ones(len(y))
    if (np.sign(misses[worst]) == np.sign(shift[worst])).mean() < 0.75:
        ratio = MAD_TO_DEVIATION * middle(sizes)
        if ratio < 1.7:
            wrong = _share(float((sizes > 3).mean()))
            return Fault("noisy", f"is off by about {amount(middle(np.abs(misses[worst])))}{wrong}")
        return Fault(
            "noisy",
            f"scatters by {amount(MAD_TO_DEVIATION * middle(np.abs(misses)))}, "
            f"{amount(ratio)} times as much as is usual",
        )
    if gain_misfit < 0.97 * offset_misfit:
        if abs(1 + gain) < 0.05:
            return Fault("dead", f"reads about zero {usual}{_share(gain_share)}")
        if -1 < gain < 0.995:
            size = f"{100 * abs(gain):.2g}% {'high' if gain > 0 else 'low'}"
        else:
            size = f"{1 + gain:.2g} times what it should"
        return Fault("gain", f"reads {size}{_share(gain_share)}")
    size = f"{amount(abs(offset))} too {'high' if offset > 0 else 'low'}"
    return Fault("offset", f"reads {size}{_share(offset_share)}")


def amount(value: float) -> str:
    """Three digits, without an exponent where people would not write one."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if 1000 <= abs(rounded) < 1e9 else f"{rounded:g}"


def _shift(misses: Floats, shape: Floats, noise: Floats, wrong: Ints) -> tuple[float, float, float]:
    """Explain misses as either 0 or `size × shape`: the size, the share of rows, the misfit."""
    # A gain cannot show where next to nothing is expected.
    telling = np.abs(shape) > 0.5 * middle(np.abs(shape[wrong]))
    if not telling.any():
        return 0.0, 0.0, np.inf
    wrong = wrong[telling[wrong]]
    for _ in range(4):
        size = middle(misses[wrong] / shape[wrong])
        shifted = telling & (np.abs(misses - size * shape) < np.abs(misses))
        share = float(shifted.sum() / telling.sum())
        # Rows that are nearer to right may be only the tail of those that are wrong.
        wrong = np.flatnonzero(shifted if 0 < share < 0.7 else telling)
    misfit = np.minimum(np.abs(misses - size * shape), np.abs(misses)) / noise
    return size, share, float(np.minimum(misfit, 20).mean())


def _share(share: float) -> str:
    if share > 0.85:
        return ""
    words = "half" if 0.42 < share < 0.58 else f"{max(round(20 * share) * 5, 1)}%"
    return f", in about {words} of its rows"
