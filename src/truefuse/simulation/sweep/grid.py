"""A sweep's points: a scenario for each combination of the axes' values."""

import math
import os
from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Any

from truefuse.common.errors import TruefuseError, unknown_name
from truefuse.common.plugins import names_a_file
from truefuse.methods import METHODS, method_options
from truefuse.simulation.attacks import attack_options
from truefuse.simulation.scenario.loading import ScenarioSource, as_dict, load_scenario, read_toml
from truefuse.simulation.scenario.methods import oracle
from truefuse.simulation.scenario.schema import ORACLE, AttackEntry, MethodEntry, Scenario
from truefuse.simulation.scenario.snapshot import Snapshot
from truefuse.simulation.sweep.axes import Axis, as_text, read_axes

Entry = dict[str, Any]

_ENTRIES: dict[str, Any] = {"attack": AttackEntry, "method": MethodEntry}
_MAIN_KEY = {"attack": "kind", "method": "name"}


class SweepGrid:
    """Points are numbered from 0, and the last axis changes fastest."""

    def __init__(self, source: ScenarioSource, over: Mapping[str, Any] | None = None) -> None:
        self.folder, self.origin = Path().absolute(), ""
        if isinstance(source, str | os.PathLike):
            self.base = read_toml(Path(source))
            self.folder, self.origin = Path(source).parent.absolute(), f"{source}: "
        else:
            self.base = dict(
                source if isinstance(source, Mapping) else as_dict(load_scenario(source))
            )
        declared = self.base.pop("sweep", None)
        try:
            self.axes = read_axes(declared if over is None else over)
        except TruefuseError as error:
            raise TruefuseError(f"{self.origin}{error}") from None
        self.snapshot = Snapshot()
        self._options: dict[tuple[str, Any], list[str]] = {}
        # For each axis that has not yet changed any point: the keys that it might have meant.
        self._idle: dict[str, set[str]] = {axis.name: set() for axis in self.axes}

    def __len__(self) -> int:
        return math.prod(len(axis.values) for axis in self.axes)

    def position(self, point: int) -> list[int]:
        """Which value of each axis the point has."""
        indices = []
        for axis in reversed(self.axes):
            point, index = divmod(point, len(axis.values))
            indices.append(index)
        return indices[::-1]

    def order(self) -> list[int]:
        """Every point, a diagonal first: a value that cannot run is then met early."""
        longest = max(len(axis.values) for axis in self.axes)
        diagonal = []
        for step in (0, *range(longest - 1, 0, -1)):
            point = 0
            for axis in self.axes:
                point = point * len(axis.values) + min(step, len(axis.values) - 1)
            diagonal.append(point)
        return list(dict.fromkeys([*diagonal, *range(len(self))]))

    def scenario(self, point: int) -> Scenario:
        given = dict(self.base)
        changes = zip(self.axes, self.position(point), strict=True)
        try:
            for axis, index in sorted(changes, key=lambda change: _precedence(change[0])):
                self._set(given, axis.name, axis.values[index])
            return load_scenario(given, self.folder)
        except TruefuseError as error:
            raise self.error_at(point, error) from None

    def detached(self, point: int) -> Scenario:
        """The point's scenario, free of files."""
        return self.snapshot.detach(self.scenario(point))

    def error_at(self, point: int, error: object) -> TruefuseError:
        values = zip(self.axes, self.position(point), strict=True)
        where = ", ".join(f"{axis.name} = {as_text(axis.values[n]):.60}" for axis, n in values)
        return TruefuseError(f"{self.origin}at {where}: {error}")

    def require_effect(self) -> None:
        """Once every point has been built, refuse an option that no attack or method took."""
        for name, keys in self._idle.items():
            problem = unknown_name(f"{name.split('.')[0]} key", name.split(".")[-1], sorted(keys))
            raise TruefuseError(f"{self.origin}sweep {name}: {problem}")

    def _set(self, given: Entry, name: str, value: Any) -> None:
        """Copies what it changes: the base is shared by all the points."""
        section, *path = name.split(".")
        if not path:
            given[section] = value
        elif section in _ENTRIES:
            if not self._set_in_entries(given, name, value):
                return
        elif section == "world" and not isinstance(given.get(section, {}), Mapping):
            given[section] = {"name": given[section], ".".join(path): value}
        elif section not in Scenario.__struct_fields__:
            raise unknown_name("table", section, Scenario.__struct_fields__)
        elif isinstance(table := given.get(section, {}), Mapping):
            given[section] = {**table, ".".join(path): value}
        else:
            raise TruefuseError(f"{section} is not a table, so it has no {path[0]}")
        self._idle.pop(name, None)

    def _set_in_entries(self, given: Entry, name: str, value: Any) -> bool:
        """`method.KEY` sets every method that takes the key; `method.WHICH.KEY` picks some."""
        section, *which, key = name.split(".")
        entries = given[section] = _entries(given, section)
        picked = _pick(entries, section, ".".join(which)) if which else entries
        if which and section == "method" and key != "label":
            _require_labels(picked, entries)
        if key == _MAIN_KEY[section]:
            self._keys(section, value)  # refuses an unknown one
        taken = False
        for entry in picked:
            keys = self._keys(section, entry[_MAIN_KEY[section]])
            if key in keys:
                entry[key], taken = value, True
            elif name in self._idle:
                self._idle[name].update(keys)
        return taken

    def _keys(self, section: str, recipe: Any) -> list[str]:
        """What an attack or a method of this kind takes."""
        known = (section, recipe if isinstance(recipe, str) else id(recipe))
        if known not in self._options:
            if isinstance(recipe, str) and names_a_file(recipe):
                recipe = self.snapshot.recipe(str(self.folder / recipe))
            elif isinstance(recipe, str):
                recipe = recipe.casefold()
                if section == "method" and recipe not in (*METHODS, ORACLE):
                    raise unknown_name("method", recipe, [*METHODS, ORACLE])
            if section == "attack":
                options = attack_options(recipe)
            else:
                options = method_options(oracle if recipe == ORACLE else recipe)
            fields = [key for key in _ENTRIES[section].__struct_fields__ if key != "options"]
            self._options[known] = [*fields, *options]
        return self._options[known]


