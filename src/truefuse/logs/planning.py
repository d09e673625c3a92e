"""What to check in a log: the options win over the site, and what neither says is found."""

from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from truefuse.common.errors import TruefuseError
from truefuse.fleet.owner.site import Site, chosen_by
from truefuse.logs.baseline import SavedBaseline
from truefuse.logs.ingest.options import ReadOptions
from truefuse.logs.mistyped import require_named
from truefuse.readings.discovery import Discovery, discover
from truefuse.readings.quantity import Quantity
from truefuse.readings.tables.sources import Tables


@dataclass
class CheckPlan:
    tables: Any  # as they were given, or held in memory
    how: ReadOptions
    quantities: list[Quantity]
    chosen: bool  # by --value or --columns
    devices: dict[str, list[str]]
    left_out: dict[str, str]
    remarks: list[str] = field(default_factory=list)


def make_plan(
    table: Tables, site: Site, saved: SavedBaseline | None, angle: bool, options: dict[str, Any]
) -> CheckPlan:
    given = options.get("value")
    values = list(given) if isinstance(given, list | tuple) else [given] * (given is not None)
    how = site.reading.restored(table, **options | {"value": None})
    chosen = bool(values or how.columns or how.value)
    if chosen or not site.quantities:
        how = replace(how, value=None) if values else how
        found = discover(table, how, list(dict.fromkeys(map(str, values))))
        plan = CheckPlan(
            found.tables,
            found.how,
            found.quantities,
            chosen,
            site.devices or _devices(found),
            dict(found.left_out),
            list(found.assumed),
        )
    else:
        plan = CheckPlan(table, how, site.quantities, chosen, site.devices, dict(site.left_out))
        if site.find_others:
            _add_others(plan, saved)
    require_named(site, [*site.quantities, *plan.quantities], strict=not chosen)
    plan.quantities = [site.amended(quantity) for quantity in plan.quantities]
    if angle:
        if plan.quantities[1:] and not chosen:
            raise TruefuseError(
                "the log has several quantities; give --angle with the --columns or --value of one"
            )
        plan.quantities = [replace(quantity, kind="angle") for quantity in plan.quantities]
    return plan


def _devices(found: Discovery) -> dict[str, list[str]]:
    devices: dict[str, list[str]] = {}
    for node, device in {n: d for own in found.devices.values() for n, d in own.items()}.items():
        if node != device:
            devices.setdefault(device, []).append(node)
    return devices


def _add_others(plan: CheckPlan, saved: SavedBaseline | None) -> None:
    """A sensor that is new since the baseline is checked with those that it is like. Any other that
    the site does not name may have been taken out by the owner, so it is only listed."""
    try:
        found = discover(plan.tables, plan.how)
    except TruefuseError:
        return  # The site may be there just because the log cannot be read without it.
    shapes = [(how.node, how.field, how.node_from_file) for how in (plan.how, found.how)]
    if shapes[0] != shapes[1]:
        return
    plan.tables, plan.quantities = found.tables, list(plan.quantities)
    pasts = saved.quantities if saved else {}
    seen = {*pasts, *(name for past in pasts.values() for name in past.names)}
    listed = {*plan.left_out, *(node for nodes in plan.devices.values() for node in nodes)}
    added = set[str]()
    for other in found.quantities:
        key = "columns" if other.columns else "nodes"
        members = getattr(other, key) or (other.name,)
        named = {
            at: chosen_by(getattr(own, key), members)
            if getattr(own, key) and getattr(other, key)
            else members
            for at, own in enumerate(plan.quantities)
            if (own.value, own.field) == (other.value, other.field)
        }
        taken = {*plan.left_out, *(name for names in named.values() for name in names)}
        unnamed = [name for name in members if name not in taken]
        new = tuple(name for name in unnamed if saved and name not in seen)
        plan.left_out |= {name: "site.toml does not name it" for name in unnamed if name not in new}
        added.update(new)
        at = max(named, key=lambda at: len(named[at]), default=None)
        if new and at is not None and named[at]:
            own = plan.quantities[at]
            plan.quantities[at] = replace(own, **{key: getattr(own, key) + new})
        elif new:
            clash = any(own.name == other.name for own in plan.quantities)
            other = replace(other, **{key: new}) if getattr(other, key) else other
            plan.quantities.append(replace(other, name=other.name + f" ({new[0]})" * clash))
    plan.devices = dict(plan.devices)
    for device, nodes in _devices(found).items():
        if joining := [node for node in nodes if node in added and node not in listed]:
            plan.devices[device] = [*plan.devices.get(device, []), *joining]
