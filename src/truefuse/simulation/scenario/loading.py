"""A scenario from a TOML file or a dict, checked, with errors that name the key."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import msgspec
import numpy as np
from msgspec import Struct, inspect, structs

from truefuse.common.errors import TruefuseError, unknown_name
from truefuse.common.formats import refuse_newer
from truefuse.common.plugins import names_a_file
from truefuse.methods import METHODS
from truefuse.simulation.scenario.hints import proper_places, unknown_key
from truefuse.simulation.scenario.schema import (
    FORMAT_VERSION,
    WORLD_TABLES,
    AttackEntry,
    MethodEntry,
    Scenario,
    WorldEntry,
)

ScenarioSource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | Scenario

MOST_BYTES = 20_000_000
_ENTRIES: dict[str, type[Struct]] = {"attack": AttackEntry, "method": MethodEntry}
_FILES = [("network", "links"), ("network", "sequence"), ("regressors", "file")]
_MEASURES = ("radio", "detection", "trace")
_AS_OPTION = 'an option of the world goes under [world], or in world={{"name": …, "{}": …}}'
_SCHEMA = inspect.type_info(Scenario)


def load_scenario(source: ScenarioSource, folder: Path | None = None) -> Scenario:
    """Files that the scenario names are relative to its own file, or else to `folder`."""
    if isinstance(source, Scenario | Mapping):
        return _convert(_plain(source), folder or Path())
    if not isinstance(source, str | os.PathLike):
        raise TruefuseError(f"a scenario is a path or a dict, not {type(source).__name__}")
    given = read_toml(Path(source))
    try:
        return _convert(given, Path(source).parent)
    except TruefuseError as error:
        raise TruefuseError(f"{source}: {error}") from None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise ValueError(f"a scenario may have at most {MOST_BYTES:,} bytes")
        return tomllib.loads(content.decode("utf-8-sig"))
    except OSError as error:
        raise TruefuseError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise TruefuseError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except RecursionError:
        raise TruefuseError(f"{path} is nested too deeply") from None
    except ValueError as error:
        raise TruefuseError(f"{path}: {error}") from None


def as_dict(scenario: Scenario) -> dict[str, Any]:
    """The scenario in the form of its file: `load_scenario` gives it back."""
    plain: dict[str, Any] = _plain(scenario)
    return plain


def _plain(value: Any, keep_arrays: bool = False) -> Any:
    """A world's options stay arrays, since it computes with them."""
    if isinstance(value, Struct):
        value = {key: item for key, item in structs.asdict(value).items() if item is not None}
        value |= value.pop("options", {})
    if isinstance(value, Mapping):
        return {key: _plain(item, keep_arrays or key == "world") for key, item in value.items()}
    if keep_arrays and not isinstance(value, np.generic | os.PathLike):
        return value
    if hasattr(value, "toarray"):  # a sparse matrix
        value = value.toarray()
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _convert(given: dict[str, Any], folder: Path) -> Scenario:
    refuse_newer(given.get("version"), FORMAT_VERSION, "the scenario")
    if "sweep" in given:
        raise TruefuseError("this scenario has a [sweep]; run it with truefuse.sweep")
    for key, kind in _ENTRIES.items():
        if key in given:
            entries = given[key] if isinstance(given[key], list) else [given[key]]
            given[key] = [_entry(entry, kind, folder) for entry in entries]
    if given.get("world") is not None:
        given["world"] = _entry(given["world"], WorldEntry, folder)
        _refuse_loose_options(given)
    if hasattr(given.get("network"), "is_directed"):
        given["network"] = {"links": given["network"]}
    for table, key in _FILES:
        if isinstance(given.get(table), dict) and key in given[table]:
            given[table][key] = _anchored(given[table][key], folder, key == "sequence")
    for measure in _MEASURES:
        if isinstance(given.get(measure), bool):
            given[measure] = {} if given[measure] else None
    given = _tidy(given, _SCHEMA, "")
    try:
        scenario = msgspec.convert(given, Scenario)
    except msgspec.ValidationError as error:
        raise TruefuseError(_explain(str(error), given)) from None
    _check_rounds(scenario)
    _check_world(scenario)
    return scenario


def _anchored(given: Any, folder: Path, several: bool = False) -> Any:
    if several and isinstance(given, list):
        return [_anchored(one, folder) for one in given]
    return str((folder / given).absolute()) if isinstance(given, str) else given


def _entry(given: Any, kind: type[Struct], folder: Path) -> dict[str, Any]:
    """An attack, method or world with its options set apart. A bare name stands for an entry."""
    main, *others = (key for key in kind.__struct_fields__ if key != "options")
    options = dict(given) if isinstance(given, dict) else {main: given}
    entry = {key: options.pop(key) for key in (main, *others) if key in options}
    name = entry.get(main, "")
    if isinstance(name, dict | list | int | float):
        raise TruefuseError(f"{main} must be one name, not {name!r:.60}")
    if name and isinstance(name, str):
        entry[main] = str((folder / name).absolute()) if names_a_file(name) else name.casefold()
    if entry.get("links") is not None and entry.setdefault("nodes", 0):
        raise TruefuseError("an attack takes nodes or links, not both; give each its own attack")
    file = options.get("weights") if entry.get("name") in list(METHODS) else None
    if isinstance(file, str) and Path(file).suffix:
        from truefuse.readings.tables.matrices import read_matrix

        if not (folder / file).is_file():
            raise TruefuseError(f"{folder / file}: no such file of weights")
        options["weights"] = read_matrix(folder / file)[0].tolist()
    return entry | {"options": options}


