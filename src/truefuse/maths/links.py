"""Sums and order statistics over a node's links. A node's first link is to itself."""

import math

from truefuse.maths.elementary import floor, where
from truefuse.maths.ops import Op
from truefuse.maths.value import Operand, Value, as_value


def position() -> Value:
    """Each link's place among its node's links: 0, 1, 2, ..."""
    return Value(Op.INDEX, per_link=True, detail="position")


def total(values: Operand, among: Value | None = None) -> Value:
    """The sum over the links, or over those for which `among` holds."""
    return _reduce(Op.TOTAL, values, among, 0)


def lowest(values: Operand, among: Value | None = None) -> Value:
    """The smallest over the links, or over those `among`; ∞ if there are none."""
    return _reduce(Op.LOWEST, values, among, math.inf)


def highest(values: Operand, among: Value | None = None) -> Value:
    """The largest over the links, or over those `among`; −∞ if there are none."""
    return _reduce(Op.HIGHEST, values, among, -math.inf)


def ascending(values: Value, among: Value) -> Value:
    """The values sorted across the links, coordinate by coordinate; those left out come last."""
    kept = where(among & (values == values), values, math.inf)
    return Value(Op.ASCENDING, (kept,), kept.shape, per_link=True)


def mean(values: Value, weights: Value, otherwise: Operand = 0) -> Value:
    """The weighted mean of finite values, or `otherwise` if no link has weight."""
    weight = total(weights)
    return where(weight > 0, total(weights * values) * (1 / weight), otherwise)


def median(values: Value, among: Value) -> Value:
    """The median, coordinate by coordinate; zero if there is nothing to take it of."""
    count = total(among)
    middle = (abs(2 * position() + 1 - count) <= 1) & (count > 0)
    return total(ascending(values, among), middle) * where(_is_odd(count), 1, 0.5)


def lower_median(values: Value, among: Value) -> Value:
    """The lower of the two middle values: half of the links cannot raise it."""
    return total(ascending(values, among), position() == floor((total(among) - 1) * 0.5))


def upper_median(values: Value, among: Value) -> Value:
    """The higher of the two middle values: the least that a strict majority does not exceed."""
    count = total(among)
    return total(ascending(values, among), (position() == floor(count * 0.5)) & (count > 0))


def _is_odd(count: Value) -> Value:
    return count > 2 * floor(count * 0.5)


def _reduce(op: Op, values: Operand, among: Value | None, neutral: float) -> Value:
    kept = as_value(values) if among is None else where(among, values, neutral)
    return Value(op, (kept,), kept.shape)
