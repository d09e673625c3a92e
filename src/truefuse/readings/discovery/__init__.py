"""What a log holds, when the user has not said: its shape, its quantities and their kinds."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from os.path import commonprefix
from typing import Any

import numpy as np
import pandas as pd
from msgspec.structs import replace

from truefuse.common.arrays import Ints
from truefuse.common.errors import TruefuseError
from truefuse.common.order_statistics import rows_by_group
from truefuse.common.text import counted
from truefuse.logs.ingest.options import ReadOptions
from truefuse.readings.assembly import file_nodes
from truefuse.readings.discovery.contents import Contents, LogColumn
from truefuse.readings.discovery.day_order import unbroken_order
from truefuse.readings.discovery.grouping import Group, group_series
from truefuse.readings.discovery.kinds import UNCHANGING, kind_of, never_repeats, reports_on_change
from truefuse.readings.discovery.names import parse_name, split_names
from truefuse.readings.discovery.shape import find_shape, is_plain_value
from truefuse.readings.opening import open_cached
from truefuse.readings.quantity import CHECKED_KINDS, Quantity, name_of_columns
from truefuse.readings.tables.database import one_database
from truefuse.readings.tables.layout import match_column, matching, no_match, positions
from truefuse.readings.tables.sources import Opened, Tables, share_names
from truefuse.readings.tables.table import all_columns
from truefuse.readings.tables.times import DayOrderError

__all__ = ["Discovery", "discover"]

_EMPTY = "it is empty"
_FAILED = {UNCHANGING, _EMPTY}  # reasons to leave a column out that may also be a sensor's failure
_DAY_ORDER = "Dates are read as {}, which makes the days consecutive. --date-order changes that."
_ON_CHANGE = (
    "no reading repeats the last, so the sensors are taken to report only on change. "
    "`on_change = false` in site.toml changes that."
)


@dataclass
class Discovery:
    """What to check, and what the user should be told of that choice.

    Attributes:
        tables: The log in memory, from which `read_quantities` needs no file again.
        how: The reading options that all quantities share.
        left_out: The reason for each column, field or node that is not checked.
        assumed: Sentences on what the file could not show.
        devices: By quantity and node, where a node's name shows its device.
        all_failed: Whether constant and empty columns are checked, because there are no others.
    """

    tables: Opened
    how: ReadOptions
    quantities: list[Quantity] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    assumed: list[str] = field(default_factory=list)
    devices: dict[str, dict[str, str]] = field(default_factory=dict)
    all_failed: bool = False


def discover(tables: Tables, how: ReadOptions, values: Sequence[str] = ()) -> Discovery:
    """What the user names, in `how.columns`, `how.value` or `values`, is checked and no more."""
    named = list(dict.fromkeys([*filter(None, [how.value]), *values]))
    if how.columns and values:
        raise TruefuseError("give --columns for a wide table or --value for a long one, not both")
    with one_database(), np.errstate(all="ignore"):
        log, how = open_cached(tables, how, [] if how.columns else named)
        found = Discovery(log, replace(how, columns=(), value=None))
        if how.columns:
            _named_columns(found, how)
        else:
            try:
                _find_all(found, named)
            except DayOrderError:
                if named or not (order := unbroken_order(log, how)):
                    raise
                log = Opened(log.tables, [*log.notes, _DAY_ORDER.format(order)])
                how = replace(how, date_order=order)
                _find_all(found := Discovery(log, how), named)
        if not found.quantities and _FAILED.intersection(found.left_out.values()):
            found = Discovery(log, how, all_failed=True)
            _find_all(found, named)
    if not found.quantities:
        reasons = "; ".join(f"{name}: {why}" for name, why in list(found.left_out.items())[:5])
        raise TruefuseError(
            f"{log.tables[0]} has no column of readings" + f" ({reasons})" * bool(reasons)
        )
    _keep_shared_devices(found)
    return found


def _named_columns(found: Discovery, how: ReadOptions) -> None:
    header, chosen = all_columns(found.tables.tables), set[str]()
    for pattern in how.columns:
        if not (places := matching(pattern, header)):
            raise no_match(pattern, header, found.tables.tables[0])
        chosen.update(header[at] for at in places)
    contents = Contents(found.tables, how, chosen)
    group = [contents.series(column, name) for name, column in contents.columns.items()]
    _add(found, group, name_of_columns(how.columns), True, columns=how.columns)


def _find_all(found: Discovery, named: list[str]) -> None:
    log, how = found.tables, found.how
    if how.node_from_file:
        share_names(log.tables)
    settled = bool(named and (how.node or how.node_from_file))
    header = all_columns(log.tables)
    only = (
        [header[match_column(name, header, log.tables[0])] for name in named] if settled else None
    )
    contents = Contents(log, how, only)
    found.how = how = find_shape(contents, how, named)
    if how.node_from_file and not contents.how.node_from_file:
        share_names(log.tables)
        contents, header = Contents(log, how, None), all_columns(log.tables)
    named = [header[match_column(name, header, log.tables[0])] for name in named]
    for name in contents.repeated:
        table = next(table for table in log.tables if table.columns.count(name) > 1)
        if not parse_name(name).suggests_status and (name in named or not named):
            match_column(name, table.columns, table)
        found.left_out[name] = "several columns have this name"
    if how.node or how.node_from_file:
        _long(found, contents, named)
    elif named:
        for name in named:
            _add(
                found, [contents.series(contents.columns[name], name)], name, True, columns=(name,)
            )
    elif contents.columns:
        series = [contents.series(column, name) for name, column in contents.columns.items()]
        for group in group_series(series):
            _add(found, group, None, False, columns=tuple(one.label for one in group))


def _long(found: Discovery, contents: Contents, named: list[str]) -> None:
    how, tables = found.how, found.tables.tables
    if how.node:
        nodes = contents.names_in(how.node)
    else:
        nodes = pd.Categorical(list(map(file_nodes(tables), tables))).repeat(
            np.diff(contents.bounds)
        )
    fields = contents.names_in(how.field) if how.field else None
    taken = how.naming_columns(tables[0].columns)
    names = named or [name for name in contents.columns if not positions(name, taken)]
    if not named and how.field and any(map(is_plain_value, names)):
        numeric = [name for name in names if np.isfinite(contents.columns[name].cells.values).any()]
        plain = list(filter(is_plain_value, numeric)) or numeric
        found.left_out |= {
            n: "it only describes the readings in another column" for n in names if n not in plain
        }
        names = plain
    for name in names:
        column = contents.whole(name)
        for part, group in _by_field(contents, column, nodes, fields):
            title = name if part is None else part if len(names) == 1 else f"{part} {name}"
            groups = _tag_groups(group, name) if how.node else [group]
            groups.sort(key=lambda own: not reports_on_change(own))
            for own in groups if len(groups) > 1 else []:
                tags = tuple(one.label for one in own)
                _add(found, own, None, False, value=name, field=part, nodes=tags)
            if len(groups) == 1:
                having = _having(found, group, title) if not named else ()
                _add(found, group, title, bool(named), value=name, field=part, nodes=having)


def _by_field(
    contents: Contents,
    column: LogColumn,
    nodes: "pd.Categorical[Any]",
    fields: "pd.Categorical[Any] | None",
) -> Iterator[tuple[str | None, Group]]:
    """Each field, or None if there are none, and the series of its nodes."""
    for part, rows in [(None, np.arange(len(nodes)))] if fields is None else _rows_by_name(fields):
        yield part, [contents.series(column, n, rows[own]) for n, own in _rows_by_name(nodes[rows])]


def _rows_by_name(names: "pd.Categorical[Any]") -> list[tuple[str, Ints]]:
    rows = rows_by_group(np.asarray(names.codes, np.int64) + 1, len(names.categories) + 1)[1:]
    return [(n, own) for n, own in zip(names.categories, rows, strict=True) if n and len(own)]


def _tag_groups(series: Group, column: str) -> list[Group]:
    """Nodes are split only where their names show that they measure different things."""
    measures = {one.name.measure for one in series} - {""}
    mixed = len(measures) > 1 and not parse_name(column).measure
    if not series or not (mixed or is_plain_value(column)):
        return [series]
    groups = group_series(series)
    sorts = {
        (group[0].name.measure, kind_of(group, group[0].name).kind)
        for group in groups
        if group[0].name.measure or any(one.varies or one.is_text for one in group)
    }
    forms = {group[0].name.form for group in groups if len(group) > 1}
    return groups if len(sorts) > 1 or len(forms) > 1 else [series]


def _having(found: Discovery, group: Group, title: str) -> tuple[str, ...]:
    """The nodes that have such a sensor, if most have none. Among a few, it has failed."""
    having = tuple(one.label for one in group if not one.is_empty)
    if not 0 < 2 * len(having) <= len(group) - 1:
        return ()
    found.assumed.append(
        f"{counted(len(group) - len(having), 'node')} of {len(group):,} never report {title}, and "
        "are taken to have no such sensor. `nodes = ...` in site.toml changes that."
    )
    return having


def _add(found: Discovery, group: Group, title: str | None, named: bool, **where: Any) -> None:
    """Without a `title`, it is what the sensors' names share. What is `named` is never left out."""
    shared, devices = split_names([one.name for one in group]) if group else ("", [])
    by_name = title is None or "columns" in where
    name = parse_name(shared if by_name and shared else title or "")
    if not by_name and is_plain_value(name.text) and len(name.form) == 1:
        name = parse_name("")  # `state` is no status here
    if by_name and group and group[0].name.statistic:
        name = group[0].name
    kind, reason, doubt = kind_of(group, name)
    # An empty column may be a spare, unless its name shows that it stands for a sensor.
    is_sensor = by_name and (len(group) > 1 or name.measure)
    if kind in CHECKED_KINDS and group and not is_sensor and all(one.is_empty for one in group):
        kind, reason = "status", _EMPTY
    wanted = (named and where.get("field") is None) or (found.all_failed and reason in _FAILED)
    if kind not in CHECKED_KINDS and not wanted:
        found.left_out |= dict.fromkeys([title] if title else [one.label for one in group], reason)
        return
    kind = kind if kind in CHECKED_KINDS else "measurement"
    title = title or shared or group[0].name.measure or group[0].unit or "readings"
    if any(quantity.name == title for quantity in found.quantities):
        title = f"{title} ({group[0].label})"
    # A battery's level changes too seldom to show it, but is logged as the other tags are.
    beside = any(q.on_change and q.value == where.get("value", "") for q in found.quantities)
    on_change = (
        never_repeats(group) if beside else reports_on_change(group) and _report_apart(group)
    )
    found.quantities.append(Quantity(name=title, kind=kind, on_change=on_change, **where))
    if doubt:
        _assume(found, title, f"{doubt}. `kind = ...` in site.toml changes that.")
    if on_change:
        _assume(found, title, _ON_CHANGE)
    if by_name:
        found.devices[title] = dict(zip((one.label for one in group), devices, strict=True))


