"""Vectors, and least squares in square-root form."""

from typing import NamedTuple

from truefuse.common.errors import TruefuseError
from truefuse.maths.value import Operand, Value, as_value


def stack(*rows: Operand) -> Value:
    """Numbers as a vector, or vectors as the rows of a matrix."""
    args = tuple(map(as_value, rows))
    if len({arg.shape for arg in args}) != 1:
        raise TruefuseError(f"cannot stack shapes {[arg.shape for arg in args]}")
    return Value("stack", args, (len(args), *args[0].shape), any(arg.per_link for arg in args))


def outer(a: Value, b: Value) -> Value:
    return a.strided((a.size, b.size), (1, 0)) * b


def square_norm(vector: Value) -> Value:
    return vector @ vector


class Factor(NamedTuple):
    """A covariance R = L D Lᵀ, with L = I + `below` and D = diag(`pivots`).

    R itself is never formed: a regressor such as a Unix time would lose all its digits there.
    """

    below: Value
    pivots: Value

    def decorrelate(self, u: Value) -> Value:
        """L⁻¹u: what is left of each regressor once the earlier ones are accounted for."""
        return Value("solve", (self.below, u), u.shape, u.per_link, "lower")

    def diagonal(self) -> Value:
        return self.pivots + (self.below * self.below) @ self.pivots

    def square_length(self, x: Value) -> Value:
        """xᵀRx: the mean square of the predictions that coefficients `x` make."""
        projected = x + self.below.strided(self.below.shape, (1, x.size)) @ x
        return (projected * projected) @ self.pivots

    def absorb(self, u: Value, error: Value, weight: Value) -> tuple["Factor", Value]:
        """The factor of R′ = R + Σ w u uᵀ over the links, and the step R′⁻¹ Σ w u e."""
        dim = u.size
        both = Value("absorb", (self.below, self.pivots, u, error, weight), (dim + 2, dim))
        below, projection, pivots = both[:dim], both[dim], both[dim + 1]
        return Factor(below, pivots), Value("solve", (below, projection), (dim,), detail="upper")