def _precedence(axis: Axis) -> tuple[bool, int]:
    """Whole tables first, then kinds and names, then the options that depend on them."""
    *tables, key = axis.name.split(".")
    return bool(tables) and key not in _MAIN_KEY.values(), len(tables)


def _entries(given: Entry, section: str) -> list[Entry]:
    """The attacks or the methods, each as a new dict. To sweep an attack is to ask for one."""
    main = _MAIN_KEY[section]
    standard = [{}] if section == "attack" else [entry.name for entry in Scenario().method]
    listed = given.get(section, standard)
    return [
        {main: getattr(_ENTRIES[section](), main), **entry}
        if isinstance(entry, Mapping)
        else {main: entry}
        for entry in (listed if isinstance(listed, list | tuple) else [listed])
    ]


def _pick(entries: list[Entry], section: str, which: str) -> list[Entry]:
    """By number from 1, by label, or by name."""
    known: dict[str, list[Entry]] = {}
    for number, entry in enumerate(entries, 1):
        name = as_text(entry[_MAIN_KEY[section]])
        names = [str(number), str(entry.get("label") or name), name]
        names += [PurePath(name).name, name.rpartition(":")[2]]
        for alias in dict.fromkeys(map(str.casefold, names)):
            known.setdefault(alias, []).append(entry)
    if which.casefold() not in known:
        raise unknown_name(section, which, known)
    return known[which.casefold()]


def _require_labels(picked: list[Entry], entries: list[Entry]) -> None:
    """Methods of one name are labelled by their options, so a sweep would change the label."""
    for entry in picked:
        left = [other for other in entries if not any(other is one for one in picked)]
        if "label" not in entry and any(
            other["name"] == entry["name"] and "label" not in other for other in left
        ):
            raise TruefuseError(
                f"two methods are called {as_text(entry['name'])}; give the swept one a label"
            )
