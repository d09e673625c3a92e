"""Order statistics of many groups at once, and samples that are the same in every run."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from truefuse.common.arrays import Floats, Ints

MAD_TO_DEVIATION = 1.4826

Singles = NDArray[np.float32]


def singles(values: NDArray[Any]) -> Singles:
    """Single precision is ample for residuals in scales, and halves the time and the memory."""
    return np.asarray(np.clip(values, -1e18, 1e18), dtype=np.float32)


def compact(indices: Ints) -> Ints:
    """Half the memory. The limit on a log's rows keeps them in range, but not their products."""
    return cast(Ints, indices.astype(np.int32))


def group_quantiles(values: NDArray[Any], groups: Ints, shares: Sequence[float]) -> Floats:
    """An array (shares × groups) of the nearest order statistics; 0 for an empty group."""
    counts = np.bincount(groups)
    ranks = np.round(np.outer(shares, counts - 1)).astype(int) + np.cumsum(counts) - counts
    ordered = np.concatenate([np.sort(values[rows]) for rows in rows_by_group(groups, len(counts))])
    return np.where(counts > 0, ordered[np.maximum(ranks, 0)], 0.0)


def rows_by_group(groups: Ints, count: int) -> list[Ints]:
    """The rows of each group, in their order."""
    order = np.argsort(groups.astype(np.uint16) if count < 2**16 else groups, kind="stable")
    return np.split(compact(order), np.cumsum(np.bincount(groups, minlength=count))[:-1])


def sample_rows(rows: int, size: int) -> Ints:
    if rows <= size:
        return np.arange(rows)
    # One from each of `size` equal stretches: random, yet spread over the whole log.
    edges = np.arange(size + 1) * rows // size
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])


def upper_median(values: NDArray[Any]) -> float:
    """At a tenth of `np.median`'s cost on short arrays."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def lower_median(values: NDArray[Any]) -> float:
    return -upper_median(-values)
