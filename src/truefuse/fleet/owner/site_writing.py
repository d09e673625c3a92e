"""Writing `site.toml`, with a comment on each key, for its owner to edit."""

from collections.abc import Mapping
from textwrap import wrap
from typing import Any

import tomlkit
from msgspec import to_builtins
from tomlkit.items import Item, Table

from truefuse.fleet.owner.site import Site
from truefuse.fleet.owner.site_file import FORMAT

_OPENING = """\
How this site's log is read, and what is known of its sensors. Edit it, and give it to --site. \
`check --baseline` also reads it from the baseline's folder. An option on the command line wins. \
Once you have edited this file, truefuse never writes over it. A line that begins with # has no \
effect: remove the # to use it."""
_COMMENTS = {
    "format": "The version of this file's layout.",
    "model": "The formula that sound nodes follow.",
    "find_others": "Whether to check new sensors that this file does not name.",
    "node": "The column that names the sensor.",
    "node_from_file": "Each file is one node.",
    "time": "The time column, or a date and an hour.",
    "join": "Files in the log's folder that hold more columns.",
    "missing": "Codes that mean no reading.",
    "where": "Only these rows are used.",
    "every": "Times are rounded to this interval.",
    "timezone": "The zone of times that have no offset.",
    "decimal": "The decimal mark.",
    "date_order": "How to read 03/04/2024.",
    "encoding": "The files' encoding.",
    "kind": "measurement, angle or total. A status or an index is not checked.",
    "on_change": "Whether a sensor reports only when its reading changes.",
    "columns": "Each of these columns is a sensor. * matches any text, and ? one character.",
    "value": "The column of readings.",
    "field": "Only the rows of this field.",
    "nodes": "Only these nodes.",
    "tolerance": 'The error that you accept, such as 0.5 or "2%".',
    "limits": 'Such as "2:8" or ":8". Readings outside are out of range.',
    "hold": "How long readings may stay outside the limits. By default, four readings.",
}
_READING_COMMENTS = {"field": "The column that says which quantity a row holds."}
_EXAMPLES = {"tolerance": 0.5, "limits": "2:8", "hold": "30min"}
_LIST_WIDTH = 80


def site_toml(site: Site, learnt: Mapping[str, Mapping[str, list[str]]]) -> bytes:
    """`learnt` has the groups that were found in each quantity, which are offered as comments."""
    document = tomlkit.document()
    for line in wrap(_OPENING, 98):
        document.add(tomlkit.comment(line))
    document.add(tomlkit.nl())
    others = {"find_others": site.find_others}
    _fill(document, {"format": FORMAT} | ({"model": site.model} if site.model else others))
    reading = _fill(tomlkit.table(), to_builtins(site.reading), _COMMENTS | _READING_COMMENTS)
    document.add("reading", reading)
    quantities, described = tomlkit.table(is_super_table=True), {q.name: q for q in site.quantities}
    for name in dict.fromkeys([*described, *site.knowledge]):
        keys: dict[str, Any] = {}
        if own := described.get(name):
            keys = {"kind": own.kind, "on_change": own.on_change} | to_builtins(own)
            del keys["name"]
        quantities.add(name, _quantity(keys | to_builtins(site.knows(name)), learnt.get(name, {})))
    document.add("quantities", quantities)
    devices = "The sensors of each device. Those that fail together are reported once."
    document.add("devices", _table(devices, site.devices))
    if not site.devices:
        _offer(document["devices"], {"logger 1": ["T1", "RH1"]})
    if site.left_out:
        left_out = "Why these are not checked. To check one, name it in a quantity."
        document.add("left_out", _table(left_out, site.left_out))
    return tomlkit.dumps(document).encode(errors="replace")


def _quantity(keys: dict[str, Any], learnt: Mapping[str, list[str]]) -> Table:
    given = keys.pop("groups", {})
    table: Table = _fill(tomlkit.table(), keys)
    for key in _EXAMPLES:
        if key not in keys:
            table.add(
                tomlkit.comment(f"{key} = {_item(_EXAMPLES[key]).as_string()}  # {_COMMENTS[key]}")
            )
    groups = _table(
        "Nodes are compared only within their group. By default, groups are learnt.", given
    )
    if learnt:
        groups.add(tomlkit.comment("These were learnt from the log:"))
        _offer(groups, learnt)
    return table.add("groups", groups)


def _fill(table: Any, keys: Mapping[str, Any], comments: Mapping[str, str] = _COMMENTS) -> Any:
    for key, value in keys.items():
        item, comment = _item(value), comments.get(key, f"As --{key.replace('_', '-')}.")
        if isinstance(value, list | tuple):
            table.add(tomlkit.comment(comment))
        else:
            item.comment(comment).trivia.comment_ws = "  "
        table.add(key, item)
    return table


def _table(comment: str, keys: Mapping[str, Any]) -> Table:
    table = tomlkit.table().add(tomlkit.comment(comment))
    for key, value in keys.items():
        table.add(key, _item(value))
    return table


def _offer(table: Table, keys: Mapping[str, Any]) -> None:
    for key, value in keys.items():
        for line in tomlkit.dumps({key: _item(value)}).strip().split("\n"):
            table.add(tomlkit.comment(line))


def _item(value: Any) -> Item:
    if not isinstance(value, list | tuple):
        item: Item = tomlkit.item(value)
        return item
    array = tomlkit.array()
    in_a_line = max(_LIST_WIDTH // (max(map(len, value), default=0) + 4), 1)
    if len(value) <= in_a_line:
        array.extend(value)
        return array
    for start in range(0, len(value), in_a_line):
        array.add_line(*value[start : start + in_a_line], indent="    ")
    array.add_line(indent="")
    return array
