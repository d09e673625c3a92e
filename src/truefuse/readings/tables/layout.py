"""Where a table lies in its file: the sheet or the separator, and the header's row."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import lru_cache
from unicodedata import normalize

from truefuse.common.errors import TruefuseError, unknown_name

SEPARATORS = ",;\t|"
SPACES = " "
JOINT = " + "  # between the columns that name a node together
GROUPING = " '’\xa0\u202f\u2009"  # what sets off thousands, beside a point or a comma
HEAD_ROWS = 200  # the header must be among these
BODY_SAMPLE = 20  # the last rows of the head, which show what the table's rows are like
LONGEST_VALUE = 100  # characters; the time to rule a text out can grow with their square
MAX_SUBHEADERS = 3  # rows of units and the like, under the names

Rows = list[list[str]]

# Enough to tell a row of data from a row of names; `numbers` and `dates` do the reading.
_VALUE = re.compile(
    rf"['(]?[-+−$€£]?[.,]?\d[\d.,:/T+{GROUPING}-]*([eE][-+]?\d+|Z|\)| ?[^\s\d,;|]{{1,8}})?"
)
_DATE = re.compile(r"(\d{1,4}|[a-z]{3,9})[-/. ](\d\d?|[a-z]{3,9})[-/., ]+\d{2,4}", re.IGNORECASE)
_COMMENT = re.compile(r"^\s*(#+|%+|//|;(?= [^;]*$))\s*((?i:fields|columns):\s*)?(?=[^\s,;|])")
_PROTECTED = re.compile(r"""'(?=[-+=@.,(]|\d)([^']*(?:'\d[^']*)*)|="(.*)\"""", re.DOTALL)


@dataclass(frozen=True)
class Wanted:
    """Columns that are looked for, and so mark the header's row."""

    names: Sequence[str] = ()
    patterns: Sequence[str] = ()

    def found_in(self, row: Sequence[str]) -> int:
        cells = set(map(fold, row))
        names = sum(bool({fold(name), fold(uncommented(name))} & cells) for name in self.names)
        return names + sum(bool(matching(pattern, row)) for pattern in self.patterns)


@lru_cache(maxsize=1 << 14)  # a wide table's names are folded for each one that is looked for
def fold(name: str) -> str:
    """Names of columns match whatever their letter case and the spaces around and in them."""
    return " ".join(normalize("NFC", name).split()).casefold().removeprefix("'")


def likeness_of_name(name: str) -> str:
    """The same for names that differ only in letter case, width or a final stop."""
    return fold(normalize("NFKC", name)).rstrip(".,")


def uncommented(line: str) -> str:
    return _COMMENT.sub("", line)


def is_value(cell: str) -> bool:
    return len(cell) <= LONGEST_VALUE and bool(_VALUE.fullmatch(cell) or _DATE.match(cell))


def looks_like_date(cell: str) -> bool:
    return bool(_DATE.search(cell, 0, LONGEST_VALUE))


