"""A site: how its log is read, its quantities and devices, and what its owner knows of each."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct, field
from msgspec.structs import asdict, replace

from truefuse.fleet.owner.knowledge import Knowledge
from truefuse.logs.ingest.options import ReadOptions
from truefuse.readings.quantity import Quantity
from truefuse.readings.tables.layout import matching


class Site(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A site is untrusted input, so `reading` must be `restored` before it is used.

    Attributes:
        model: A formula, which takes the place of `quantities`.
        find_others: Whether to look for sensors that `quantities` and `left_out` do not name.
        amendments: The `kind` or `on_change` of quantities that are left to be found in the log.
        knowledge: By quantity.
        devices: The nodes of each device. Any other node is a device of its own.
        left_out: Why each column is not checked.
    """

    reading: ReadOptions = field(default_factory=ReadOptions)
    model: str | None = None
    quantities: list[Quantity] = []
    find_others: bool = False
    amendments: dict[str, dict[str, Any]] = {}
    knowledge: dict[str, Knowledge] = {}
    devices: dict[str, list[str]] = {}
    left_out: dict[str, str] = {}

    def over(self, earlier: "Site") -> "Site":
        """A site that lists its quantities replaces `earlier`. Any other is merged into it."""
        if self.quantities or self.model:
            return self
        unset = asdict(ReadOptions())
        given = {key: own for key, own in asdict(self.reading).items() if own != unset[key]}
        known = {name: own.over(earlier.knows(name)) for name, own in self.knowledge.items()}
        return replace(
            earlier,
            reading=replace(earlier.reading, **given),
            amendments=self.amendments,
            knowledge=earlier.knowledge | known,
            devices=self.devices or earlier.devices,
        )

    def knows(self, quantity: str) -> Knowledge:
        return self.knowledge.get(quantity, Knowledge())

    def amended(self, quantity: Quantity) -> Quantity:
        return replace(quantity, **self.amendments.get(quantity.name, {}))

    def like(self, quantity: Quantity, columns: Sequence[str]) -> Quantity | None:
        """Its own quantity that is the same as one which was chosen anew, with these columns."""
        for own in self.quantities:
            if own.name == quantity.name or replace(own, **_described(quantity)) == quantity:
                return own
        shares = [
            len(chosen_by(own.columns, columns)) * bool(quantity.columns) for own in self.quantities
        ]
        return self.quantities[shares.index(max(shares))] if any(shares) else None


def chosen_by(patterns: Sequence[str], names: Sequence[str]) -> list[str]:
    """Those of the names that any of the patterns matches."""
    places = {name: place for place, name in enumerate(names)}
    chosen = {
        place
        for pattern in patterns
        for place in ([places[pattern]] if pattern in places else matching(pattern, names))
    }
    return [names[place] for place in sorted(chosen)]


def _described(quantity: Quantity) -> dict[str, Any]:
    """All but where it is in the log."""
    return {"name": quantity.name, "kind": quantity.kind, "on_change": quantity.on_change}
