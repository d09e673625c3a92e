"""What a step cannot do with a value, and what to write in its place."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from truefuse.common.errors import TruefuseError

BRANCH = (
    "a method cannot branch on its data; use where(condition, a, b) for `if`, "
    "& | ~ for `and`, `or` and `not`, and np.minimum and np.maximum for `min` and `max`"
)
AS_A_NUMBER = (
    "a value has no number until the method runs; use NumPy's functions in place of float(), "
    "round() and the math module, and truefuse.maths.watch(name, value) to see it"
)
AS_AN_ARRAY = (
    "a value cannot become a NumPy array; use it as it is, and np.stack([a, b]) in place of "
    "np.array([a, b])"
)
INTO_AN_ARRAY = "a value cannot be written into an array; write a = a + b for a += b, without out="
ASSIGNMENT = "a value's entries cannot be assigned; build a new one with np.where or np.stack"
INDEX_FROM_DATA = (
    "an index or mask cannot depend on the data; use np.where(mask, v, 0), "
    "or np.where(np.arange(len(v)) == i, v, 0).sum() for v[i]"
)
NO_ENTRIES = (
    "a single number has no entries to count or loop over; for a node's links, "
    "use node.size and truefuse.maths.total"
)
OVERWRITTEN = (
    "an array that was changed in place ({}) is used under another name; "
    "write a = a + b for a += b, and memory.set(new) to change a memory"
)
ADDED_CONDITIONS = "NumPy adds two conditions as `or`; write a | b, or 1.0 * a + b to count them"
BITS = "& | ^ ~ work on the bits of whole numbers; make a condition first, such as n != 0"
HALF_PRECISION = "np.{} of a condition is a 16-bit float in NumPy; use condition.astype(float)"

_ORDER = "for a vector's entries, use np.{}(v); across links, truefuse.maths.{}"
_RANKS = (
    "for a vector's entries, use np.sort(v), np.argmax(v), or their ranks, "
    "(v[:, None] > v).sum(axis=1); across links, truefuse.maths.ascending"
)
_SOLVE = "use np.linalg.solve, np.linalg.cholesky or truefuse.maths.Factor"
_MASK = "its size would depend on the data; use np.where(condition, a, b)"
_INSTEAD = {
    **dict.fromkeys(["argsort", "argpartition"], _RANKS),
    "partition": _ORDER.format("sort", "ascending"),
    **dict.fromkeys(["quantile", "percentile"], _ORDER.format("sort", "ascending")),
    "nanmedian": _ORDER.format("median", "median"),
    **dict.fromkeys(["pinv", "lstsq", "qr", "svd", "eig", "eigh", "eigvals", "eigvalsh"], _SOLVE),
    **dict.fromkeys(["nonzero", "flatnonzero", "argwhere", "unique", "compress"], _MASK),
    **dict.fromkeys(["item", "tolist"], "use the value as it is"),
    **dict.fromkeys(["fill", "put", "copyto", "fill_diagonal", "at"], "use np.where"),
    **dict.fromkeys(["nanmean", "nanmax", "nanmin", "nansum"], "use np.where(np.isnan(v), ...)"),
    "reduce": "use np.sum, np.prod, np.min, np.max, np.any or np.all",
    "accumulate": "use np.cumsum",
    "outer": "use a[:, None] and b",
    "sort": "use np.sort(v)",
}


def name_of(function: Any) -> str:
    module = getattr(function, "__module__", None) or "numpy"
    if isinstance(function, np.ufunc) and not hasattr(np, function.__name__):
        return function.__name__
    return f"{module.replace('numpy', 'np')}.{function.__name__}"


def unsupported(name: str) -> TruefuseError:
    general = "write it with arithmetic, @ and np.where; docs/arithmetic.md lists all that works"
    instead = _INSTEAD.get(name.rpartition(".")[2], general)
    return TruefuseError(f"{name} cannot be used in a method: {instead}")


def check_arguments(
    function: Any, ours: Callable[..., Any], args: Sequence[Any], keywords: Mapping[str, Any]
) -> None:
    """An argument that our form of a function lacks is refused, never ignored."""
    try:
        _signature(ours).bind(*args, **keywords)
    except TypeError as error:
        raise TruefuseError(
            f"in a method, {name_of(function)} takes only "
            f"({', '.join(_signature(ours).parameters)}): {error}"
        ) from None


@contextmanager
def as_numpy_would() -> Iterator[None]:
    """NumPy's own complaint about a shape, an axis or an index, as our error."""
    try:
        yield
    except (IndexError, TypeError, ValueError) as error:
        raise TruefuseError(str(error)) from None


_signature = cache(inspect.signature)
