"""A scenario's methods, built and labelled."""

from collections import Counter
from dataclasses import replace
from pathlib import PurePath
from typing import NamedTuple

from truefuse.common.errors import TruefuseError, unknown_name
from truefuse.common.plugins import names_a_file
from truefuse.methods import METHODS, Method, adapters, combiners, gains, make_method
from truefuse.simulation.scenario import ORACLE, MethodEntry, Scenario
from truefuse.simulation.setting import Setting


class Entrant(NamedTuple):
    label: str
    method: Method
    told: bool  # which readings and estimates are lies; only the oracle is


def oracle(step: float = 0.05) -> Method:
    """The mean gradient over the readings, then the mean φ. The simulation withholds the lies."""
    return Method(adapters.shared_readings(step, gains.linear()), combiners.average())


def enter_methods(scenario: Scenario, setting: Setting) -> list[Entrant]:
    methods = [_build(entry, setting) for entry in scenario.method]
    names = [method.name for method in methods]
    unlabelled = [(n, e) for n, e in zip(names, scenario.method, strict=True) if not e.label]
    labels = []
    for name, entry in zip(names, scenario.method, strict=True):
        # Namesakes are told apart by the options in which they differ.
        others = [other.options for its_name, other in unlabelled if its_name == name]
        shown = [f"{k}={v}" for k, v in entry.options.items() if any(o.get(k) != v for o in others)]
        labels.append(entry.label or " ".join([name, *shown]))
    label, uses = Counter(labels).most_common(1)[0]
    if uses > 1:
        raise TruefuseError(f"{uses} methods are called {label!r}; give each its own label")
    told = [entry.name == ORACLE for entry in scenario.method]
    return list(map(Entrant, labels, methods, told))


def _build(entry: MethodEntry, setting: Setting) -> Method:
    name, options = entry.name, dict(entry.options)
    if isinstance(name, str) and not names_a_file(name) and name not in (*METHODS, ORACLE):
        raise unknown_name("method", name, [*METHODS, ORACLE])
    for key in options:
        if key.casefold() in ("method", "kind", "names") and name == MethodEntry().name:
            raise TruefuseError(f"unknown method key {key!r}; did you mean 'name'?")
    if options.get("liars") is True or options.get("liars") == "true":
        options["liars"] = (setting.lying_neighbours - setting.is_liar).tolist()
    method = make_method(oracle if name == ORACLE else name, **options)
    return replace(method, name=PurePath(method.name).name) if names_a_file(method.name) else method
