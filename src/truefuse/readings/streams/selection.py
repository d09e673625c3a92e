"""What `watch` is asked to read."""

from collections.abc import Sequence
from functools import lru_cache

from msgspec import Struct

from truefuse.readings.streams.payloads import (
    dotted,
)
from truefuse.readings.tables.large import Key
from truefuse.readings.tables.layout import (
    Wanted,
    matching,
    positions,
)


class Selection(Struct, frozen=True, kw_only=True):
    """`check`'s reading options, as far as a stream has use for them."""

    columns: tuple[str, ...] = ()
    value: str | None = None
    node: str | None = None
    time: str | None = None
    time_format: str | None = None
    timezone: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    encoding: str = "utf-8"
    missing: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    # From a site: only these sensors, and only records in which this field says this.
    nodes: tuple[str, ...] = ()
    field: tuple[str, str] | None = None
    # From a baseline: the time columns of its log, and the other columns of its formula.
    usual_time: Key = ()
    inputs: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()

    @property
    def patterns(self) -> list[str]:
        return [*self.columns, *filter(None, [self.value])]

    @property
    def wanted(self) -> Wanted:
        return Wanted([*filter(None, [self.time, self.node]), *self.inputs], self.patterns)

    def ignores(self, sensor: str) -> bool:
        if self.nodes and not _is_among(sensor, self.nodes):
            return True
        return bool(self.ignore) and _is_among(sensor, self.ignore)


def matching_paths(pattern: str, paths: Sequence[str]) -> list[int]:
    return positions(dotted(pattern), paths) or matching(pattern, paths)


@lru_cache(maxsize=1 << 15)
def _is_among(name: str, patterns: tuple[str, ...]) -> bool:
    return any(matching_paths(pattern, [name]) for pattern in patterns)
