"""`arena`: every method against every attack."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from truefuse.common.errors import TruefuseError, unknown_name
from truefuse.common.plugins import names_a_file
from truefuse.methods import MethodSpec
from truefuse.simulation.arena.cells import (
    MOST_SEEDS,
    Cell,
    CellSearch,
    JobRunner,
    method_entry,
    whole,
)
from truefuse.simulation.arena.columns import COLUMNS, AttackColumn, users_column
from truefuse.simulation.arena.rows import (
    ROWS,
    MethodRow,
    users_row,
)
from truefuse.simulation.arena.worlds import ArenaWorld
from truefuse.simulation.attacks import Recipe
from truefuse.simulation.scenario.methods import build_methods
from truefuse.simulation.scenario.schema import AttackEntry, Scenario
from truefuse.simulation.scenario.setting import draw_setting

Entry = TypeVar("Entry", MethodRow, AttackColumn)

SEEDS, SEARCH_SEEDS, ROUNDS = 10, 2, 1500
MOST_ROUNDS, FEWEST_ROUNDS = 1_000_000, 30


@dataclass(frozen=True, eq=False)
class Arena:
    """`arena["dlms", "inject"]` is one cell."""

    rows: Sequence[MethodRow]
    columns: Sequence[AttackColumn]
    cells: Mapping[tuple[str, str], Cell]
    seeds: int
    search_seeds: int
    rounds: int

    def __getitem__(self, pair: tuple[str, str]) -> Cell:
        return self.cells[pair]

    def worst(self, method: str) -> Cell:
        """The method's cell that lies farthest above the central bound."""
        return max((self[method, t.label] for t in self.columns), key=lambda cell: cell.gap_db)

    @property
    def reference(self) -> str | None:
        """The row that the others are compared with: the default `trust`, if it is there."""
        return next((c.label for c in self.rows if c.role == "ours"), None)

    def beats_reference(self, cell: Cell) -> bool:
        reference = self.reference and self[self.reference, cell.attack]
        role = next(c.role for c in self.rows if c.label == cell.method)
        return bool(reference and role in ("rival", "user") and cell.msd_db < reference.msd_db)

    def losses(self) -> list[Cell]:
        """The best cell of each column in which a rival or a user's method beats the reference."""
        winners = [cell for cell in self.cells.values() if self.beats_reference(cell)]
        by_attack = ([cell for cell in winners if cell.attack == t.label] for t in self.columns)
        return [min(cells, key=lambda cell: cell.msd_db) for cells in by_attack if cells]

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "seeds": self.seeds,
            "search_seeds": self.search_seeds,
            "rounds": self.rounds,
            "worst": [self.worst(row.label).summary() for row in self.rows],
            "losses": [cell.summary() for cell in self.losses()],
            "cells": [cell.summary() for cell in self.cells.values()],
        }


def arena(
    add: Sequence[MethodSpec | Mapping[str, Any]] = (),
    methods: Sequence[str] | None = None,
    attacks: Sequence[str | Recipe] | None = None,
    seeds: int = SEEDS,
    search_seeds: int = SEARCH_SEEDS,
    rounds: int = ROUNDS,
    threads: int | None = None,
    advance: Callable[[float], object] | None = None,
) -> Arena:
    """Each method's worst case under each attack, beside the central bound.

    `add` gives more methods, each as `"NAME key=value ..."`, a dict as in a scenario, or a
    function. `methods` and `attacks` choose among the built-in rows and columns; an attack may
    also be a user's own. `advance` is called with each share of the work done.
    """
    scoring = standard_worlds(1, whole("seeds", seeds), rounds)
    searching = standard_worlds(MOST_SEEDS + 1, whole("search seeds", search_seeds), rounds)
    rows = with_added(ROWS if methods is None else chosen_rows(methods), add, scoring[0])
    columns = COLUMNS if attacks is None else _distinct("attacks", [*map(_column, attacks)])
    runner = JobRunner(threads, advance)
    # Users' methods come first in each column, so that a fault in one shows at once.
    order = sorted(rows, key=lambda row: row.role != "user")
    starts: dict[MethodRow, dict[int, int | None]] = {row: {} for row in order}
    searches = [CellSearch(runner, one, column, starts[one]) for column in columns for one in order]
    cells = runner.each(lambda search: search.run(searching, scoring), searches)
    by_pair = {(cell.method, cell.attack): cell for cell in cells}
    return Arena(rows, columns, by_pair, seeds, search_seeds, rounds)


def chosen_rows(names: Sequence[str]) -> list[MethodRow]:
    """The built-in rows of these names; `trust` names all of its rows."""
    known = {row.label.split()[0] for row in ROWS}
    wanted = [name.casefold() for name in names]
    labels = [row.label for row in ROWS]
    for name in wanted:
        if name not in known and name not in labels:
            raise unknown_name("arena method", name, labels)
    return [c for c in ROWS if c.label in wanted or c.label.split()[0] in wanted]


def with_added(
    built_in: Sequence[MethodRow], add: Sequence[MethodSpec | Mapping[str, Any]], world: ArenaWorld
) -> list[MethodRow]:
    """The built-in rows and the user's. Every setting is checked before any is run."""
    added = [users_row(given) for given in add]
    for row in added:
        for options in row.settings:
            entry = method_entry(row.method, row.label, options, world.setting)
            build_methods(Scenario(method=[entry]), world.setting)
    return _distinct("methods", [*built_in, *added])


def _column(given: str | Recipe) -> AttackColumn:
    if callable(given) or names_a_file(given):
        return users_column(given)
    known = {column.label: column for column in COLUMNS}
    if given.casefold() not in known:
        raise unknown_name("arena attack", given, known)
    return known[given.casefold()]


def _distinct(kind: str, entries: list[Entry]) -> list[Entry]:
    if not entries:
        raise TruefuseError(f"the arena has no {kind}")
    label, uses = Counter(entry.label for entry in entries).most_common(1)[0]
    if uses > 1:
        advice = "; give yours another name with label=NAME" * (kind == "methods")
        raise TruefuseError(f"{uses} {kind} in the arena are called {label!r}{advice}")
    return entries


def standard_worlds(first_seed: int, count: int, rounds: int) -> list[ArenaWorld]:
    whole("rounds", rounds, MOST_ROUNDS, FEWEST_ROUNDS)
    seeds = range(first_seed, first_seed + count)
    scenarios = (Scenario(seed=seed, rounds=rounds, attack=[AttackEntry()]) for seed in seeds)
    return [ArenaWorld(scenario, draw_setting(scenario)) for scenario in scenarios]
