"""Keeps a link from ruling the fit by the size or the direction of its regressors."""

from typing import NamedTuple

from truefuse.maths import Factor, Value, lower_median, maximum, minimum, sqrt, square_norm, where
from truefuse.methods.base import View
from truefuse.methods.trust.local import least_pivots
from truefuse.methods.trust.ranges import Range
from truefuse.methods.trust.screening import NEGLIGIBLE, Links

_BURST = 20  # rounds of its allowance that a link may save up, for a regressor that is rarely on


class Shape(NamedTuple):
    leverage: Value  # uᵀR⁻¹u
    allowance: Value  # of weight × leverage, in a round
    direction: Value  # the whitened regressor: of length about 1, and at most 2
    plausible: Value


def measure(node: View, links: Links, factor: Factor, usual: Range) -> Shape:
    white = factor.decorrelate(links.u) * (1 / sqrt(factor.pivots))
    square = square_norm(white)
    # Where R knows nothing yet, the majority's range tells an ordinary regressor from a wild one.
    from_middle = (links.u - usual.middle) ** 2
    in_widths = from_middle @ (1 / (usual.width**2 + least_pivots(usual.size**2)))
    leverage = minimum(square, 1e4 * (1 + in_widths))
    typical = _majority(node, links, "leverage", leverage)
    length = sqrt(maximum(square * maximum(typical / leverage, 0.25), NEGLIGIBLE))
    plausible = is_plausible(node, links, from_middle, usual)
    # A link that alone sees a direction needs nearly 1; with more, its hold on it would grow.
    allowance = maximum(2 * typical, 0.9) * where(plausible, 1, 0.01)
    return Shape(leverage, allowance, white * (1 / length), plausible)


def is_plausible(node: View, links: Links, from_middle: Value, usual: Range) -> Value:
    """Within twenty widths of the majority's range, or two thirds of a constant's size."""
    unit = where(usual.width > 0, usual.width, usual.size / 30) ** 2
    outside = from_middle @ where(unit > NEGLIGIBLE, 1 / unit, 0)
    return outside < 400 * (1 + _majority(node, links, "outside", outside))


def studentised(error: Value, shape: Shape, rate: Value) -> Value:
    """Shrink an error as far as the fit's own uncertainty at a plausible regressor explains it."""
    return error / sqrt(1 + shape.plausible * minimum(0.5 * rate * shape.leverage, 1e8))


def limit(node: View, links: Links, shape: Shape, weight: Value) -> Value:
    """Cut the weight so that, over time, weight × leverage stays within the allowance."""
    spent = node.remember("leverage spent", per_link=True)
    before = spent.value * (1 - 1 / _BURST)
    cost = shape.leverage / shape.allowance
    allowed = minimum((_BURST - before) / cost, weight)
    spent.set(before + allowed * cost, when=links.heard)
    return allowed


def _majority(node: View, links: Links, name: str, value: Value) -> Value:
    """The median of each link's latest value: those heard in one round may be mostly liars."""
    return lower_median(node.remember(name, per_link=True).set(value, links.heard), links.active)
