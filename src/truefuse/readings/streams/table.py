"""A table that comes line by line. Its top shows its separator and its header, as a file's does."""

from collections.abc import Sequence
from itertools import zip_longest

from truefuse.common.errors import TruefuseError
from truefuse.readings.streams.payloads import Leaves
from truefuse.readings.tables import layout
from truefuse.readings.tables.layout import HEAD_ROWS, Wanted
from truefuse.readings.tables.text import find_dialect
from truefuse.readings.time_column import time_keys

SOURCE = "standard input"


class LineTable:
    """Raises unless `head` has a header with the wanted columns, and a row under it.

    Attributes:
        start: The number of the first line of data.
    """

    def __init__(self, head: Sequence[str], wanted: Wanted) -> None:
        head = list(head[:HEAD_ROWS])
        self._dialect, start = find_dialect(SOURCE, head, wanted)
        self.start, self._comment = self._dialect.top(head, start)
        self.separator, self._header = self._dialect.separator, list(self._dialect.header)
        rows = self._dialect.rows(head[self.start :])
        self._columns = columns = layout.with_time_named(self._header, rows)
        if all(map(layout.is_value, filter(None, columns))):
            raise TruefuseError(f"{SOURCE} has no header: its first row holds only values")
        if time_keys(columns, rows, wide=not wanted.names) == [("",)]:
            self._columns = columns = ["time", *columns[1:]]
        for name in wanted.names:
            layout.match_column(name, columns, SOURCE)
        matches = {at for pattern in wanted.patterns for at in layout.matching(pattern, columns)}
        if wanted.patterns and not matches:
            raise layout.no_match(wanted.patterns[0], columns, SOURCE)
        if len(set(columns)) < len(columns):
            for name in filter(None, [columns[at] for at in matches] or columns):
                layout.match_column(name, columns, SOURCE)
        if not any(layout.is_value(cell) for row in rows for cell in row):
            raise TruefuseError(f"there are no rows of numbers under the header of {SOURCE}")

    def leaves(self, line: str) -> Leaves | None:
        """None for a comment, an empty row, or the header once more."""
        if self._comment and self._comment.match(line):
            return None
        if self._dialect.ends_in_quotes(line):
            raise TruefuseError("a quotation mark is left open")
        [cells], width = self._dialect.rows([line]), len(self._columns)
        if not any(cells) or cells == self._header:
            return None
        if any(cells[width:]):
            raise TruefuseError(f"it has {len(cells)} cells, under a header of {width}")
        if any(self._columns[len(cells) :]) and not line.endswith("\n"):
            raise TruefuseError("it is cut off")
        return {name: cell for name, cell in zip_longest(self._columns, cells[:width]) if name}