def cell_text(cell: object) -> str:
    """Without the spaces around it, or what keeps a spreadsheet from reading it: '007, ="007"."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, bytes):
        cell = cell.decode(errors="backslashreplace")
    # Some systems write é as one character and others as two.
    text = "" if cell is None else normalize("NFC", str(cell)).rstrip("\0").strip()
    if (
        text.startswith(("'", "="))
        and len(text) < 1000
        and (protected := _PROTECTED.fullmatch(text))
    ):
        return protected[1] or protected[2] or ""
    return text


def are_protected(names: Iterable[str]) -> bool:
    """One name may begin with an apostrophe. If all do, a spreadsheet put it there."""
    return all(name[0] == "'" != name[-1] for name in names if name)


def positions(name: str, columns: Sequence[str]) -> list[int]:
    if columns.count(name) == 1:
        return [columns.index(name)]
    found = [i for i, column in enumerate(columns) if column == name]
    for spelling in (name, uncommented(name)):
        found = found or [i for i, column in enumerate(columns) if fold(column) == fold(spelling)]
    return found


def node_parts(node: str, columns: Sequence[str]) -> list[str]:
    return [node] if positions(node, columns) else node.split(JOINT)


def match_column(name: str, columns: Sequence[str], where: object) -> int:
    """The position of the one column that `name` means."""
    found = positions(name, columns)
    if not found:
        raise TruefuseError(f"{where}: {unknown_name('column', name, filter(None, columns))}")
    if len(found) > 1:
        raise TruefuseError(f"{where}: {len(found)} columns are called {name!r}; rename one")
    return found[0]


def matching(pattern: str, columns: Sequence[str]) -> list[int]:
    """The columns of that name, or else those that fit it as a shell's pattern.

    Brackets are also tried as they stand, for names such as `T1 [°C]`; and then any letter case.
    """
    found = positions(pattern, columns)
    for spelt in (pattern, pattern.replace("[", "[[]")):
        for case in (str, fold):
            found = found or [
                i for i, name in enumerate(columns) if name and fnmatchcase(case(name), case(spelt))
            ]
    return found


def no_match(pattern: str, columns: Sequence[str], where: object) -> TruefuseError:
    names = {fold(name): name for name in columns if name}
    nearest = get_close_matches(fold(pattern), names, n=6, cutoff=0)
    shown = ", ".join(repr(names[name]) for name in nearest)
    return TruefuseError(f"{where}: no column matches {pattern!r}; the nearest are {shown}")


def body_sample(rows: Rows) -> Rows:
    """The last rows with several filled cells. A log without readings has only its times."""
    filled = [row for row in rows if sum(map(bool, row)) > 1]
    timed = [] if filled[1:] else [row for row in rows if row[1:] and is_value(row[0])]
    return (timed or filled)[-BODY_SAMPLE:]


def find_header(parts: dict[str, Rows], wanted: Wanted) -> tuple[str, int] | None:
    """The separator or sheet, and the row: that which names the most wanted columns, and of
    several such the one that the table's shape suggests."""
    best, most = None, 0
    shaped = [part for part in parts if part != 2 * SPACES and body_sample(parts[part])]
    if shaped:
        part = max(shaped, key=lambda part: _values_in(parts[part]) / (2 if part == SPACES else 1))
        best = part, _most_like_names(parts[part])
        most = wanted.found_in(parts[part][best[1]])
    # Cut by another separator, a whole line may fit a pattern.
    for part in sorted(parts, key=lambda part: best is None or part != best[0]):
        for number, row in enumerate(parts[part]):
            if most == len(wanted.names) + len(wanted.patterns):
                return best
            if (found := wanted.found_in(row)) > most:
                best, most = (part, number), found
    return best


def count_subheaders(below: Rows) -> int:
    """How many rows under the header hold units or the like, and no number or time."""
    filled = [number for number, row in enumerate(below) if any(row)][: MAX_SUBHEADERS + 1]
    return next((number for number in filled if any(map(is_value, below[number]))), 0)


def with_time_named(header: list[str], rows: Rows) -> list[str]:
    """A column of dates with no name over it is called `time`, if no other column is."""
    for at, name in enumerate(header):
        dates = (looks_like_date(row[at]) for row in rows if len(row) > at)
        if not name and any(dates) and not positions("time", header):
            return [*header[:at], "time", *header[at + 1 :]]
    return header


def _values_in(rows: Rows) -> float:
    return sum(is_value(cell) + 1e-3 for row in body_sample(rows) for cell in row)


def _most_like_names(rows: Rows) -> int:
    body = body_sample(rows)
    width = max(map(len, body))
    in_use = len({at for row in body for at, cell in enumerate(row) if cell})

    def likeness(number: int) -> tuple[bool, float, int, bool]:
        row = rows[number]
        names = len({cell for cell in row if cell and not is_value(cell)})
        filled = sum(map(bool, row))
        # A logger's first line may be wider than its table, and a title has a gap below it.
        leads_on = any(map(any, rows[number + 1 : number + 2]))
        return (
            filled > 1,
            min(names, width) - any(row[width:]) / 2,
            min(filled, in_use - 1),
            leads_on,
        )

    return max(range(len(rows)), key=likeness)
