"""A scenario's methods, built and labelled."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import NamedTuple

from truefuse.common.errors import TruefuseError, unknown_name
from truefuse.common.plugins import names_a_file
from truefuse.methods import (
    METHODS,
    Method,
    Traits,
    adapters,
    combiners,
    gains,
    make_method,
    method_options,
)
from truefuse.simulation.scenario.hints import unknown_key
from truefuse.simulation.scenario.schema import ORACLE, MethodEntry, Scenario
from truefuse.simulation.scenario.setting import Setting

_LONG = 40  # characters of an option in a label


class LabelledMethod(NamedTuple):
    label: str
    method: Method


def oracle(step: float | Sequence[float] = 0.05) -> Method:
    """The mean gradient over the readings, then the mean φ. The simulation withholds the lies."""
    adapt = adapters.shared_readings(step, gains.linear())
    return Method(adapt, combiners.average(), traits=Traits(linear=True, told=True))


def build_methods(scenario: Scenario, setting: Setting) -> list[LabelledMethod]:
    methods = [_build(entry, setting) for entry in scenario.method]
    names = [method.name for method in methods]
    unlabelled = [(n, e) for n, e in zip(names, scenario.method, strict=True) if not e.label]
    labels: list[str] = []
    uses: Counter[str] = Counter()
    for name, entry in zip(names, scenario.method, strict=True):
        # Methods of one name are told apart by the options that differ, or else by number.
        others = [other.options for its_name, other in unlabelled if its_name == name]
        shown = [f"{k}={v}" for k, v in entry.options.items() if any(o.get(k) != v for o in others)]
        shown = [text if len(text) < _LONG or "[" not in text else _elided(text) for text in shown]
        label = entry.label or " ".join([name, *shown])
        uses[label] += 1
        if uses[label] > 1 and entry.label:
            raise TruefuseError(f"two methods are called {label!r}; give each its own label")
        labels.append(label if uses[label] == 1 else f"{label} ({uses[label]})")
    return list(map(LabelledMethod, labels, methods))


def _build(entry: MethodEntry, setting: Setting) -> Method:
    name, options = entry.name, dict(entry.options)
    if isinstance(name, str) and not names_a_file(name) and name not in (*METHODS, ORACLE):
        if name.endswith(".py") or ":" in name:
            raise TruefuseError(f"unknown method {name!r}; name your own as file.py:function")
        raise unknown_name("method", name, [*METHODS, ORACLE])
    name = oracle if name == ORACLE else name
    taken = method_options(name) if options else {}
    for key, value in options.items():
        if key not in taken:
            raise unknown_key(_short(entry.name), key, value, "method", [*taken, "name", "label"])
    check_maths(entry)  # now, and not when the runs are done and the figures are drawn
    if options.get("liars") is True or options.get("liars") == "true":
        options["liars"] = (setting.lying_neighbours - setting.is_liar).tolist()
    method = make_method(name, **options)
    return replace(method, name=_short(method.name))


def check_maths(entry: MethodEntry) -> None:
    """Refuse a label that is called maths, but cannot be set as such."""
    if not entry.maths:
        return
    from matplotlib.mathtext import MathTextParser

    if not (label := entry.label) or "$" not in label:
        raise TruefuseError(r"maths = true needs a label with dollar signs, such as '$\mu=0.05$'")
    try:
        MathTextParser("path").parse(label)
    except ValueError as error:
        cause = str(error).splitlines()[-1].partition(": ")[2].partition("  (at char")[0]
        raise TruefuseError(f"the label {label!r} cannot be set as maths: {cause}") from None


def _elided(option: str) -> str:
    return option.partition("[")[0] + "[…]"


def _short(name: object) -> str:
    """A user's file without its folder."""
    if isinstance(name, str):
        return PurePath(name).name if names_a_file(name) else name
    return getattr(name, "__name__", "method")
