"""The node's own fit: exponentially weighted least squares on its neighbourhood's readings."""

from truefuse.maths import Factor, Value, maximum
from truefuse.methods.base import View
from truefuse.methods.trust.screening import NEGLIGIBLE, Links

_RESOLUTION = 1e-12  # of a regressor, relative to its size


class LocalFit:
    def __init__(self, node: View) -> None:
        dim = node.x.size
        self._start = node.x
        self._below = node.remember("below", (dim, dim))
        self._pivots = node.remember("pivots", (dim,))
        self._rounds = node.remember("rounds")
        self.coefficients = node.remember("fit", (dim,))
        self.age = node.remember("age")  # the rounds that the fit may look back on
        self.noise = node.remember("typical noise")
        self.variance = node.remember("variance")  # its expected square error, in the R norm
        self.silent_start = node.remember("silent start")  # rounds so far, if none had a reading

    @property
    def factor(self) -> Factor:
        """Of R, the running sum of w u uᵀ."""
        return Factor(self._below.value, self._pivots.value)

    def begin_round(self, any_heard: Value) -> None:
        self.coefficients.set(self._start, when=self._rounds.value == 0)
        always_silent = ~any_heard & (self.silent_start.value == self._rounds.value)
        self.silent_start.set(always_silent * self._rounds.set(self._rounds.value + 1))

    def restart(self, when: Value, afresh: Value) -> None:
        """Drop the evidence; if `afresh`, the coefficients too."""
        self.coefficients.set(0, when=afresh)
        for memory in (self._below, self._pivots, self.age):
            memory.set(0, when=when | afresh)

    def forget(self, rate: Value, sizes: Value) -> None:
        self._pivots.set(maximum(self._pivots.value * (1 - rate), least_pivots(sizes * sizes)))

    def error(self, links: Links) -> Value:
        return links.y - links.u @ self.coefficients.value

    def rounding(self, links: Links) -> Value:
        """The size of an error that is only rounding."""
        return 1e-14 * (abs(links.y) + abs(links.u) @ abs(self.coefficients.value))

    def learn(self, links: Links, error: Value, weight: Value, rate: Value, noise: Value) -> None:
        factor, step = self.factor.absorb(links.u, error, rate * weight)
        self._below.set(factor.below)
        self._pivots.set(factor.pivots)
        self.coefficients.set(self.coefficients.value + step)
        self.noise.set(noise, when=links.any_heard)
        self.variance.set(0.5 * rate * noise * step.size, when=links.any_heard)


def least_pivots(squares: Value) -> Value:
    """A direction with no more evidence than this is undecided, and its coefficient stays."""
    return _RESOLUTION**2 * squares + NEGLIGIBLE
