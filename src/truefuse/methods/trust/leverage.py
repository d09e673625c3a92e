"""Keeps a link from ruling the fit by the size or the direction of its regressors."""

from typing import NamedTuple

from truefuse.maths import Factor, Value, lower_median, maximum, minimum, sqrt, square_norm
from truefuse.methods.base import View
from truefuse.methods.trust.local import least_pivots
from truefuse.methods.trust.ranges import Range
from truefuse.methods.trust.screening import NEGLIGIBLE, Links

_BURST = 20  # rounds of its allowance that a link may save up, for a regressor that is rarely on


class Shape(NamedTuple):
    leverage: Value  # uᵀR⁻¹u
    allowance: Value
    direction: Value  # the whitened regressor: of length about 1, and at most 2


def measure(links: Links, factor: Factor, usual: Range) -> Shape:
    white = factor.decorrelate(links.u) * (1 / sqrt(factor.pivots))
    square = square_norm(white)
    # Where R knows nothing yet, the majority's range tells an ordinary regressor from a wild one.
    beyond = (links.u - usual.middle) ** 2 @ (1 / (usual.width**2 + least_pivots(usual.size**2)))
    leverage = minimum(square, 1e4 * (1 + beyond))
    typical = lower_median(leverage, links.heard)
    length = sqrt(maximum(square, NEGLIGIBLE) * maximum(typical / leverage, 0.25))
    return Shape(leverage, maximum(4 * typical, 0.9), white * minimum(1 / length, 1e200))


def limit(node: View, links: Links, shape: Shape, weight: Value) -> Value:
    """Cut the weight so that, over time, weight × leverage stays within the allowance."""
    spent = node.remember("leverage spent", per_link=True)
    before = spent.value * (1 - 1 / _BURST)
    cost = shape.leverage / shape.allowance
    allowed = minimum((_BURST - before) / cost, weight)
    spent.set(before + allowed * cost, when=links.heard)
    return allowed