def _tidy(given: Any, schema: inspect.Type, where: str) -> Any:
    """Takes 1e3 for 1000 and a choice in any letter case. Offers the nearest for a misspelling."""
    if isinstance(schema, inspect.UnionType):
        for option in schema.types:
            given = _tidy(given, option, where)
    elif isinstance(schema, inspect.IntType) and isinstance(given, float) and given.is_integer():
        return int(given)
    elif isinstance(schema, inspect.LiteralType) and given is not None:
        if str(given).casefold() not in schema.values:
            raise TruefuseError(
                f"{unknown_name(where, given, schema.values)}{_elsewhere(where, given)}"
            )
        return given.casefold()
    elif isinstance(schema, inspect.ListType) and isinstance(given, list):
        return [_tidy(item, schema.item_type, where) for item in given]
    elif isinstance(schema, inspect.StructType) and isinstance(given, dict):
        fields = {field.name: field.type for field in schema.fields}
        for key, value in given.items():
            if key not in fields:
                raise unknown_key(where or "scenario", key, value, where, fields)
        return {k: _tidy(item, fields[k], f"{where} {k}".strip()) for k, item in given.items()}
    return given


def _elsewhere(place: str, value: Any) -> str:
    """For a value that does not fit its key: the tables in which a key of that name takes it."""
    *section, key = [word for word in place.split() if not word.isdigit()] or [""]
    if key == "noise" and not section:  # [faults] has a `noise` too, but that is the links'
        return " (the sensors' noise is `variance` under [noise])"
    places = proper_places(key, " ".join(section), value)
    return f" (with that value, {key} goes {places})" if places else ""


def _explain(message: str, given: Any) -> str:
    """msgspec's "Expected `float` <= 1.0 - at `$.a[0].b`", with the key first and its value."""
    problem, _, path = message.partition(" - at `$")
    place = ""
    for key, number in re.findall(r"\.(\w+)|\[(\d+)\]", path):
        given = given[key] if key else given[int(number)]
        place += f" {key or int(number) + 1}"
    problem = problem.partition(", got")[0].replace(" | null", "").replace("`", "")
    for theirs, ours in {"float": "a number", "int": "a whole number", "str": "text"}.items():
        problem = re.sub(rf"\b{theirs}\b", ours, problem)
    for theirs, ours in {"array": "a list", "object": "a table", "bool": "true or false"}.items():
        problem = re.sub(rf"\b{theirs}\b", ours, problem)
    wanted = problem.replace("Expected", "must be").replace("|", "or")
    hint = _elsewhere(place, given) if ", got" in message else ""  # of another type, not just size
    return f"{place.strip() or 'the scenario'} {wanted}, not {given!r:.60}{hint}"


def _refuse_loose_options(given: Mapping[str, Any]) -> None:
    """As in `simulate(world=mine, noise=0.3)`, which would otherwise be sent to [faults]."""
    for key, value in given.items():
        if key in WORLD_TABLES and not isinstance(value, dict):
            raise TruefuseError(
                f"{key} cannot be a top-level key when there is a world; {_AS_OPTION.format(key)}"
            )
        if key not in Scenario.__struct_fields__:
            problem = unknown_key("scenario", key, value, "", Scenario.__struct_fields__)
            raise TruefuseError(f"{problem} ({_AS_OPTION.format(key)})")


def _check_world(scenario: Scenario) -> None:
    if scenario.world is None:
        return
    name = scenario.world.name
    # The last is what a saved result has for a function that was in no file.
    if not (callable(name) or names_a_file(str(name)) or str(name).endswith("python>")):
        raise TruefuseError(
            f'a world\'s name is "file.py:function" or, from Python, a function, not {name!r:.60}'
        )
    for table in WORLD_TABLES:
        given, usual = (_plain(getattr(one, table)) for one in (scenario, Scenario()))
        if changed := [key for key, value in given.items() if value != usual.get(key)]:
            raise TruefuseError(
                f"{table}.{changed[0]} has no effect with a world, which draws the truth, the "
                "regressors and the noise itself; leave it out, or make it an option of the world"
            )


def _check_rounds(scenario: Scenario) -> None:
    rounds = scenario.rounds
    if scenario.steady_rounds > rounds:
        raise TruefuseError(f"steady is {scenario.steady} rounds, but there are only {rounds}")
    if scenario.truth.jump is not None and scenario.truth.jump >= rounds:
        raise TruefuseError(
            f"truth jump is {scenario.truth.jump}, but a run has only {rounds} rounds"
        )
    if scenario.trace and max(scenario.trace.runs) >= scenario.runs:
        raise TruefuseError(
            f"trace asks for run {max(scenario.trace.runs)}, "
            f"but the runs are numbered 0 to {scenario.runs - 1}"
        )
    if scenario.trace and scenario.trace.every > rounds:
        raise TruefuseError(
            f"trace every is {scenario.trace.every}, but a run has only {rounds} rounds"
        )
    for number, attack in enumerate(scenario.attack, 1):
        if attack.start >= rounds:
            raise TruefuseError(
                f"attack {number} has start = {attack.start}, but a run has only {rounds} rounds"
            )
        if attack.end is not None and attack.end <= attack.start:
            raise TruefuseError(
                f"attack {number} has end = {attack.end}, not after its start = {attack.start}"
            )
