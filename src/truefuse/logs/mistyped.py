"""Refusing the names of quantities and nodes that a site or an option has mistyped."""

from difflib import get_close_matches

from truefuse.common.errors import TruefuseError, unknown_name
from truefuse.fleet.knowledge import Knowledge
from truefuse.fleet.site import Site
from truefuse.logs.judging import Checked, Judge
from truefuse.readings.quantity import Quantity


def require_named(site: Site, quantities: list[Quantity], strict: bool) -> None:
    """Where only some quantities were looked for, a name is wrong only if it looks mistyped."""
    names = dict.fromkeys(quantity.name for quantity in quantities)
    free = [name for name in names if name not in site.knowledge]
    for name in site.knowledge:
        if name not in names and (strict or get_close_matches(name, free, cutoff=0.8)):
            raise TruefuseError(f"in the site: {unknown_name('quantity', name, names)}")


def require_nodes(checked: list[Checked], site: Site, given: Knowledge, judge: Judge) -> None:
    """A node that is retired, or not chosen this time, is not mistyped."""
    seen = {own.quantity.name: own.findings.grid.names for own in checked}
    every = list(dict.fromkeys(name for names in seen.values() for name in names))
    given.require_matches(every)
    if judge.narrowed:
        return
    noted = [note.node for note in judge.notes]
    before = judge.saved.site if judge.saved else Site()
    for name, names in seen.items():
        if site.knows(name).groups != before.knows(name).groups:
            try:
                site.knows(name).require_matches([*names, *noted])
            except TruefuseError as error:
                raise TruefuseError(f"in the site, quantity {name!r}, {error}") from None
    listed = {node: device for device, nodes in site.devices.items() for node in nodes}
    free = [name for name in every if name not in listed]
    strays = listed.keys() - {*every, *noted} if site.devices != before.devices else ()
    for node in sorted(strays)[:20]:
        if get_close_matches(node, free):
            raise TruefuseError(
                f"in the site, device {listed[node]!r}: {unknown_name('node', node, free)}"
            )
