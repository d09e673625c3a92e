"""The arena's rows: each method, with the options that are tried for it."""

import contextlib
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import PurePath
from typing import Any, Literal, TypeAlias

from truefuse.common.errors import TruefuseError
from truefuse.common.plugins import names_a_file
from truefuse.methods import MethodSpec
from truefuse.simulation.scenario.schema import ORACLE

Options: TypeAlias = dict[str, Any]
Role: TypeAlias = Literal["oracle", "ours", "rival", "user"]

MOST_SETTINGS = 200
# Values of the option `liars`: each node's true count, without and with itself.
TRUE_COUNT, TRUE_COUNT_WITH_SELF = "true", "true+self"


@dataclass(frozen=True, eq=False)
class MethodRow:
    label: str
    method: MethodSpec
    settings: Sequence[Options]
    role: Role = "rival"


def grid(**choices: Any) -> list[Options]:
    """Every combination of the options. A list holds an option's choices."""
    lists = {key: given if isinstance(given, list) else [given] for key, given in choices.items()}
    if not 0 < (count := prod(map(len, lists.values()))) <= MOST_SETTINGS:
        raise TruefuseError(
            f"a method's lists of options give {count:,} combinations; "
            f"the arena takes 1 to {MOST_SETTINGS}"
        )
    return [dict(zip(lists, values, strict=True)) for values in product(*lists.values())]


def _gain(name: str, **choices: Any) -> MethodRow:
    return MethodRow(name, "diffusion", grid(gain=name, readings=["shared", "own"], **choices))


def _combiner(name: str, **choices: Any) -> MethodRow:
    """As published it follows plain LMS; here it may also follow a robust gain on all readings."""
    adapts = [
        *grid(readings="shared", gain="gc", a=[0.6, 1.2]),
        *grid(readings="shared", gain="geman-mcclure", a=0.4),
        *grid(readings="shared", gain="cauchy", a=0.2),
        *grid(readings="shared", gain="huber", a=0.05),
        *grid(readings=["shared", "own"], gain="linear"),
    ]
    combines = grid(combiner=name, **choices)
    return MethodRow(name, "diffusion", [one | other for one in combines for other in adapts])


_WEIGHTS = ["uniform", "metropolis"]
_COUNTS = [TRUE_COUNT_WITH_SELF, TRUE_COUNT]
_RLS = grid(forgetting=[1, 0.99, 0.95], combiner=["median", "average"])

# The step is 0.05, as is 1/memory. A gain that is steeper than e at zero may take a smaller one.
ROWS = [
    MethodRow(ORACLE, ORACLE, [{}], "oracle"),
    MethodRow("trust", "trust", [{}], "ours"),
    MethodRow("trust memory=20", "trust", [{"memory": 20}], "ours"),
    MethodRow("diffusion-rls", "diffusion-rls", _RLS),
    MethodRow("gated-rls", "gated-rls", _RLS),
    MethodRow("nc-lms", "nc-lms", [{}]),
    MethodRow("dlms", "dlms", grid(weights=_WEIGHTS)),
    MethodRow("sa-dlms", "sa-dlms", grid(step=[0.01, 0.05], weights=_WEIGHTS)),
    MethodRow("au-dlms", "au-dlms", grid(a=[0.6, 0.4, 0.9, 2.0, 0.09])),
    _gain("least-power", power=[1.1, 1.5], step=[0.01, 0.05]),
    _gain("huber", a=[0.05, 0.025, 0.2]),
    _gain("correntropy", a=[0.25, 0.15, 0.5]),
    _gain("cauchy", a=[0.1, 0.2, 0.5]),
    _gain("geman-mcclure", a=[0.4, 0.25, 0.8]),
    _gain("gc", a=[0.6, 0.4, 1.2]),
    _combiner("relative-variance"),
    _combiner("resilient", liars=TRUE_COUNT),
    _combiner("loss-weights"),
    _combiner("median"),
    _combiner("trimmed-mean", liars=_COUNTS),
    _combiner("clipping", radius=[0.003, 0.0005, 0.02]),
    _combiner("scissor", liars=TRUE_COUNT),
]


def users_row(given: MethodSpec | Mapping[str, Any]) -> MethodRow:
    """A row from `"NAME key=value ..."`, a dict as in a scenario, a function or a Method.

    A list for an option's value gives the choices from which the search takes the best.
    """
    if isinstance(given, str):
        name, *parts = re.split(r"\s+(\w+)\s*=\s*", given.strip())
        entry = {"name": name, **dict(zip(parts[::2], map(_value, parts[1::2]), strict=True))}
    else:
        entry = dict(given) if isinstance(given, Mapping) else {"name": given}
    if "name" not in entry:
        raise TruefuseError("a method in the arena needs a name")
    method, label = entry.pop("name"), entry.pop("label", None)
    if isinstance(method, str):
        method = method if names_a_file(method) else method.casefold()
        shown = PurePath(method).name
    else:
        shown = getattr(method, "name", None) or getattr(method, "__name__", "custom")
    fixed = [f"{key}={value}" for key, value in entry.items() if not isinstance(value, list)]
    return MethodRow(str(label or " ".join([shown, *fixed])), method, grid(**entry), "user")


def _value(text: str) -> Any:
    """As in TOML, where a bare word needs no quotes."""
    with contextlib.suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(f"value = {text}")["value"]
    if text.startswith("[") and text.endswith("]"):
        return [_value(part.strip()) for part in text[1:-1].split(",")]
    return text
