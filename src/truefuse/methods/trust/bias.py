"""Which way each link pulls the fit. A lie smaller than the noise shows here, given time."""

from typing import NamedTuple

from truefuse.maths import (
    Value,
    clip,
    lower_median,
    maximum,
    mean,
    median,
    minimum,
    square_norm,
    stack,
    upper_median,
)
from truefuse.methods.base import View
from truefuse.methods.trust.screening import Links


class Pull(NamedTuple):
    """Running means of direction × error, in typical deviations. All but `centre` are squares."""

    centre: Value  # the majority's
    apart: Value  # each link's distance from it
    chance: Value  # the distance that white noise would give
    scatter: Value  # the distance that healthy links show


class Pulls(NamedTuple):
    quick: Pull
    slow: Pull
    redness: Value  # how much more a mean of errors varies than if they were white


def track(
    node: View, links: Links, direction: Value, error: Value, age: Value, rounds: float | None
) -> Pulls:
    """A quick mean catches a lie that starts or turns; a slow one catches a small lie."""
    pull, young = direction * error, 2 / (links.readings + 3)
    lasting = minimum(2 / (age + 3), 0.005) if rounds is None else 0.1 / rounds
    quick = _compare(node, "quick pull", links, pull, maximum(young, 0.05))
    slow = _compare(node, "slow pull", links, pull, maximum(young, lasting))
    return Pulls(quick, slow, _redness(node, links, error))


def _redness(node: View, links: Links, error: Value) -> Value:
    """(1 + ρ)/(1 − ρ), with ρ the majority's correlation between one error and the next."""
    last, products = node.remember("last error", per_link=True), node.remember("lag", (2,), True)
    sample = stack(error * last.value, error * error)
    lagged = products.average(sample, maximum(1 / (links.readings + 1), 0.001), when=links.heard)
    last.set(error, when=links.heard)
    # Shrunk toward zero while there are few readings to judge by.
    rho = lagged[0] / maximum(lagged[1], 0.1) * links.readings / (links.readings + 50)
    rho = clip(lower_median(rho, links.active), 0, 0.9)
    return (1 + rho) / (1 - rho)


def _compare(node: View, name: str, links: Links, pull: Value, rate: Value) -> Pull:
    running = node.remember(name, pull.shape, per_link=True).average(pull, rate, links.heard)
    variance = node.remember(f"{name} by chance", per_link=True)
    variance.set(variance.value * (1 - rate) ** 2 + rate**2 * square_norm(pull), when=links.heard)
    chance = maximum(mean(variance.value, links.active), 1e-30)
    # Liars on one side shift the median; the mean of the half nearest to it leaves them out.
    apart = square_norm(running - median(running, links.active))
    centre = mean(running, links.active & (apart <= upper_median(apart, links.active)))
    apart = square_norm(running - centre)
    return Pull(centre, apart, chance, maximum(upper_median(apart, links.active), chance))


def agreement(pulls: Pulls) -> Value:
    """Near 1 for a link that pulls as the majority does, and near 0 for one that does not."""
    quick = pulls.quick.apart / (8 * _healthy(pulls))
    slow = pulls.slow.apart / (4 * pulls.slow.scatter)
    return 1 / (1 + quick**4 + slow**4)


def belief(pulls: Pulls) -> Value:
    """Judged by the size of the difference: in time, even healthy sensors differ for certain."""
    return 1 / (1 + (pulls.quick.apart / (10 * _healthy(pulls) * pulls.redness)) ** 4)


def _healthy(pulls: Pulls) -> Value:
    return maximum(pulls.quick.scatter, pulls.quick.chance * pulls.redness)
