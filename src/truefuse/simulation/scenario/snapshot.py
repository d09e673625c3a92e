"""The files that a scenario names, read once.

Workers then need no shared file system, and an edit made during a long run cannot reach half of it.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

from msgspec.structs import replace

from truefuse.common.plugins import load_function, names_a_file
from truefuse.simulation.scenario.recordings import read_recording
from truefuse.simulation.scenario.schema import Scenario


class Snapshot:
    def __init__(self) -> None:
        self._read: dict[str, Any] = {}

    def detach(self, scenario: Scenario) -> Scenario:
        """The same scenario, with functions, graphs and rows in place of the names of files."""
        network = scenario.network
        directed, regressors = bool(network.directed), scenario.regressors
        sequence = network.sequence and [self._graph(one, directed) for one in network.sequence]
        network = replace(network, links=self._graph(network.links, directed), sequence=sequence)
        if isinstance(regressors.file, str):
            source = repr((regressors.file, regressors.columns, regressors.node_column))
            if source not in self._read:
                self._read[source] = read_recording(regressors)
            regressors = replace(regressors, file=self._read[source])
        return replace(
            scenario,
            network=network,
            world=scenario.world and replace(scenario.world, name=self.recipe(scenario.world.name)),
            regressors=regressors,
            attack=[replace(entry, kind=self.recipe(entry.kind)) for entry in scenario.attack],
            method=[replace(entry, name=self.recipe(entry.name)) for entry in scenario.method],
        )

    def recipe(self, name: Any) -> Any:
        """The function, if the name is `file.py:function`; otherwise the name."""
        if not (isinstance(name, str) and names_a_file(name)):
            return name
        if name not in self._read:
            self._read[name] = _renamed(load_function(name), name)
        return self._read[name]

    def _graph(self, links: Any, directed: bool) -> Any:
        if not isinstance(links, str):
            return links
        from truefuse.readings.tables.links import read_links

        if (source := repr((links, directed))) not in self._read:
            self._read[source] = read_links(links, directed)
        return self._read[source]


def _renamed(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    """A method is labelled with the name of its function, which must stay `file.py:function`."""

    @wraps(function)
    def recipe(*arguments: Any, **options: Any) -> Any:
        return function(*arguments, **options)

    recipe.__name__ = name
    return recipe
