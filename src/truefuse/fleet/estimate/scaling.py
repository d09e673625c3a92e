"""A log in units that suit any method: white regressors, and residuals of unit size."""

from dataclasses import dataclass

import numpy as np

from truefuse.common.arrays import Floats, Ints
from truefuse.common.errors import TruefuseError
from truefuse.common.order_statistics import (
    MAD_TO_DEVIATION,
    rows_by_group,
    sample_rows,
    upper_median,
)
from truefuse.readings.reading import Log

TUKEY = 4.685
SAMPLE_ROWS = 12_000
COLLINEAR = 1e-11  # the share of a term's length that earlier terms may leave unexplained
ROUNDING = 1e-12


@dataclass(frozen=True)
class Scaling:
    """A method sees `u @ basis` and `(y − u @ origin) / scale`, and so starts near the answer."""

    basis: Floats  # terms × the dimensions that the data decide
    origin: Floats
    scale: float
    resolution: float  # residuals below this are rounding
    rare_terms: bool  # whether a few rows decide some coefficient
    collinear: list[list[int]]  # groups of terms; the last of each follows from the others

    def coefficients(self, estimate: Floats) -> Floats:
        return self.origin + self.scale * estimate @ self.basis.T


def scale_log(log: Log) -> Scaling:
    rows = typical_rows(log, SAMPLE_ROWS)
    basis, null = _whiten(log.u[rows])
    seen = basis.shape[1]
    for _ in range(null.shape[1]):
        # A term may vary in so few rows that the sample has none of them.
        if not len(missed := np.setdiff1d(_rows_outside(log.u, null), rows)):
            break
        rows = np.union1d(rows, missed)
        basis, null = _whiten(log.u[rows])
    if len(log.y) <= log.u.shape[1] and (null.size or len(log.y) < log.u.shape[1]):
        raise TruefuseError(f"{len(log.y)} usable rows cannot decide {log.u.shape[1]} coefficients")
    if not basis.size:
        raise TruefuseError("every regressor is zero in every row")
    u, y = log.u[rows], log.y[rows]
    origin = basis @ _first_estimate(u @ basis, y, log.node[rows])
    resolution = ROUNDING * (float(np.quantile(np.abs(u) @ np.abs(origin), 0.75)) or 1.0)
    scale = max(_deviation(y - u @ origin, basis.shape[1]), resolution)
    lengths = np.linalg.norm(u, axis=0)
    collinear = [
        np.flatnonzero((lengths * np.abs(v) > 1e-7 * (lengths @ np.abs(v))) | (v == 1)).tolist()
        for v in null.T
    ]
    rare = basis.shape[1] > seen or np.square(u @ basis).sum(axis=1).max() > len(rows) / 20
    return Scaling(basis, origin, scale, resolution, bool(rare), collinear)


def typical_rows(log: Log, size: int) -> Ints:
    """A sample in which no node with many rows, outlying input or idle value dominates."""
    rows = sample_rows(len(log.y), size)
    draws = np.random.default_rng(1).random(len(rows))
    counts = np.bincount(log.node[rows])
    chance = np.minimum(1, 1.5 * np.median(counts[counts > 0]) / counts[log.node[rows]])
    chance[np.isin(rows, log.outlying.rows)] = 0
    idle, share = idle_value(log)
    chance[log.y[rows] == idle] *= share
    kept: Ints = rows[draws < chance]
    return kept if len(kept) >= 5 * log.u.shape[1] else rows


def idle_value(log: Log) -> tuple[float, float]:
    """A response that fills much of the log, and the share of its rows that is enough to keep.

    Solar panels at night give rows that any model through one point fits without noise.
    """
    values, repeats = np.unique(log.y[sample_rows(len(log.y), 5000)], return_counts=True)
    share = repeats.max() / repeats.sum()
    if log.u.shape[1] > 1 and 0.3 < share < 1 and repeats.max() > 5:
        return values[repeats.argmax()], 0.2 * (1 - share) / share
    return np.nan, 1.0


