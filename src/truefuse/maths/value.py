"""Quantities at one node, as expressions that the engine compiles."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod
from typing import Any, NoReturn, TypeAlias

import numpy as np

from truefuse.common.arrays import Floats
from truefuse.common.errors import TruefuseError

Shape: TypeAlias = tuple[int, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Value:
    """A number, vector or matrix: one for the node or, if `per_link`, one for each of its links.

    Arithmetic works as in NumPy, but only records what to compute. A condition is 1 or 0.
    """

    op: str
    args: tuple[Value, ...] = ()
    shape: Shape = ()
    per_link: bool = False
    detail: Any = None

    __array_ufunc__ = None  # so that `array * value` comes here

    @property
    def size(self) -> int:
        return prod(self.shape)

    def __repr__(self) -> str:
        return f"<Value {self.op} shape={self.shape}{' per link' if self.per_link else ''}>"

    def __bool__(self) -> NoReturn:
        raise TruefuseError("a method cannot branch on its data; use where(condition, a, b)")

    def __add__(self, other: Operand) -> Value:
        return elementwise("add", self, other)

    def __radd__(self, other: Operand) -> Value:
        return elementwise("add", other, self)

    def __sub__(self, other: Operand) -> Value:
        return elementwise("subtract", self, other)

    def __rsub__(self, other: Operand) -> Value:
        return elementwise("subtract", other, self)

    def __mul__(self, other: Operand) -> Value:
        return elementwise("multiply", self, other)

    def __rmul__(self, other: Operand) -> Value:
        return elementwise("multiply", other, self)

    def __truediv__(self, other: Operand) -> Value:
        return elementwise("divide", self, other)

    def __rtruediv__(self, other: Operand) -> Value:
        return elementwise("divide", other, self)

    def __neg__(self) -> Value:
        return elementwise("negate", self)

    def __abs__(self) -> Value:
        return elementwise("abs", self)

    def __pow__(self, exponent: float) -> Value:
        """A whole exponent is exact; any other needs a base that is not negative."""
        from truefuse.maths.elementary import power

        return power(self, exponent)

    def __lt__(self, other: Operand) -> Value:
        return elementwise("<", self, other)

    def __le__(self, other: Operand) -> Value:
        return elementwise("<=", self, other)

    def __gt__(self, other: Operand) -> Value:
        return elementwise("<", other, self)

    def __ge__(self, other: Operand) -> Value:
        return elementwise("<=", other, self)

    def __eq__(self, other: Operand) -> Value:  # type: ignore[override]
        return elementwise("==", self, other)

    def __ne__(self, other: Operand) -> Value:  # type: ignore[override]
        return ~(self == other)

    def __and__(self, other: Operand) -> Value:
        return elementwise("and", self, other)

    def __or__(self, other: Operand) -> Value:
        return elementwise("or", self, other)

    def __invert__(self) -> Value:
        return self == 0

    def __matmul__(self, other: Operand) -> Value:
        """Vector times vector, or matrix times vector."""
        return (self * other).sum()

    def __getitem__(self, index: int | slice) -> Value:
        """Entries of a vector, or rows of a matrix."""
        picked = range(self.shape[0])[index]
        inner = row_strides(self.shape)
        if isinstance(picked, int):
            return self.strided(self.shape[1:], inner[1:], picked * inner[0])
        strides = (picked.step * inner[0], *inner[1:])
        return self.strided((len(picked), *self.shape[1:]), strides, picked.start * inner[0])

    def sum(self) -> Value:
        """The sum over the last axis. For a sum over links, see `total`."""
        return Value("sum", (self,), self.shape[:-1], self.per_link) if self.shape else self

    def strided(self, shape: Shape, strides: Shape, offset: int = 0) -> Value:
        """The same entries in another arrangement, as in NumPy's `as_strided`."""
        return Value("strided", (self,), shape, self.per_link, (strides, offset))


Operand: TypeAlias = Value | float | Floats


def row_strides(shape: Shape) -> Shape:
    return tuple(prod(shape[axis + 1 :]) for axis in range(len(shape)))


def as_value(operand: Operand) -> Value:
    if isinstance(operand, Value):
        return operand
    numbers = np.asarray(operand, dtype=np.float64)
    if numbers.ndim == 0 and float(numbers) in (0, 1):
        return Value("literal", detail=float(numbers))
    # Other numbers are the kernel's data, not its code: changing an option compiles nothing.
    return Value("constant", shape=numbers.shape, detail=numbers)


def elementwise(op: str, *operands: Operand) -> Value:
    args = tuple(map(as_value, operands))
    shape = max((arg.shape for arg in args), key=len)
    if any(arg.shape != shape[len(shape) - len(arg.shape) :] for arg in args):
        raise TruefuseError(f"cannot {op} shapes {' and '.join(str(arg.shape) for arg in args)}")
    return Value(op, args, shape, any(arg.per_link for arg in args))
