"""What to check in a log: the options win over the site, and what neither says is found."""

from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

from msgspec.structs import replace

from truefuse.common.errors import TruefuseError, unknown_name
from truefuse.fleet.site import Site
from truefuse.logs.ingest.options import ReadOptions
from truefuse.readings.discovery import discover
from truefuse.readings.quantity import Quantity
from truefuse.readings.tables.sources import Tables


@dataclass
class Plan:
    tables: Any  # as they were given, or held in memory
    how: ReadOptions
    quantities: list[Quantity]
    chosen: bool  # by --value or --columns
    devices: dict[str, list[str]]
    left_out: dict[str, str]
    remarks: list[str] = field(default_factory=list)


def make_plan(table: Tables, site: Site, angle: bool, options: dict[str, Any]) -> Plan:
    given = options.get("value")
    values = list(given) if isinstance(given, list | tuple) else [given] * (given is not None)
    how = site.reading.restored(table, **options | {"value": None})
    chosen = bool(values or how.columns or how.value)
    if chosen or not site.quantities:
        how = replace(how, value=None) if values else how
        found = discover(table, how, list(dict.fromkeys(map(str, values))))
        devices: dict[str, list[str]] = {}
        for node, device in {
            n: d for own in found.devices.values() for n, d in own.items()
        }.items():
            if node != device:
                devices.setdefault(device, []).append(node)
        plan = Plan(
            found.tables,
            found.how,
            found.quantities,
            chosen,
            site.devices or devices,
            dict(found.left_out),
            list(found.assumed),
        )
    else:
        plan = Plan(table, how, site.quantities, chosen, site.devices, dict(site.left_out))
    require_named(site, [*site.quantities, *plan.quantities], strict=not chosen)
    plan.quantities = [site.amended(quantity) for quantity in plan.quantities]
    if angle:
        if plan.quantities[1:] and not chosen:
            raise TruefuseError(
                "the log has several quantities; give --angle with the --columns or --value of one"
            )
        plan.quantities = [replace(quantity, kind="angle") for quantity in plan.quantities]
    return plan


def require_named(site: Site, quantities: list[Quantity], strict: bool) -> None:
    """Where only some quantities were looked for, a name is wrong only if it looks mistyped."""
    names = dict.fromkeys(quantity.name for quantity in quantities)
    free = [name for name in names if name not in site.knowledge]
    for name in site.knowledge:
        if name not in names and (strict or get_close_matches(name, free, cutoff=0.8)):
            raise TruefuseError(f"in the site: {unknown_name('quantity', name, names)}")
