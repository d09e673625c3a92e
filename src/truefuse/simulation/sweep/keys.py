"""The names under which a sweep's points are saved."""

import hashlib
import json
from collections import Counter
from pathlib import PurePath
from typing import Any

from truefuse.simulation.scenario.loading import as_dict
from truefuse.simulation.scenario.schema import Scenario
from truefuse.simulation.sweep.axes import as_text


class Keys:
    """A key holds all of a detached scenario but its title, and no path.

    A graph counts by its nodes and links. A user's function counts only by its name, so work
    that involves one must also match by its arithmetic: see `fingerprints`.
    """

    def __init__(self) -> None:
        self._described: dict[int, tuple[object, str]] = {}  # holds the object, so its id lasts
        self._uses_of_name: Counter[str] = Counter()
        self.with_code: set[str] = set()

    def of(self, scenario: Scenario) -> str:
        code = []

        def describe(value: Any) -> str:
            if not _is_graph(value):
                code.append(value)
            if id(value) not in self._described:
                self._described[id(value)] = value, self._describe(value)
            return self._described[id(value)][1]

        text = json.dumps(as_dict(scenario) | {"title": ""}, default=describe, skipkeys=True)
        key = hashlib.sha256(text.encode()).hexdigest()[:32]
        if code:
            self.with_code.add(key)
        return key

    def _describe(self, value: Any) -> str:
        if _is_graph(value):
            content = repr((value.is_directed(), list(value), list(value.edges())))
            return hashlib.sha256(content.encode()).hexdigest()
        name = PurePath(as_text(value)).name
        self._uses_of_name[name] += 1
        return f"<{name} {self._uses_of_name[name]}>"


def _is_graph(value: Any) -> bool:
    return hasattr(value, "is_directed")
