"""The exact first and second moments of LMS and diffusion LMS, from one round to the next."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import linalg

from truefuse.common.arrays import Floats


@dataclass(frozen=True)
class Moments:
    """The recursions of E[x_v − x°] and of T[v, l] = E[(x_v − x°)ᵀ(x_l − x°)].

    Without cooperation (`mix` is None) only the diagonal of T is kept.
    """

    mix: Floats | None  # Aᵀ
    variance: Floats  # of each node's regressor
    noise: Floats
    dim: int
    step: Floats | float
    shift: Floats  # what a tampered reading adds to x°
    chance: Floats  # that a node's reading is tampered with
    link_noise: float = 0  # the variance added to each entry of a φ that crosses a link

    @property
    def shape(self) -> tuple[int, ...]:
        return self.variance.shape if self.mix is None else self.mix.shape

    def own(self, moments: Floats) -> Floats:
        return moments if self.mix is None else moments.diagonal()

    def next_mean(self, mean: Floats) -> Floats:
        rate = (self.step * self.variance)[:, None]
        adapted: Floats = mean + rate * (self.chance[:, None] * self.shift - mean)
        return adapted if self.mix is None else self.mix @ adapted

    def carry(self, moments: Floats) -> Floats:
        """The part of the next T that is linear in T."""
        rate = self.step * self.variance
        scatter = (self.dim + 1) * rate**2 * self.own(moments)
        return self._combine(self._pairs(1 - rate, 1 - rate) * moments, scatter)

    def source(self, mean: Floats) -> Floats:
        """The part of the next T that the noise and the attack add."""
        rate, size = self.step * self.variance, self.shift @ self.shift
        along, pull = mean @ self.shift, rate * self.chance
        drawn = self._pairs((1 - rate) * along, pull)
        switching = rate * pull * (1 - self.chance) * size
        scatter = (self.dim + 1) * rate * pull * (size - 2 * along)
        noise = self.dim * self.step * rate * self.noise
        joint = drawn + drawn.T + size * self._pairs(pull, pull)
        added = self._combine(joint, switching + scatter + noise)
        if self.mix is None:
            return added
        # Each link's noise is its own, so it adds to no product of two nodes' errors.
        from_others = (self.mix**2).sum(axis=1) - self.mix.diagonal() ** 2
        return np.asarray(added + np.diag(self.dim * self.link_noise * from_others))

    def operator(self) -> "linalg.LinearOperator[np.float64]":
        def carry(flat: Floats) -> Floats:
            return self.carry(flat.reshape(self.shape)).ravel()

        size = len(self.variance) ** 2
        return linalg.LinearOperator((size, size), matvec=carry, dtype=np.float64)

    def growth(self) -> float:
        """The spectral radius of `carry`: the factor by which T grows a round, in the long run."""
        start = (1 + np.eye(len(self.variance))).ravel()
        found = linalg.eigs(self.operator(), k=1, v0=start, tol=1e-8, return_eigenvectors=False)
        return float(np.abs(found).max())

    def _pairs(self, left: Floats, right: Floats) -> Floats:
        return left * right if self.mix is None else np.outer(left, right)

    def _combine(self, joint: Floats, own: Floats) -> Floats:
        return joint + own if self.mix is None else self.mix @ (joint + np.diag(own)) @ self.mix.T
