"""Rivals whose memory grows: recursive least squares on a neighbourhood's readings."""

import numpy as np

from truefuse import maths
from truefuse.common.errors import unknown_name
from truefuse.maths import Factor, Value, is_finite, maximum, outer, total, where
from truefuse.maths.linear import solve
from truefuse.methods.base import Combine, Method, Traits, View
from truefuse.methods.checks import number
from truefuse.methods.combiners import COMBINERS

DELTA = 0.01  # the prior of a coefficient of size 1, under noise of 0.1
_RIDGE = 1e-9  # of a link's mean square regressor: keeps a fit solvable where δ is lost in rounding
_TINY = 1e-100


def diffusion_rls(forgetting: float = 1, combiner: str = "average", delta: float = DELTA) -> Method:
    """A least-squares update with every reading of the neighbourhood, then the mean of the φ's.

    Cattivelli, Lopes and Sayed, "Diffusion recursive least-squares for distributed estimation over
    adaptive networks", IEEE Trans. Signal Processing 56(5), 2008, with all readings weighed alike.
    The information starts as `delta` times the identity. That part is never forgotten, or the gain
    would grow without limit in a direction that the readings hardly show.
    """
    keep, prior = number("forgetting", forgetting, at_most=1), number("delta", delta, at_most=1e100)

    def adapt(node: View) -> Value:
        u, _, error, heard = node.readings
        dim = len(node.x)
        below, pivots = node.remember("below", (dim, dim)), node.remember("pivots", (dim,))
        factor = Factor(below.value, keep * where(pivots.value > 0, pivots.value, prior))
        factor = factor.ridged((1 - keep) * prior) if keep < 1 else factor
        factor, step = factor.absorb(u, error, heard)
        below.set(factor.below)
        pivots.set(factor.pivots)
        return node.x + step

    return Method(adapt, _combiner(combiner), traits=Traits(stable=True))


def gated_rls(
    forgetting: float = 1, gate: float = 2, combiner: str = "median", delta: float = DELTA
) -> Method:
    """A least-squares fit for each link; those near the median of the fits are pooled.

    A link is kept if its fit lies within `gate` times the median link's distance from that centre,
    in its own standard errors. The median of local fits is the one-round estimator of Yin, Chen,
    Ramchandran and Bartlett, "Byzantine-robust distributed learning: towards optimal statistical
    rates", ICML 2018. No paper has the gate and the pooling, which make it more precise. Each fit
    has `delta` times the identity added to its information.
    """
    keep, width = number("forgetting", forgetting, at_most=1), number("gate", gate, at_most=1e100)
    prior = number("delta", delta, at_most=1e100)

    def adapt(node: View) -> Value:
        u, y, _, heard = node.readings
        dim, identity = len(node.x), np.eye(len(node.x))
        samples = {"uu": outer(u, u), "uy": y * u, "yy": y * y, "count": 1.0 * heard}
        uu, uy, yy, count = (
            memory.set(keep * memory.value + sample, when=heard)
            for name, sample in samples.items()
            for memory in [node.remember(name, sample.shape, per_link=True)]
        )
        fit = solve(uu + (_RIDGE * (uu * identity).sum() / dim + prior) * identity, uy)
        noise = maximum(yy - fit @ uy, 0) / maximum(count - dim, 1)
        voting = (count > 0) & is_finite(fit) & is_finite(noise)
        # Nobody gains weight by seeming less noisy than the median link.
        precision = 1 / (maximum(noise, maths.median(noise, voting)) + _TINY)
        centre = where(total(voting), maths.median(fit, voting), node.x)
        distance = (fit - centre) @ (uu @ (fit - centre)) * precision
        kept = voting & (distance <= width**2 * maximum(maths.median(distance, voting), 1))
        information = total(precision * uu, kept)
        least = prior * maths.highest(precision * kept) + _TINY
        ridge = (_RIDGE * (information * identity).sum() / dim + least) * identity
        return centre + solve(information + ridge, total(precision * (uy - uu @ centre), kept))

    return Method(adapt, _combiner(combiner), traits=Traits(stable=True, one_truth=True))


def _combiner(name: str) -> Combine:
    if not isinstance(name, str) or name not in COMBINERS:
        raise unknown_name("combiner", name, COMBINERS)
    return COMBINERS[name]()
