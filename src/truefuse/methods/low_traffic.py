"""Diffusion LMS that sends less. No readings are sent, and none of these defends against liars."""

from collections.abc import Sequence

import numpy as np

from truefuse.common.errors import TruefuseError
from truefuse.maths import Value, as_value, clip, floor, mean, square_norm, where
from truefuse.methods import gains
from truefuse.methods.adapters import own_reading
from truefuse.methods.base import Method, Traits, View
from truefuse.methods.checks import number
from truefuse.methods.combiners import average
from truefuse.methods.messages import Estimates, Message
from truefuse.methods.weights import WeightSpec, weight_rule

Step = float | Sequence[float]
_LINEAR = Traits(linear=True)
_MOST_BITS = 32


def partial_diffusion(
    step: Step = 0.05, weights: WeightSpec = "uniform", entries: int = 1
) -> Method:
    """Send so many entries of φ a round, in turn. A receiver fills in the others from its own.

    The sequential scheme of Arablouei, Werner, Huang and Doğançay, "Distributed least mean-square
    estimation with partial diffusion", 2014.
    """
    lms, rule = own_reading(step, gains.linear()), weight_rule(weights)
    count = _whole("entries", entries)

    def adapt(node: View) -> Message:
        dim = len(node.x)
        place = as_value(np.arange(dim, dtype=float)) - count * node.round
        return Message(lms(node), entries=place % dim < count)

    def combine(node: View, phi: Estimates) -> Value:
        return mean(where(phi.entries, phi.received, phi.own), rule(node), phi.own)

    return Method(adapt, combine, traits=_LINEAR)


def probabilistic_diffusion(
    step: Step = 0.05, weights: WeightSpec = "uniform", probability: float = 0.25
) -> Method:
    """Send φ with this probability in each round, and average those that arrive.

    A random topology, as in Zhao and Sayed, "Asynchronous adaptation and learning over networks,
    part I", IEEE Trans. Signal Processing 63(4), 2015. One draw decides all of a sender's links.
    """
    lms, chance = own_reading(step, gains.linear()), number("probability", probability, at_most=1)

    def adapt(node: View) -> Message:
        return Message(lms(node), when=node.draws.uniform("send") < chance)

    return Method(adapt, average(weights), traits=_LINEAR)


def event_diffusion(
    step: Step = 0.05, weights: WeightSpec = "uniform", threshold: float = 0.03
) -> Method:
    """Send φ once it lies farther than `threshold` from the last one sent, which receivers keep.

    Wang, Tay and Hu, "An event-based diffusion LMS strategy", arXiv:1803.00368, 2018.
    """
    lms, rule = own_reading(step, gains.linear()), weight_rule(weights)
    distance = number("threshold", threshold, at_most=1e100, zero=True)

    def adapt(node: View) -> Message:
        phi, sent = lms(node), node.remember("sent", node.x.shape)
        moved = square_norm(phi - sent.value) > distance**2
        sent.set(phi, when=moved)
        return Message(phi, when=moved)

    def combine(node: View, phi: Estimates) -> Value:
        last = node.remember("last", node.x.shape, per_link=True).set(phi.received, phi.heard)
        known = node.remember("known", per_link=True).set(1, phi.heard)
        return mean(last, rule(node) * known, node.x)

    return Method(adapt, combine, traits=_LINEAR)


def quantised_diffusion(
    step: Step = 0.05, weights: WeightSpec = "uniform", bits: int = 4, full_scale: float = 0.1
) -> Method:
    """Send the change in φ, each entry rounded at random to one of 2^bits levels in ±`full_scale`.

    Differential randomised quantisation, after Nassif, Vlaski, Carpentiero, Matta, Antonini and
    Sayed, "Quantization for decentralized learning under subspace constraints", arXiv:2209.07821,
    2022, at a fixed rate. The message holds the sum of the changes, as a receiver would rebuild it.
    """
    lms, limit = own_reading(step, gains.linear()), number("full_scale", full_scale)
    spacing = 2 * limit / (2 ** _whole("bits", bits, _MOST_BITS) - 1)

    def adapt(node: View) -> Message:
        phi, sent = lms(node), node.remember("sent", node.x.shape)
        change = clip(phi - sent.value, -limit, limit)
        level = floor((change + limit) / spacing + node.draws.uniform("dither", len(node.x)))
        return Message(sent.set(sent.value + level * spacing - limit), own=phi, bits=bits)

    return Method(adapt, average(weights), traits=_LINEAR)


def _whole(name: str, value: object, at_most: float = np.inf) -> int:
    if number(name, value, at_most) % 1:
        raise TruefuseError(f"{name} must be a whole number, not {value!r}")
    return int(number(name, value))
