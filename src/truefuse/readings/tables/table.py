"""What every kind of table offers: its header, a sample, and its rows in pieces."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from truefuse.common.arrays import Ints
from truefuse.common.errors import TruefuseError
from truefuse.readings.tables.cells import Cells, Form
from truefuse.readings.tables.files import File
from truefuse.readings.tables.headers import Titles
from truefuse.readings.tables.layout import Rows, with_time_named

CUT_OFF = "cut-off last line"
TOO_LONG = "more cells than the header"
NOT_JSON = "not a JSON object"

# The positions of a column to read, or of several whose cells are joined by spaces, as a date
# and an hour.
Place = tuple[int, ...]


@dataclass
class Piece:
    """Some rows of one table, or of several that are alike."""

    rows: int
    cells: list[Cells]
    labels: list[Cells]
    ends: Ints = field(default_factory=lambda: np.empty(0, dtype=np.int64))  # where tables end
    damaged: dict[str, Ints] = field(default_factory=dict)  # a row of −1 is in the piece before
    parsed: bool = False


class InputTable(ABC):
    """A file's table, a sheet or a data frame.

    Attributes:
        header: The names as they are written.
        columns: The names to ask for, which include that of an unnamed time column.
        titles: Each column's cells in a header of several rows, and in the rows of units.
        notes: What the user should know of how it was read.
    """

    separator = ""
    titles: Titles = ()
    notes: Sequence[str] = ()

    def __init__(self, file: File | None, header: list[str], sheet: str = "") -> None:
        self.file, self.header, self.sheet = file, header, sheet
        self.columns = header if all(header) else with_time_named(header, self.sample())

    def __str__(self) -> str:
        return str(self.file or "the table")

    @property
    def likeness(self) -> Hashable:
        """Tables that agree in this can be read as one."""
        return id(self)

    @property
    def forms_seen(self) -> Ints:
        """How many cells of each form its other columns are known to hold."""
        return np.zeros(len(Form), dtype=np.int64)

    def read_texts(self, alike: Sequence[Self]) -> Iterator[Piece]:
        """Every column as it is written."""
        return self.read(alike, [], [(at,) for at in range(len(self.columns))])

    def changed(self) -> TruefuseError:
        return TruefuseError(
            f"{self} has changed since it was read; run the command again, or on a copy"
        )

    @abstractmethod
    def sample(self) -> Rows:
        """The first rows under the header, as text."""

    @abstractmethod
    def read(
        self, alike: Sequence[Self], columns: Sequence[Place], labels: Sequence[Place]
    ) -> Iterator[Piece]:
        """The rows of the `alike` tables, of which this is the first. Empty rows are left out."""


def all_columns(tables: Iterable[InputTable]) -> list[str]:
    """The name of each column that any of the tables has, in order of first appearance."""
    return list(dict.fromkeys(name for table in tables for name in table.columns))
