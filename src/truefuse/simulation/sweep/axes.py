"""The axes of a sweep: which scenario values vary, and over what."""

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from math import isfinite
from typing import Any

import numpy as np

from truefuse.common.errors import TruefuseError, unknown_name

MOST_POINTS = 100_000
_MOST_AXES = 32
_RANGE_KEYS = ("from", "to", "count", "step", "log")


@dataclass(frozen=True, eq=False)
class Axis:
    """`name` is a dotted path in the scenario, such as `attack.probability`."""

    name: str
    values: list[Any]

    @property
    def column(self) -> str:
        """Its name in the table, where `method` is taken."""
        return "methods" if self.name == "method" else self.name

    @cached_property
    def is_numeric(self) -> bool:
        return all(type(value) is float or _is_int64(value) for value in self.values)

    @cached_property
    def cells(self) -> list[Any]:
        """The values as a table holds them: all numbers, or all text, and no two alike."""
        if self.is_numeric:
            return self.values
        texts = list(map(as_text, self.values))
        if len(set(texts)) < len(texts):
            return [f"{number}: {text}" for number, text in enumerate(texts, 1)]
        return texts


def read_axes(declared: Any) -> list[Axis]:
    """The axes in a `[sweep]` table. A grid that is too large is refused before it is built."""
    if not isinstance(declared, Mapping) or not declared:
        raise TruefuseError("[sweep] needs a key and its values, as in attack.size = [1, 2, 3]")
    axes: dict[str, Axis] = {}
    points = 1
    for name, given in _leaves(declared):
        if name in axes:
            raise TruefuseError(f"sweep {name} is given twice")
        try:
            axes[name] = Axis(name, _values(given))
        except TruefuseError as error:
            raise TruefuseError(f"sweep {name}: {error}") from None
        points *= len(axes[name].values)
        if points > MOST_POINTS:
            sizes = " × ".join(f"{len(axis.values):,}" for axis in axes.values())
            raise TruefuseError(
                f"the sweep is too large: {sizes} points, and the most is {MOST_POINTS:,}"
            )
        if len(axes) > _MOST_AXES:
            raise TruefuseError(f"a sweep may have at most {_MOST_AXES} keys")
    return list(axes.values())


def as_text(value: Any) -> str:
    """A value in a few words, much as TOML writes it."""
    if isinstance(value, Mapping):
        return ", ".join(f"{key}={as_text(item)}" for key, item in value.items()) or "standard"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(as_text, value)) + "]"
    if isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, str | int | float | os.PathLike):
        return str(value)
    return str(getattr(value, "__name__", "") or getattr(value, "name", "") or type(value).__name__)


def _leaves(table: Mapping[Any, Any], path: tuple[str, ...] = ()) -> Iterator[tuple[str, Any]]:
    """TOML reads `attack.size` as nested tables, and `"attack.size"` as one key."""
    for key, given in table.items():
        here = (*path, str(key))
        nested = isinstance(given, Mapping) and given and not {"from", "to"} & given.keys()
        if nested and len(here) < 4:
            yield from _leaves(given, here)
        else:
            yield ".".join(here), given


def _values(given: Any) -> list[Any]:
    if isinstance(given, Mapping):
        values = _range(given)
    elif isinstance(given, list | tuple | range) or np.ndim(given):
        _require_few(len(given[: MOST_POINTS + 1]))
        values = [v.tolist() if isinstance(v, np.generic | np.ndarray) else v for v in given]
    else:
        raise TruefuseError(
            f"must be a list, or a range such as {{ from = 0, to = 1, count = 5 }}, "
            f"not {given!r:.60}"
        )
    if not values:
        raise TruefuseError("has no values")
    seen = set()
    for value in values:
        if type(value) in (int, float, str):
            if value in seen:
                raise TruefuseError(f"{value!r:.60} is listed twice")
            seen.add(value)
    return values


def _range(given: Mapping[str, Any]) -> list[Any]:
    """Both ends are included. Decimal arithmetic gives 0.3, not 0.30000000000000004."""
    for key, value in given.items():
        if key not in _RANGE_KEYS:
            raise unknown_name("range key", key, _RANGE_KEYS)
        if key == "log" and not isinstance(value, bool):
            raise TruefuseError(f"log must be true or false, not {value!r:.60}")
        if key != "log" and not (
            _is_int64(value) or (isinstance(value, float) and isfinite(value))
        ):
            raise TruefuseError(f"{key} must be a finite number, not {value!r:.60}")
    if not {"from", "to"} <= given.keys() or ("count" in given) == ("step" in given):
        raise TruefuseError("a range has from, to, and either count or step")
    first, last = (Decimal(str(given[end])) for end in ("from", "to"))
    if "step" in given:
        step = Decimal(str(given["step"]))
        if given.get("log"):
            raise TruefuseError("a range with log = true takes a count, not a step")
        if not step or (last - first) / step < 0:
            raise TruefuseError(f"steps of {step} never lead from {first} to {last}")
        count = int((last - first) / step) + 1
    else:
        count = given["count"]
        if not isinstance(count, int) or count < 2:
            raise TruefuseError(f"count must be a whole number, 2 or more, not {count}")
        step = (last - first) / (count - 1)
    _require_few(count)
    if not given.get("log"):
        values = [float(first + n * step) for n in range(count)]
    elif first <= 0 or last <= 0:
        raise TruefuseError("a range with log = true needs both ends above zero")
    else:
        factor = (last / first) ** (Decimal(1) / (count - 1))
        values = [float(f"{first * factor**n:.12g}") for n in range(count)]
    whole = isinstance(given["from"], int) and all(value.is_integer() for value in values)
    return list(map(int, values)) if whole else values


def _require_few(count: int) -> None:
    if count > MOST_POINTS:
        raise TruefuseError(f"is too large: a sweep may have at most {MOST_POINTS:,} points")


def _is_int64(value: Any) -> bool:
    return type(value) is int and abs(value) < 2**63
