"""The sheets of a workbook, as tables."""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from typing import Self
from zipfile import ZipFile, is_zipfile

import pandas as pd

from truefuse.common.errors import TruefuseError
from truefuse.readings.tables import layout
from truefuse.readings.tables.files import File, workbook_bytes
from truefuse.readings.tables.frames import FrameTable, text_of
from truefuse.readings.tables.headers import whole_header
from truefuse.readings.tables.layout import HEAD_ROWS, Wanted
from truefuse.readings.tables.table import InputTable, Piece, Place

UNSAVED = "=(no saved result)"
# A cell with a formula and no value (ECMA-376, 18.3.1.4). An empty text is a result.
_UNSAVED_CELL = re.compile(
    rb'<c r="([A-Z]{1,3})(\d{1,7})"(?![^<>]*t="str")[^<>]*>'
    rb"<f\b[^<>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>"
)


class SheetTable(FrameTable):
    def read(
        self, alike: Sequence[Self], columns: Sequence[Place], labels: Sequence[Place]
    ) -> Iterator[Piece]:
        for at in (at for place in columns for at in place):
            # One such cell is a sum under the table.
            if self.series[at].dtype.kind == "O" and (self.series[at] == UNSAVED).sum() > 1:
                raise TruefuseError(
                    f"{self}, sheet {self.sheet}: column {self.columns[at]!r} holds formulas with "
                    "no saved result; open the workbook in a spreadsheet and save it"
                )
        return super().read(alike, columns, labels)


def sheets(file: File, hidden: list[str] | None = None) -> dict[str, list[list[object]]]:
    """Each visible sheet's rows. A cell that is merged over several rows stands in each of them."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    found, content = {}, workbook_bytes(file)
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for name, visible in ((about.name, about.visible) for about in book.sheets_metadata):
            if visible != SheetVisibleEnum.Visible:
                if hidden is not None:
                    hidden.append(name)
                continue
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                sheet = book.get_sheet_by_name(name)
            rows: list[list[object]] = [list(row) for row in sheet.to_python()]
            top, left = sheet.start or (0, 0)

            def has(row: int, column: int) -> bool:
                return 0 <= row - top < len(rows) and 0 <= column - left < len(rows[0])  # noqa: B023

            for (first, column), (last, _) in sheet.merged_cell_ranges or []:
                for row in rows[first - top + 1 : last - top + 1] if has(first, column) else []:
                    row[column - left] = rows[first - top][column - left]
            for number, column in _unsaved(content, book.sheet_names.index(name)):
                if has(number, column):
                    rows[number - top][column - left] = UNSAVED
            found[name] = rows
    except CalamineError as error:
        raise TruefuseError(f"{file} is damaged, or is not a workbook: {error}") from None
    return found


def _unsaved(content: bytes, number: int) -> Iterator[tuple[int, int]]:
    """The row and column of formulas that no spreadsheet has computed, which calamine omits.

    Only programs write such files, and they number the sheets' parts in order.
    """
    part = f"xl/worksheets/sheet{number + 1}.xml"
    if is_zipfile(io.BytesIO(content)):
        with ZipFile(io.BytesIO(content)) as archive:
            text = archive.read(part) if part in archive.namelist() else b""
        for letters, row in _UNSAVED_CELL.findall(text) if b"<f" in text else []:
            column = sum((letter - 64) * 26**at for at, letter in enumerate(letters[::-1]))
            yield int(row) - 1, column - 1


def sheet_tables(file: File, wanted: Wanted) -> list[InputTable]:
    tables: list[InputTable] = []
    hidden: list[str] = []
    for name, rows in sheets(file, hidden).items():
        head = [list(map(text_of, row)) for row in rows[:HEAD_ROWS]]
        if found := layout.find_header({name: head}, wanted):
            start = found[1] + 1 + layout.count_subheaders(head[found[1] + 1 :])
            body = [
                [None if cell == "" else cell for cell in row]
                for row in rows[start:]
                if any(cell != "" for cell in row)
            ]
            header, titles = whole_header(head, found[1])
            frame = pd.DataFrame(body, columns=header, dtype=object).infer_objects()
            tables.append(table := SheetTable(frame, file, name))
            table.titles = titles
            table.notes = [f"The hidden sheet {sheet} is left out." for sheet in hidden]
    if not tables:
        raise TruefuseError(f"{file} holds no table of two or more columns under a header")
    return tables