def changes_in_time(log: Log, scaling: Scaling) -> bool:
    """Whether most stretches of the log have a far better model of their own."""
    rows, dim = typical_rows(log, 3000), scaling.basis.shape[1]
    if len(rows) < 100 * dim or len(log.times) < 50:
        return False
    deviations = []
    for part in np.array_split(rows, 5):
        u, y = log.u[part] @ scaling.basis, log.y[part] - log.u[part] @ scaling.origin
        deviations.append(_deviation(y - u @ refine(u, y, np.zeros(dim), rounds=5), dim))
    return bool(3 * max(np.median(deviations), scaling.resolution) < scaling.scale)


def tukey_weights(residuals: Floats) -> Floats:
    """Of residuals in scales."""
    return np.asarray((1 - np.minimum(np.abs(residuals) / TUKEY, 1) ** 2) ** 2)


def refine(u: Floats, y: Floats, estimate: Floats, rounds: int, ridge: float = 0.0) -> Floats:
    """Reweighted least squares with Tukey's weights, for a sample with white regressors."""
    usual = upper_median(np.abs(y))
    floor = 1e-15 * usual + 1e-100
    for _ in range(rounds):
        residuals = y - u @ estimate
        scale = max(_deviation(residuals, u.shape[1]), floor)
        # The solver's rounding of an absurd residual would swamp the others.
        residuals = np.clip(residuals, -1e6 * max(scale, usual), 1e6 * max(scale, usual))
        z_scores = np.abs(residuals) / scale
        # The faint tail settles directions that only rejected rows speak of.
        roots = np.sqrt(np.maximum(tukey_weights(z_scores), 1e-4 / np.maximum(z_scores, 1)))
        left, right = u * roots[:, None], residuals * roots
        if ridge:
            penalty = np.sqrt(ridge * len(y))
            left = np.vstack([left, penalty * np.eye(u.shape[1])])
            right = np.append(right, -penalty * estimate)
        step = np.linalg.lstsq(left, right, rcond=1e-14)[0]
        estimate = estimate + step
        if np.linalg.norm(step) < 0.01 * scale:
            break
    return estimate


def _deviation(residuals: Floats, dim: int) -> float:
    """Like the median's estimate, but a fit through `dim` of a few points does not fool it."""
    rank = min((len(residuals) + dim) // 2, len(residuals) - 1)
    return MAD_TO_DEVIATION * float(np.partition(np.abs(residuals), rank)[rank])


def _first_estimate(u: Floats, y: Floats, node: Ints) -> Floats:
    """Among fits of all rows, of single nodes and of a few rows, refine the one that most obey."""
    rng, (rows, dim) = np.random.default_rng(2), u.shape
    own = sorted(rows_by_group(node, int(node.max()) + 1), key=len, reverse=True)[:16]
    few = rng.integers(rows, size=(60 if dim < 20 else 0, dim + 2))
    fits = [np.linalg.lstsq(u[part], y[part])[0] for part in [np.arange(rows), *own, *few]]
    scored = sample_rows(rows, 2000)
    best = min(fits, key=lambda fit: _deviation(y[scored] - u[scored] @ fit, dim))
    return refine(u, y, best, rounds=30)


def _whiten(u: Floats) -> tuple[Floats, Floats]:
    """A basis that makes the regressors white, and the mixtures of terms that are always zero.

    Gram-Schmidt in the formula's order, done twice, so that a Unix time keeps its digits.
    """
    rows, dim = u.shape
    white, basis, null = np.empty((0, rows)), np.empty((0, dim)), np.empty((0, dim))
    for term, mixture in zip(u.T, np.eye(dim), strict=True):
        rest = term
        for _ in range(2):
            shares = white @ rest / rows
            rest, mixture = rest - shares @ white, mixture - shares @ basis
        size = np.sqrt(rest @ rest / rows)
        if size > COLLINEAR * np.sqrt(term @ term / rows):
            white, basis = np.vstack([white, rest / size]), np.vstack([basis, mixture / size])
        else:
            null = np.vstack([null, mixture])
    return basis.T, null.T


def _rows_outside(u: Floats, null: Floats) -> Ints:
    """Some of the rows in which each of the mixtures is not zero after all."""
    found = [np.empty(0, dtype=np.int64)]
    for mixture in null.T:
        size = sum(np.abs(column * share) for column, share in zip(u.T, mixture, strict=True))
        rows = np.flatnonzero(np.abs(u @ mixture) > 1e-8 * (size + np.mean(size)))
        found.append(rows[sample_rows(len(rows), 50)])
    return np.concatenate(found)
