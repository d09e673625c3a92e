"""The check of one quantity, against its baseline and with the owner's settings and notes."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from truefuse.common.arrays import Floats
from truefuse.common.errors import TruefuseError
from truefuse.common.text import some
from truefuse.diagnosis.whole import diagnose
from truefuse.fleet.findings.assessment import Assessment
from truefuse.fleet.findings.grid import Grid
from truefuse.fleet.owner.knowledge import Knowledge, for_diagnosis
from truefuse.fleet.owner.notes import Note
from truefuse.fleet.owner.site import chosen_by
from truefuse.logs.baseline import QuantityBaseline, SavedBaseline
from truefuse.readings.quantity import Quantity
from truefuse.readings.tables.layout import matching


class UnknownNodesError(TruefuseError):
    """The baseline has none of the log's sensors."""


@dataclass(repr=False, eq=False)
class Checked:
    quantity: Quantity  # as it is saved
    knowledge: Knowledge
    findings: Assessment
    remarks: list[str]
    only_some_of: (
        QuantityBaseline | None
    )  # if the user chose some of the nodes that the baseline knows

    @property
    def past(self) -> QuantityBaseline:
        own = QuantityBaseline.of(self.findings)
        return self.only_some_of.after(own) if self.only_some_of else own


@dataclass
class QuantityChecker:
    """`narrowed` is whether the user chose nodes or rows, so that a missing node is no silence."""

    saved: SavedBaseline | None
    notes: Sequence[Note]
    narrowed: bool

    def __call__(
        self,
        grid: Grid,
        quantity: Quantity,
        known: Knowledge,
        given: Knowledge,
        predicted: Floats | None = None,
        doubt: str | None = None,
    ) -> Checked:
        """`known` comes from the site, and `given` from the options, which override it."""
        past = self.saved.quantities.get(quantity.name) if self.saved else None
        remarks, absent = self._compared(grid, past)
        grid = grid if self.narrowed else grid.with_absent(_still_asked(absent, quantity, grid))
        knowledge = _about(given, grid.names).over(known)
        clock, last = grid.log.clock, float(grid.times[-1])
        owner = for_diagnosis(knowledge, self.notes, quantity.name, grid.names, clock.dated, last)
        baseline = past.for_nodes(grid.names) if past else None
        groups = zip(grid.names, knowledge.group_names(grid.names), strict=True)
        findings = Assessment(
            grid,
            diagnose(grid.fleet, baseline, divided=doubt is not None, owner=owner),
            doubt,
            predicted,
            earlier=past.began(clock.dated) if past else {},
            faulty_before=frozenset(past.faulty if past else ()) if self.saved else None,
            retired=owner.retired,
            named_groups={name: group for name, group in groups if group is not None},
        )
        remarks += [*grid.log.notes, *findings.notes]
        partly = past if self.narrowed and absent else None
        return Checked(quantity, knowledge, findings, remarks, partly)

    def has_retired(self, quantity: str) -> bool:
        """Whether the owner has retired all that the baseline knows of it."""
        past = self.saved.quantities.get(quantity) if self.saved else None
        gone = [note for note in self.notes if note.kind == "retired"]
        names = {note.node for note in gone if note.quantity in (None, quantity)}
        return past is not None and names.issuperset(past.names)

    def _compared(self, grid: Grid, past: QuantityBaseline | None) -> tuple[list[str], list[str]]:
        """Remarks on what is new, and the nodes that have dropped out of the export."""
        if past is None:
            return ["The baseline lacks this quantity, so it is learnt from this log."] * bool(
                self.saved
            ), []
        present = set(grid.names)
        if present.isdisjoint(past.names):
            raise UnknownNodesError(
                f"the baseline knows none of these nodes: it has {past.names[0]!r}, "
                f"and the log {grid.names[0]!r}"
            )
        new = sorted(present.difference(past.names))
        absent = [name for name in past.names if name not in present]
        dated, last = grid.log.clock.dated, float(grid.times[-1])
        gone = for_diagnosis(Knowledge(), self.notes, grid.quantity, absent, dated, last).retired
        absent = [name for at, name in enumerate(absent) if at not in gone]
        return [f"New since the baseline: {some(new, 10)}."] * bool(new), absent


def _still_asked(absent: list[str], quantity: Quantity, grid: Grid) -> list[str]:
    """A node that the owner has taken out of the site, by name or by `where`, is not silent."""
    ledger, patterns = grid.log.ledger, quantity.columns or quantity.nodes
    excluded = set(ledger.nodes[ledger.excluded].unique()) if absent else set()
    if patterns and chosen_by(patterns, grid.names):
        absent = chosen_by(patterns, absent)
    elif patterns:  # Under a header of several rows, a node has only a part of its column's name.
        absent = [name for name in absent if any(name in p or "*" in p for p in patterns)]
    return [name for name in absent if name not in excluded]


def _about(given: Knowledge, names: list[str]) -> Knowledge:
    """`given`, without the groups that match none of these nodes."""
    groups = {
        group: [pattern for pattern in patterns if matching(pattern, names)]
        for group, patterns in given.groups.items()
    }
    return replace(given, groups={group: own for group, own in groups.items() if own})
