"""The array types in use, and users' numbers as arrays."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from truefuse.common.errors import TruefuseError

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def as_floats(name: str, given: ArrayLike, shape: tuple[int, ...] | None = None) -> Floats:
    """An array of real numbers, in which None and masked entries are NaN."""
    try:
        if np.iscomplexobj(given):
            raise TypeError("they are complex")
        array = np.asarray(given, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise TruefuseError(f"{name} must hold real numbers: {error}") from None
    if shape is not None and array.shape != shape:
        raise TruefuseError(f"{name} has shape {array.shape}, not {shape}")
    return np.where(given.mask, np.nan, array) if isinstance(given, np.ma.MaskedArray) else array
