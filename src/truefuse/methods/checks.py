"""Checks of a method's options."""

import math
from numbers import Real

from truefuse.common.errors import TruefuseError


def number(name: str, value: object, at_most: float = math.inf, zero: bool = False) -> float:
    """A finite number above zero, or from zero if `zero`."""
    if isinstance(value, Real) and not isinstance(value, bool):
        given = float(value)
        if math.isfinite(given) and given <= at_most and (given > 0 or (zero and given == 0)):
            return given
    limit = f" and at most {at_most:g}" if at_most < math.inf else ""
    raise TruefuseError(
        f"{name} must be a number {'from' if zero else 'above'} 0{limit}, not {value!r}"
    )
