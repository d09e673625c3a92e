"""Methods by name."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

from truefuse.common.errors import TruefuseError, unknown_name
from truefuse.common.plugins import load_function, names_a_file, users_error
from truefuse.methods import paper
from truefuse.methods.base import Method
from truefuse.methods.diffusion import diffusion
from truefuse.methods.trust import trust

Recipe: TypeAlias = Callable[..., Method]
MethodSpec: TypeAlias = str | Recipe | Method

METHODS: dict[str, Recipe] = {
    "trust": trust,
    "nc-lms": paper.nc_lms,
    "dlms": paper.dlms,
    "sa-dlms": paper.sa_dlms,
    "au-dlms": paper.au_dlms,
    "diffusion": diffusion,
}


def make_method(method: MethodSpec = "trust", **options: Any) -> Method:
    """A method from its name, from `"file.py:function"`, or from a function that returns one."""
    if isinstance(method, Method):
        if options:
            raise TruefuseError(
                f"{method.name} is already built, and takes no {', '.join(options)}"
            )
        return method
    recipe = find_recipe(method)
    name = method if isinstance(method, str) else getattr(method, "__name__", "custom")
    defaults = method_options(recipe)
    for option in options:
        if option not in defaults:
            raise unknown_name(f"{name} option", option, defaults)
    try:
        built = recipe(**options)
    except TruefuseError as error:
        raise TruefuseError(f"{name}: {error}") from None
    except Exception as error:
        raise users_error(error, name) from error
    if not isinstance(built, Method):
        raise TruefuseError(f"{name} must return a truefuse.methods.Method, not {built!r}")
    return replace(built, name=name, options=defaults | options)


def method_options(method: MethodSpec) -> dict[str, Any]:
    """The options that a method takes, with their defaults."""
    if isinstance(method, Method):
        return {}
    parameters = inspect.signature(find_recipe(method)).parameters.values()
    return {p.name: None if p.default is p.empty else p.default for p in parameters}


def find_recipe(method: str | Recipe) -> Recipe:
    if callable(method):
        return method
    if names_a_file(str(method)):
        return load_function(method)
    if str(method) not in METHODS:
        raise unknown_name("method", method, METHODS)
    return METHODS[method]
