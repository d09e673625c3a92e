"""What the modes of `arena` share: a table for the terminal and for LaTeX, and their files."""

import json
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure
from rich import box
from rich.console import Console
from rich.table import Table

from truefuse.common.output import csv_bytes
from truefuse.common.text import printable
from truefuse.report.common.latex import latex_table
from truefuse.report.common.style import figure_files

_LEAST_WIDTH = 80  # characters; without padding, the widest row of figures fits


class ArenaTable(NamedTuple):
    """A table of text. The columns that are not `words` hold figures."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    words: Sequence[int] = (0,)

    def show(self, caption: str) -> None:
        table = Table(*self.header, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1))
        for number, column in enumerate(table.columns):
            column.overflow, column.no_wrap = "fold", number not in self.words
            column.justify = "left" if number in self.words else "right"
        for row in self.rows:
            table.add_row(*map(printable, row))
        console = Console(highlight=False, markup=False, emoji=False)
        # Rich would cut off figures that do not fit, and a cut figure reads as another one.
        console.width = max(console.width, _LEAST_WIDTH)
        unlimited = console.options.update_width(10_000)
        if console.measure(table, options=unlimited).maximum > console.width:
            table.padding = (0, 0, 0, 0)
        console.print(caption, "", table, "", sep="\n")

    def latex(self) -> bytes:
        return latex_table(self.header, self.rows)


def result_files(
    name: str, figure: Figure, table: pd.DataFrame, printed: ArenaTable, summary: object
) -> dict[str, bytes]:
    return {
        **figure_files(name, figure, dpi=200),
        f"{name}.csv": csv_bytes(table),
        f"{name}.tex": printed.latex(),
        f"{name}.json": json.dumps(summary, indent=1, allow_nan=False).encode(),
    }


def options_text(options: dict[str, object]) -> str:
    return " ".join(f"{key}={value}" for key, value in options.items())
