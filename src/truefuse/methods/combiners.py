"""Combine steps: from the φ's that arrived to the next estimate."""

from collections.abc import Callable, Sequence

import numpy as np

from truefuse import maths
from truefuse.common.errors import TruefuseError
from truefuse.maths import Value, floor, highest, lowest, mean, minimum, square_norm, total, where
from truefuse.methods.base import Combine, Estimates, View
from truefuse.methods.checks import number
from truefuse.methods.weights import WeightSpec, weight_rule

MOST_LIARS = 100


def alone() -> Combine:
    """x_v = φ_v: no cooperation."""
    return lambda node, phi: phi.own


def average(weights: WeightSpec = "uniform") -> Combine:
    """x_v = Σ c_jv φ_j: the second line of equation (5)."""
    rule = weight_rule(weights)
    return lambda node, phi: blend(node, phi, rule(node) * phi.heard)


def inverse_error() -> Combine:
    """x_v = Σ c″_jv φ_j with c″_jv ∝ e_jv⁻²: equations (14) and (15).

    A φ that comes without its node's reading has no weight.
    """

    def combine(node: View, phi: Estimates) -> Value:
        _, _, e, has_reading = node.readings
        return blend(node, phi, inverse(abs(e), among=has_reading & phi.heard) ** 2)

    return combine


def relative_variance(rate: float = 0.01) -> Combine:
    """Weights ∝ 1/γ_l, where γ_l is the running ‖z_l − x_v‖²: DLMSAW, cited at `resilient`."""
    rate = number("rate", rate, at_most=1)

    def combine(node: View, phi: Estimates) -> Value:
        return blend(node, phi, inverse(_spread(node, phi, rate), phi.heard))

    return combine


def resilient(liars: int | Sequence[int] = 1, rate: float = 0.01) -> Combine:
    """Relative variance, without the F neighbours that add most to the cost: J(z_l)/γ_l².

    J is the loss on the node's own recent readings. This is R-DLMSAW of Li, Abbas and Koutsoukos,
    "Resilient distributed diffusion in networks with adversaries", IEEE Trans. Signal and
    Information Processing over Networks 6, 2020, with an exponential window for J.
    """
    turns, rate = _most(liars), number("rate", rate, at_most=1)

    def combine(node: View, phi: Estimates) -> Value:
        u, y, _, has_reading = node.own
        z, spread = phi.received, _spread(node, phi, rate)
        uu, uy, yy = (
            node.remember(name, moment.shape).average(moment, rate, has_reading)
            for name, moment in {"uu": maths.outer(u, u), "uy": y * u, "yy": y * y}.items()
        )
        cost = maths.maximum((z @ (uu @ z) - 2 * (z @ uy) + yy) / spread**2, 0)
        kept = phi.heard
        for turn in range(turns):
            droppable = kept & ~node.is_self & (node.setting(liars) > turn)
            kept = kept & ~_first_highest(cost, droppable)
        return blend(node, phi, inverse(spread, kept))

    return combine


def loss_weights(rate: float = 0.01) -> Combine:
    """Weights ∝ 1/L_l where L_l ≤ L_v; L_l is the running loss of z_l on v's own readings.

    Li, Abbas and Koutsoukos, "Byzantine resilient distributed multi-task learning", NeurIPS 2020.
    """
    rate = number("rate", rate, at_most=1)

    def combine(node: View, phi: Estimates) -> Value:
        u, y, _, has_reading = node.own
        loss = _running_square(
            node, "loss", (y - u @ phi.received) ** 2, rate, has_reading & phi.heard
        )
        return blend(node, phi, inverse(loss, phi.heard & (loss <= total(loss, node.is_self))))

    return combine


def median() -> Combine:
    """The median, coordinate by coordinate. BRIDGE-M in the paper of `trimmed_mean`."""
    return lambda node, phi: where(total(phi.heard), maths.median(phi.received, phi.heard), node.x)


