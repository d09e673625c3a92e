"""What values the majority has ever reported: the yardstick when the fit has none yet."""

from typing import NamedTuple

from truefuse.maths import (
    Factor,
    Value,
    lower_median,
    maximum,
    minimum,
    sqrt,
    square_norm,
    total,
    where,
)
from truefuse.methods.base import View
from truefuse.methods.trust.screening import Links


class Range(NamedTuple):
    """Of each regressor: its middle, width and largest size. Then the largest size of y."""

    middle: Value
    width: Value
    size: Value
    size_of_y: Value


def majority_range(node: View, links: Links) -> Range:
    low, high = (node.remember(end, links.u.shape, per_link=True) for end in ("low", "high"))
    first, known = links.readings == 1, links.readings > 0
    low.set(where(first, links.u, minimum(low.value, links.u)), when=links.heard)
    high.set(where(first, links.u, maximum(high.value, links.u)), when=links.heard)
    peak = node.remember("largest y", per_link=True)
    middle = lower_median((low.value + high.value) * 0.5, known)
    width = lower_median(high.value - low.value, known)
    size_of_y = lower_median(peak.set(maximum(peak.value, abs(links.y))), known)
    return Range(middle, width, abs(middle) + 0.5 * width, size_of_y)


def modest(x: Value, links: Links, usual: Range) -> Value:
    """With hardly more readings than unknowns a fit can be wild: hold it to the size of y."""
    limit = 2 * usual.size_of_y / sqrt(square_norm(x * usual.size))
    return x * where(total(links.readings) < 5 * x.size, minimum(limit, 1), 1)


def misled(node: View, usual: Range, factor: Factor) -> Value:
    """Whether the fit rests on regressors that the majority now shows to be absurd.

    Until the majority has seen a regressor move, nothing can contradict a minority about it.
    """
    moved = node.remember("moved", usual.width.shape)
    first_move = (usual.width > 0) & ~moved.value
    moved.set(1, when=first_move)
    return (first_move & (factor.pivots > usual.width**2)).sum() > 0


def shrank(node: View, usual: Range) -> Value:
    """Whether links heard for the first time show the earlier majority to have been absurd."""
    of_u, of_y = node.remember("size", usual.size.shape), node.remember("size of y")
    before_u, before_y = of_u.value, of_y.value
    of_u.set(usual.size)
    of_y.set(usual.size_of_y)
    return (before_y > 100 * usual.size_of_y) | (before_u.sum() > 100 * usual.size.sum())
