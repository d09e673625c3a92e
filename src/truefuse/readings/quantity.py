"""One thing that a log's sensors measure, and where in the log it stands."""

from collections.abc import Sequence
from os.path import commonprefix
from typing import Literal

import msgspec

from truefuse.readings.tables.large import VALUE

Kind = Literal["measurement", "angle", "total", "status", "index"]
CHECKED_KINDS = ("measurement", "angle", "total")


class Quantity(
    msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True
):
    """A quantity has `columns` in a wide table, and a `value` in a long one.

    Attributes:
        kind: A total is judged by its increments. A status and an index are not judged.
        on_change: Whether its sensors report only on change, and so hold their last value.
        columns: Names or patterns of the columns, each of which is a sensor.
        value: The column of readings.
        field: Only the rows whose `--field` column says this.
        nodes: Only these nodes, by name or pattern, where one column holds several quantities.
    """

    name: str
    kind: Kind = "measurement"
    on_change: bool = False
    columns: tuple[str, ...] = ()
    value: str | None = None
    field: str | None = None
    nodes: tuple[str, ...] = ()


def name_of_columns(columns: Sequence[str]) -> str:
    """The name of the quantity that `--columns` selects."""
    if len(columns) == 1:
        return "every column" if columns[0] == "*" else columns[0]
    shared = commonprefix(columns)  # noqa: RUF071 (these are names, not paths)
    return f"{shared}*" if shared else VALUE[0]
