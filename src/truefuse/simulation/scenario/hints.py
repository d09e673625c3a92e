"""Where a scenario's key belongs, for one that stands in the wrong place."""

from collections.abc import Iterable
from typing import Any

import msgspec

from truefuse.common.errors import TruefuseError, unknown_name
from truefuse.methods import METHODS, method_options
from truefuse.simulation.attacks import ATTACKS, attack_options
from truefuse.simulation.scenario.schema import TABLES, WORLD_TABLES, Scenario

_SECTIONS: dict[str, type[msgspec.Struct]] = {"": Scenario, **TABLES}
# Each table means its own quantity by these, so the same key in another is not what was wanted.
_OF_ANY_SIGNAL = {"noise", "bits", "correlation", "persistence", "mean", "file", "drift", "jump"}
_OF_ANY_SIGNAL |= {"variance", "variances", "alpha", "freedom", "impulses", "impulse_size"}


def unknown_key(
    what: str, key: str, value: Any, section: str, valid: Iterable[str]
) -> TruefuseError:
    """The error for a key that `section` lacks: its proper places, or else the nearest name."""
    if section in WORLD_TABLES and key in _OF_ANY_SIGNAL:
        return TruefuseError(
            f"unknown {what} key {key!r}; the standard world has no {key} in its {section}, "
            "but a world of your own can: see docs/own-world.md"
        )
    if places := proper_places(key, section, value) or proper_places(key, section):
        return TruefuseError(f"unknown {what} key {key!r}; it goes {places}")
    return unknown_name(f"{what} key", key, valid)


def proper_places(key: str, but: str, value: Any = None) -> str:
    """The other places that take the key, with this value if one is given.

    Such as "under [noise] or under [[attack]]". The top level is the section "".
    """
    options = {
        "method": [option for name in METHODS for option in method_options(name)],
        "attack": [option for kind in ATTACKS for option in attack_options(kind)],
    }
    found = []
    for name, table in _SECTIONS.items():
        own = key in table.__struct_fields__ and key != "options"
        if value is None:
            belongs = own or key in options.get(name, [])
        elif (name, key) == ("attack", "kind"):
            belongs = isinstance(value, str) and value in ATTACKS
        else:
            belongs = own and _takes(table, key, value)
        if belongs and name != but:
            brackets = f"[[{name}]]" if name in options else f"[{name}]"
            found.append(f"under {brackets}" if name else "above the first table")
    return " or ".join(found)


def _takes(table: type[msgspec.Struct], key: str, value: Any) -> bool:
    try:
        msgspec.convert({key: value}, table)
    except msgspec.ValidationError:
        return False
    return True