def _assume(found: Discovery, title: str, sentence: str) -> None:
    """Quantities of which the same is assumed share a line."""
    for at, said in enumerate(found.assumed):
        if said.endswith(ending := f": {sentence}"):
            found.assumed[at] = f"{said.removesuffix(ending)}, {title}{ending}"
            return
    found.assumed.append(f"{title}: {sentence}")


def _report_apart(group: Group) -> bool:
    """Sensors that all report at the same times do so by a clock, however uneven."""
    times = [one.known()[0] for one in group[:20] if one.count]
    return len(times) == 1 or len(np.unique(np.concatenate(times))) > 1.2 * max(map(len, times))


def _keep_shared_devices(found: Discovery) -> None:
    """What is left of a name is a device only if it has other channels too.

    A bare number, as in T_1 and RH_1, is one only where two quantities have just the same numbers.
    """
    sets = Counter(frozenset(own.values()) for own in found.devices.values())
    channels = defaultdict(list)
    for title, own in found.devices.items():
        matched = sets[frozenset(own.values())] > 1
        for node, device in own.items():
            if device and (matched or not device[0].isdigit()):
                channels[device].append((title, node))
        own.clear()
    for device, members in channels.items():
        first = commonprefix([node for _, node in members])  # noqa: RUF071
        label = (
            device if not device[0].isdigit() else first if device in first else f"device {device}"
        )
        for title, node in members if len(members) > 1 else []:
            found.devices[title][node] = label
