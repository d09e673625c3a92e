"""Recipes for methods and attacks: built in, or a user's, named as `path/to/file.py:name`."""

import inspect
import runpy
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from truefuse.common.errors import TruefuseError, unknown_name

T = TypeVar("T")


def find_recipe(
    kind: str, name: str | Callable[..., T], built_in: Mapping[str, Callable[..., T]]
) -> Callable[..., T]:
    """The function that builds a method or an attack: given as itself, by file, or by name."""
    if callable(name):
        return name
    if names_a_file(str(name)):
        return load_function(name)
    if str(name) not in built_in:
        raise unknown_name(kind, name, built_in)
    return built_in[name]


def options_of(recipe: Callable[..., object]) -> dict[str, Any]:
    """A recipe's keywords, with their defaults."""
    parameters = inspect.signature(recipe).parameters.values()
    return {p.name: None if p.default is p.empty else p.default for p in parameters}


def follow(recipe: Callable[..., T], name: str, options: Mapping[str, Any]) -> T:
    """Call a recipe; whatever goes wrong in it becomes one line."""
    try:
        return recipe(**options)
    except TruefuseError as error:
        raise TruefuseError(f"{name}: {error}") from None
    except Exception as error:
        raise users_error(error, name) from error


def names_a_file(name: str) -> bool:
    return name.rpartition(":")[0].endswith(".py")


def load_function(name: str) -> Callable[..., Any]:
    """Run the file, and return its function. The name must come from the user."""
    file, _, function = name.rpartition(":")
    if not Path(file).is_file():
        raise TruefuseError(f"{file}: no such file")
    try:
        defined = runpy.run_path(file)
    except Exception as error:
        raise users_error(error, file) from error
    if not callable(defined.get(function)):
        functions = [name for name, value in defined.items() if inspect.isfunction(value)]
        raise unknown_name(f"function in {file}", function, functions)
    return defined[function]  # type: ignore[no-any-return]


def users_error(error: Exception, what: str) -> TruefuseError:
    """An exception from a user's code as one line, with the last place in it that ran."""
    package = Path(__file__).parents[1]
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [f for f in frames if f.filename[0] != "<" and package not in Path(f.filename).parents]
    place = f"{theirs[-1].filename}, line {theirs[-1].lineno}" if theirs else what
    return TruefuseError(f"{place}: {type(error).__name__}: {error}")
