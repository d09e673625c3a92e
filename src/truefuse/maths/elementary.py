"""Functions of single numbers.

The transcendental ones are series in plain arithmetic: a call to the C library would leave the
vector unit, and would give other digits on another machine.
"""

import math
from collections.abc import Sequence

from truefuse.maths.value import Operand, Value, as_value, elementwise


def where(condition: Operand, if_true: Operand, if_false: Operand) -> Value:
    """A choice. The side that is not chosen may be NaN or infinite without harm."""
    return elementwise("where", condition, if_true, if_false)


def minimum(a: Operand, b: Operand) -> Value:
    """The smaller; `b` if either is NaN."""
    return elementwise("minimum", a, b)


def maximum(a: Operand, b: Operand) -> Value:
    """The larger; `b` if either is NaN."""
    return elementwise("maximum", a, b)


def clip(x: Operand, low: Operand, high: Operand) -> Value:
    return minimum(maximum(x, low), high)


def sign(x: Value) -> Value:
    return (x > 0) - (x < 0)


def sqrt(x: Operand) -> Value:
    return elementwise("sqrt", x)


def floor(x: Operand) -> Value:
    return elementwise("floor", x)


def is_finite(x: Value) -> Value:
    """Whether a number, or every entry of a vector, is finite."""
    return (x - x).sum() == 0  # not x * 0: the multipliers are the busier units


def exp(x: Value) -> Value:
    """e to the x, for x from −708 to 709; zero below that and infinity above."""
    doublings = floor(clip(x, -708, 709) * (1 / math.log(2)) + 0.5)
    rest = x - doublings * math.log(2)
    series = _polynomial(rest, [1 / math.factorial(n) for n in range(13)])
    result = series * elementwise("two_to", doublings)
    return where(x < -708, 0, where(x > 709, math.inf, result))


def log(x: Value) -> Value:
    """The natural logarithm of a positive, finite number."""
    doublings = elementwise("exponent", x * math.sqrt(0.5)) + 1
    rest = x * elementwise("two_to", -doublings)
    ratio = (rest - 1) / (rest + 1)
    artanh = ratio * _polynomial(ratio * ratio, [2 / n for n in range(1, 21, 2)])
    return artanh + doublings * math.log(2)


def cos_sin(turns: Value) -> tuple[Value, Value]:
    """The cosine and sine of an angle given in whole turns."""
    half_turns = floor(2 * turns + 0.5)
    angle = (2 * turns - half_turns) * math.pi
    flip = 1 - 2 * (half_turns - 2 * floor(half_turns * 0.5))
    square = angle * angle
    cosine = _polynomial(square, [(-1) ** n / math.factorial(2 * n) for n in range(10)])
    sine = _polynomial(square, [(-1) ** n / math.factorial(2 * n + 1) for n in range(10)])
    return flip * cosine, flip * angle * sine


def power(x: Value, exponent: float) -> Value:
    if exponent < 0:
        return 1 / power(x, -exponent)
    if exponent != int(exponent):
        return where((x > 0) & (x < 1e307), exp(exponent * log(x)), where(x > 0, math.inf, x))
    if exponent < 2:
        return x if exponent else as_value(1)
    root = power(x, exponent // 2)
    return root * root * x if exponent % 2 else root * root


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    # Estrin's scheme: its products do not wait for each other, as Horner's do.
    terms = [as_value(coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        pairs = [terms[n : n + 2] for n in range(0, len(terms), 2)]
        terms = [pair[0] + pair[1] * x if pair[1:] else pair[0] for pair in pairs]
        x = x * x
    return terms[0]
