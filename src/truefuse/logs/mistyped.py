"""Refusing the names of quantities and nodes that a site or an option has mistyped."""

from difflib import get_close_matches

from truefuse.common.errors import TruefuseError, unknown_name
from truefuse.fleet.owner.knowledge import Knowledge
from truefuse.fleet.owner.site import Site, chosen_by
from truefuse.logs.judging import Checked, QuantityChecker
from truefuse.readings.quantity import Quantity
from truefuse.readings.tables.table import all_columns

MOST_UNMATCHED = 20  # names that are looked into; each is compared with all the others


def require_named(site: Site, quantities: list[Quantity], strict: bool) -> None:
    """Where only some quantities were looked for, a name is wrong only if it looks mistyped."""
    names = dict.fromkeys(quantity.name for quantity in quantities)
    unused = [name for name in names if name not in site.knowledge]
    for name in site.knowledge:
        if name not in names and (strict or get_close_matches(name, unused, cutoff=0.8)):
            raise TruefuseError(f"in the site file: {unknown_name('quantity', name, names)}")


def require_nodes(
    checked: list[Checked], site: Site, given: Knowledge, checker: QuantityChecker
) -> None:
    """A node that is retired, or not chosen this time, is not mistyped."""
    seen = {own.quantity.name: own.findings.grid.names for own in checked}
    every = list(dict.fromkeys(name for names in seen.values() for name in names))
    given.require_matches(every)
    if checker.narrowed:
        return
    noted = [note.node for note in checker.notes]
    before = checker.saved.site if checker.saved else Site()
    for name, names in seen.items():
        if site.knows(name).groups != before.knows(name).groups:
            try:
                site.knows(name).require_matches([*names, *noted])
            except TruefuseError as error:
                raise TruefuseError(f"in the site file, quantity {name!r}, {error}") from None
    listed = {node: device for device, nodes in site.devices.items() for node in nodes}
    earlier = [column for quantity in before.quantities for column in quantity.columns]
    _require_columns(checked, site, {*noted, *earlier, *listed})
    unused = [name for name in every if name not in listed]
    unmatched = listed.keys() - {*every, *noted} if site.devices != before.devices else ()
    for node in sorted(unmatched)[:MOST_UNMATCHED]:
        if get_close_matches(node, unused):
            raise TruefuseError(
                f"in the site file, device {listed[node]!r}: {unknown_name('node', node, unused)}"
            )


def _require_columns(checked: list[Checked], site: Site, named_before: set[str]) -> None:
    """A column that the log lacks is mistyped if it is like one that nothing else names."""
    tables = (t for own in checked for t in own.findings.grid.log.ledger.origin.tables)
    header = all_columns(tables)
    taken = {name for own in checked for name in chosen_by(own.quantity.columns, header)}
    unused = [name for name in header if name not in taken and name not in site.left_out]
    real = named_before.union(header)
    unmatched = [(own.name, c) for own in site.quantities for c in own.columns if c not in real]
    for quantity, column in unmatched[:MOST_UNMATCHED]:
        if not chosen_by([column], header) and get_close_matches(column, unused):
            raise TruefuseError(
                f"in the site file, quantity {quantity!r}: {unknown_name('column', column, unused)}"
            )
