"""Methods by name."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

from truefuse.common.errors import TruefuseError, unknown_name
from truefuse.common.plugins import call_factory, find_recipe, options_of
from truefuse.methods import low_traffic, paper, rls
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
    "diffusion-rls": rls.diffusion_rls,
    "gated-rls": rls.gated_rls,
    "partial-diffusion": low_traffic.partial_diffusion,
    "probabilistic-diffusion": low_traffic.probabilistic_diffusion,
    "event-diffusion": low_traffic.event_diffusion,
    "quantised-diffusion": low_traffic.quantised_diffusion,
}


def make_method(method: MethodSpec = "trust", **options: Any) -> Method:
    """A method from its name, from `"file.py:function"`, or from a function that returns one."""
    if isinstance(method, Method):
        if options:
            raise TruefuseError(
                f"{method.name} is already built, and takes no {', '.join(options)}"
            )
        return method
    recipe = find_recipe("method", method, METHODS)
    name = method if isinstance(method, str) else getattr(method, "__name__", "custom")
    defaults = options_of(recipe)
    for option in options:
        if option not in defaults:
            raise unknown_name(f"{name} option", option, defaults)
    built = call_factory(recipe, name, options)
    if not isinstance(built, Method):
        raise TruefuseError(f"{name} must return a truefuse.methods.Method, not {built!r}")
    return replace(built, name=name, options=defaults | options)


def method_and_settings(
    method: MethodSpec, options: dict[str, Any], **defaults: Any
) -> tuple[Method, dict[str, Any]]:
    """A method from a caller's keywords, and those of them that are the caller's own settings.

    Where a method has an option with a setting's name, the keyword is the method's.
    """
    ours = defaults.keys() & options.keys()
    if ours:
        ours -= method_options(method).keys()
    theirs = {name: value for name, value in options.items() if name not in ours}
    settings = defaults | {name: value for name, value in options.items() if name in ours}
    return make_method(method, **theirs), settings


def method_options(method: MethodSpec) -> dict[str, Any]:
    """The options that a method takes, with their defaults."""
    return {} if isinstance(method, Method) else options_of(find_recipe("method", method, METHODS))
