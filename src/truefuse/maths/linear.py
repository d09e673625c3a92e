"""Linear systems, and least squares in square-root form."""

from typing import NamedTuple

import numpy as np

from truefuse.common.errors import TruefuseError
from truefuse.maths.axes import contract
from truefuse.maths.ops import Op
from truefuse.maths.value import Operand, Value, as_value, broadcast, join


def outer(a: Operand, b: Operand) -> Value:
    """abᵀ."""
    return as_value(a).reshape(-1, 1) * as_value(b).ravel()


def square_norm(vector: Value) -> Value:
    """The sum of the squares; of a matrix, that of each row."""
    return contract(vector, vector)


def solve(a: Operand, b: Operand) -> Value:
    """A⁻¹b, by elimination with partial pivoting. A singular A gives infinities or NaN."""
    a, b = _square(a), as_value(b)
    if b.ndim == 1:
        return solve(a, b[:, None])[..., 0]
    if b.shape[-2:-1] != a.shape[-1:]:
        raise TruefuseError(f"cannot solve shapes {a.shape} and {b.shape}")
    both = _eliminate(a, b)
    return both[..., :-1].reshape(*both.shape[:-1], *b.shape[-2:])


def inverse(a: Operand) -> Value:
    return solve(a, np.eye(_square(a).shape[-1]))


def determinant(a: Operand) -> Value:
    a = _square(a)
    return _eliminate(a, a[..., :0])[..., -1]


def cholesky(a: Operand) -> Value:
    """The lower triangle L with LLᵀ = A. It holds NaN unless A is positive definite."""
    a = _square(a)
    return Value(Op.CHOLESKY, (a,), a.shape, a.per_link)


def _square(a: Operand) -> Value:
    a = as_value(a)
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise TruefuseError(f"a square matrix is needed, not shape {a.shape}")
    return a


def _eliminate(a: Value, b: Value) -> Value:
    batch = broadcast("solve", a.shape[:-2], b.shape[:-2])
    shape = (*batch, b.shape[-2] * b.shape[-1] + 1)
    return Value(Op.SOLVE, (a, b), shape, a.per_link or b.per_link)


class Factor(NamedTuple):
    """A covariance R = L D Lᵀ, with L = I + `below` and D = diag(`pivots`).

    R itself is never formed: a regressor such as a Unix time would lose all its digits there.
    A factor starts from zeros, and needs no prior. This adapt step is recursive least squares on
    a neighbourhood's readings:

        u, _, error, heard = node.readings
        dim = len(node.x)
        below, pivots = node.remember("below", (dim, dim)), node.remember("pivots", (dim,))
        factor, step = Factor(below.value, 0.99 * pivots.value).absorb(u, error, heard)
        below.set(factor.below)
        pivots.set(factor.pivots)
        return node.x + step
    """

    below: Value
    pivots: Value

    def decorrelate(self, u: Value) -> Value:
        """L⁻¹u: what is left of each regressor once the earlier ones are accounted for."""
        return self._by_triangle(Op.SUBSTITUTE, u, transposed=False)

    def project(self, x: Value) -> Value:
        """Lᵀx: coefficients as they act on the decorrelated regressors."""
        return self._by_triangle(Op.TRIANGULAR, x, transposed=True)

    def restore(self, projected: Value) -> Value:
        """L⁻ᵀ, which undoes `project`; of a matrix, for each row."""
        return self._by_triangle(Op.SUBSTITUTE, projected, transposed=True)

    def diagonal(self) -> Value:
        squared = Factor(self.below * self.below, self.pivots)
        return squared._by_triangle(Op.TRIANGULAR, self.pivots, transposed=False)

    def square_length(self, x: Value) -> Value:
        """xᵀRx: the mean square of the predictions that coefficients `x` make."""
        projected = self.project(x)
        return (projected * projected) @ self.pivots

    def absorb(self, u: Value, error: Value, weight: Value) -> tuple["Factor", Value]:
        """The factor of R′ = R + Σ w u uᵀ over the links, and the step R′⁻¹ Σ w u e."""
        self._check(u)
        dim, error, weight = u.size, as_value(error), as_value(weight)
        if error.shape or weight.shape or self.below.per_link or self.pivots.per_link:
            raise TruefuseError("absorb takes one factor, and one error and weight for each link")
        both = Value(Op.ABSORB, (self.below, self.pivots, u, error, weight), (dim + 2, dim))
        below, projection, pivots = both[:dim], both[dim], both[dim + 1]
        return Factor(below, pivots), Factor(below, pivots).restore(projection)

    def updated(
        self, projected: Value, u: Value, y: Value, weight: Value
    ) -> tuple["Factor", Value]:
        """The factor of R + w u uᵀ, and a `projected` least-squares fit with one more reading.

        Unlike `absorb`, this takes no sum over the links, so each link can have a fit of its own.
        """
        self._check(u)
        dim = u.size
        before = join((self.below, projected, self.pivots), (dim + 2, dim))
        row = join((u, as_value(y), as_value(weight)), (dim + 2,))
        after = Value(Op.ROTATE, (before, row), before.shape, before.per_link or row.per_link)
        return Factor(after[:dim], after[dim + 1]), after[dim]

    def ridged(self, ridge: Operand) -> "Factor":
        """The factor of R + `ridge` × I."""
        dim = self.pivots.size
        before = join((self.below, 0 * self.pivots, self.pivots), (dim + 2, dim))
        ridge = as_value(ridge)
        after = Value(Op.RIDGE, (before, ridge), before.shape, before.per_link or ridge.per_link)
        return Factor(after[:dim], after[dim + 1])

    def inverse_diagonal(self, precisions: Value) -> Value:
        """The diagonal of R⁻¹, where `precisions` stand for the inverses of the pivots."""
        return precisions @ self.restore(as_value(np.eye(self.pivots.size))) ** 2

    def merged(self, weight: Operand) -> "Factor":
        """The factor of Σ w R over the links, each of which has its own R."""
        dim = self.pivots.size
        both = Value(Op.MERGE, (self.below, self.pivots * weight), (dim + 2, dim))
        return Factor(both[:dim], both[dim + 1])

    def _by_triangle(self, op: Op, rows: Operand, transposed: bool) -> Value:
        rows = as_value(rows)
        self._check(rows[(0,) * (rows.ndim - 1)])
        per_link = rows.per_link or self.below.per_link
        return Value(op, (self.below, rows), rows.shape, per_link, transposed)

    def _check(self, u: Value) -> None:
        if u.ndim != 1 or (self.below.shape, self.pivots.shape) != (u.shape * 2, u.shape):
            raise TruefuseError(
                f"a factor of shapes {self.below.shape} and {self.pivots.shape} "
                f"does not fit regressors of shape {u.shape}"
            )