def trimmed_mean(liars: int | Sequence[int] = 1) -> Combine:
    """By coordinate, the mean without the F highest and F lowest; at least the middle stays.

    After Fang, Yang and Bajwa, "BRIDGE: Byzantine-resilient decentralized gradient descent",
    IEEE Trans. Signal and Information Processing over Networks 8, 2022.
    """
    _most(liars)

    def combine(node: View, phi: Estimates) -> Value:
        count, place = total(phi.heard), maths.position()
        cut = minimum(node.setting(liars), floor((count - 1) * 0.5))
        kept = (place >= cut) & (place < count - cut) & (count > 0)
        return mean(where(kept, maths.ascending(phi.received, phi.heard), 0), kept, node.x)

    return combine


def clipping(radius: float = 0.1, weights: str = "uniform") -> Combine:
    """Self-centred clipping: φ_v + Σ c_l δ_l min(1, τ/‖δ_l‖), with δ_l = z_l − φ_v.

    He, Karimireddy and Jaggi, "Byzantine-robust decentralized learning via ClippedGossip",
    arXiv:2202.01545, 2022.
    """
    radius, rule = number("radius", radius), weight_rule(weights)

    def combine(node: View, phi: Estimates) -> Value:
        delta = phi.received - phi.own
        clipped = delta * minimum(radius / maths.sqrt(square_norm(delta)), 1)
        return phi.own + mean(clipped, rule(node) * phi.heard)

    return combine


def scissor(liars: int | Sequence[int] = 1, weights: str = "uniform") -> Combine:
    """F times, drop the estimate farthest from the weighted mean, never the node's own.

    Wu, Chen and Ling, "Byzantine-resilient decentralized stochastic optimization with robust
    aggregation rules", IEEE Trans. Signal Processing 71, 2023.
    """
    turns, rule = _most(liars), weight_rule(weights)

    def combine(node: View, phi: Estimates) -> Value:
        weight = rule(node) * phi.heard
        for turn in range(turns):
            droppable = (weight > 0) & ~node.is_self & (node.setting(liars) > turn)
            gap = phi.received - mean(phi.received, weight)
            # In units of the largest gap, so that the squares of huge lies can still be compared.
            distance = square_norm(gap * (1 / (highest(abs(gap).sum(), droppable) + 1e-300)))
            weight = where(_first_highest(distance, droppable), 0, weight)
        return blend(node, phi, weight)

    return combine


def blend(node: View, phi: Estimates, weights: Value) -> Value:
    """The weighted mean of the estimates. With no weight left: φ_v if it is finite, else x_v."""
    return mean(phi.received, weights, otherwise=where(maths.is_finite(phi.own), phi.own, node.x))


def inverse(values: Value, among: Value) -> Value:
    """Weights ∝ 1/value. In the limit, links at exactly zero share all the weight equally."""
    least = lowest(values, among)
    return where(among, where(values == least, 1, least / values), 0)


def _first_highest(values: Value, among: Value) -> Value:
    """Holds for one link, if there is any."""
    place = maths.position()
    return place == lowest(place, among & (values == highest(values, among)))


def _spread(node: View, phi: Estimates, rate: float) -> Value:
    return _running_square(node, "spread", square_norm(phi.received - node.x), rate, phi.heard)


def _running_square(node: View, name: str, square: Value, rate: float, when: Value) -> Value:
    # Capped, since one overflow would stay in the average for ever.
    return node.remember(name, per_link=True).average(minimum(square, 1e300), rate, when)


def _most(liars: int | Sequence[int]) -> int:
    counts = [number("liars", count, MOST_LIARS, zero=True) for count in np.ravel(liars).tolist()]
    if not counts or any(count % 1 for count in counts):
        raise TruefuseError(f"liars must be a whole number, or one for each node, not {liars!r}")
    return int(max(counts))


COMBINERS: dict[str, Callable[..., Combine]] = {
    "alone": alone,
    "average": average,
    "inverse-error": inverse_error,
    "relative-variance": relative_variance,
    "resilient": resilient,
    "loss-weights": loss_weights,
    "median": median,
    "trimmed-mean": trimmed_mean,
    "clipping": clipping,
    "scissor": scissor,
}
