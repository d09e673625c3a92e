"""How noisy each link is, and how far one reading may stray."""

import math
from typing import NamedTuple

from truefuse.maths import (
    Value,
    clip,
    lower_median,
    maximum,
    minimum,
    sqrt,
    stack,
    total,
    upper_median,
    where,
)
from truefuse.methods.base import View, running_rate
from truefuse.methods.gains import gc_penalty
from truefuse.methods.trust.screening import NEGLIGIBLE, Links


class Level(NamedTuple):
    """Running mean squares of the error: each link's, and the majority's."""

    of_link: Value
    typical: Value

    def clipped(self, error: Value) -> Value:
        """The error in typical deviations, at most two."""
        return clip(error * (1 / sqrt(self.typical)), -2, 2)


def at_work(node: View, links: Links, error: Value) -> Links:
    """Without the readings of machines at rest, whose exact zeros say nothing of their noise."""
    level = node.remember("noise", per_link=True).value
    heard = links.heard & ~((links.y == 0) & (error * error <= level))
    count = node.remember("readings at work", per_link=True)
    readings = count.set(count.value + heard)
    return links._replace(heard=heard, readings=readings, any_heard=total(heard) > 0)


def track(node: View, links: Links, error: Value, rounding: Value) -> Level:
    square = error * error + rounding * rounding + NEGLIGIBLE
    running = node.remember("noise", per_link=True)
    # One reading can raise a link's level only so far, unless the majority's has risen to stay.
    common = lasting(node, links, lower_median(square, links.heard))
    sample = minimum(square, 9 * maximum(running.value, common))
    running.average(sample, running_rate(links.readings, 0.05), when=links.heard)
    typical = maximum(lower_median(running.value, links.active), NEGLIGIBLE)
    # The ceiling lets a link that mends be forgiven, however wild it was.
    ceiling = where(typical > NEGLIGIBLE, 1000 * typical, math.inf)

    # After a start or a jump the errors fall faster than an average can follow.
    peak = node.remember("recent peak", per_link=True)
    peak.set(maximum(minimum(square, ceiling), 0.6 * peak.value), when=links.heard)
    fall = minimum(30 * (upper_median(peak.value, links.active) + NEGLIGIBLE) / typical, 1)
    running.set(minimum(running.value, ceiling) * fall)
    return Level(running.value, maximum(typical * fall, NEGLIGIBLE))


def lasting(node: View, links: Links, now: Value) -> Value:
    """The least of the last three rounds: a blip that hits every sensor at once is an outlier."""
    earlier = node.remember("earlier noise", (2,))
    last, before = earlier.value[0], earlier.value[1]
    earlier.set(stack(now, last), when=links.any_heard)
    return where(links.readings > 2, minimum(now, minimum(last, before)), now)


def precision(level: Level) -> Value:
    """Weight in inverse proportion to the noise. A link cannot gain much by looking too good."""
    return level.typical / maximum(level.of_link, 0.5 * level.typical)


def penalty(level: Level, error: Value) -> Value:
    """The paper's GC penalty, with a width of six of the link's deviations."""
    variance = clip(level.of_link, level.typical, 4 * level.typical)
    return gc_penalty(error / sqrt(variance), a=6, b=3)


def belief(level: Level) -> Value:
    """One half for a link with three times the typical deviation."""
    return 1 / (1 + (level.of_link / (9 * level.typical)) ** 2)
