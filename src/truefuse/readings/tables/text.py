"""Tables of text. Python unpacks and decodes them, and DuckDB reads the rows a block at a time.

Files under the same header share blocks, so a log in many files is as quick as in one.
"""

import csv
import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any, Self

import numpy as np

from truefuse.common.arrays import Ints
from truefuse.common.errors import TruefuseError, writing_to
from truefuse.readings.tables import aligned, layout
from truefuse.readings.tables.cells import Cells, label_cells
from truefuse.readings.tables.database import Database, connect, exact_path, literal
from truefuse.readings.tables.dates import MIDNIGHT
from truefuse.readings.tables.files import CHUNK, File
from truefuse.readings.tables.headers import Titles, whole_header
from truefuse.readings.tables.layout import HEAD_ROWS, SEPARATORS, SPACES, Rows, Wanted, cell_text
from truefuse.readings.tables.numbers import parsed_cells, parsing_query
from truefuse.readings.tables.plain import SAMPLED_ROWS, plain_columns, read_plain
from truefuse.readings.tables.table import CUT_OFF, TOO_LONG, InputTable, Piece, Place

MAX_LINE = 4_000_000
MOST_SAMPLED = 40_000  # cells
LONG_LINE, MOST_LONG_LINES = 2000, 40  # the header of a very wide table is among its first such
BLOCK = 30 << 20  # four of DuckDB's buffers, which two or four cores share evenly
# DuckDB plans a query in the square of its columns, so the rest are read as one long column.
MOST_COLUMNS = 128
# Lines of our own that end a file within a block: one that ended in a line break, or did not.
_END, _BARE_END = "\x02", "\x03"
_BY_WORD = 2 * SPACES  # a last try at a header, in which no name holds a space


@dataclass(frozen=True)
class Dialect:
    header_line: str
    header: tuple[str, ...]
    separator: str
    alignment: aligned.Alignment | None = None
    titles: Titles = ()
    joined: bool = False  # whether the names come from more than the header's line

    def rows(self, lines: Sequence[str]) -> Rows:
        if self.alignment:
            return [list(map(cell_text, self.alignment.cells(line))) for line in lines]
        return split_lines(lines, self.separator)

    def top(self, head: Sequence[str], start: int) -> tuple[int, re.Pattern[str] | None]:
        """The number of the first line of data, given that of the first under the header; and the
        pattern of the comments among the data, if there may be any."""
        below = self.rows(head[start : start + 2 * layout.MAX_SUBHEADERS + 1])
        start += layout.count_subheaders(below)
        # Under a header behind a comment mark, other such lines are comments, unless rows are too.
        mark = re.match(r"\s*(#|%|//)", self.header_line)
        in_rows = mark and all(line.startswith(mark[1]) for line in head[start:][:3])
        return start, re.compile(rf"(?m)^{mark[1]}.*\n?") if mark and not in_rows else None

    def ends_in_quotes(self, line: str) -> bool:
        return bool(line.count('"') % 2 and re.search(rf'(^|[{self.separator}])"[^"]*$', line))


class TextTable(InputTable):
    def __init__(
        self, file: File, head: list[str], encoding: str, wanted: Wanted, like: InputTable | None
    ) -> None:
        """`like` is the table before, whose dialect needs no finding again."""
        if (
            isinstance(like, TextTable)
            and not like.dialect.joined
            and like.dialect.header_line in head
        ):
            self.dialect: Dialect = like.dialect
            start = head.index(like.dialect.header_line) + 1
        else:
            self.dialect, start = find_dialect(file, head, wanted)
        self.skip, self.comment = self.dialect.top(head, start)
        self.source, self.encoding, self.separator = file, encoding, self.dialect.separator
        self.titles = self.dialect.titles
        super().__init__(file, list(self.dialect.header))

    @property
    def likeness(self) -> Hashable:
        return self.dialect, tuple(self.columns)

    def sample(self) -> Rows:
        count = max(min(HEAD_ROWS, MOST_SAMPLED // len(self.header)), layout.BODY_SAMPLE)
        lines = read_head(self.source, self.encoding, self.skip + count)[self.skip :]
        return list(filter(any, self.dialect.rows(lines)))

    def read(
        self, alike: Sequence[Self], columns: Sequence[Place], labels: Sequence[Place]
    ) -> Iterator[Piece]:
        done, endings = 0, _Endings()
        with TemporaryDirectory(prefix="truefuse-") as folder:
            path = Path(folder) / "block.csv"
            for marks in _write_blocks(alike, path):
                with connect(alike[done].source) as db:
                    found = self._fetch(db, path, columns, labels, marks)
                ending = found["ending"]
                ends = np.flatnonzero(ending)
                if "run_on" in found:
                    self._refuse_open_quote(alike[done:], ends, found["run_on"])
                if len(ends):
                    # Leaving out only the last row copies nothing.
                    keep = slice(-1) if ends[0] == len(ending) - 1 else ending == 0
                    found = {name: _kept(column, keep) for name, column in found.items()}
                bare, ends = ending[ends] == 2, ends - np.arange(len(ends))
                done += len(ends)
                cut_off = endings.cut_off(found["short"], ends, bare)
                yield Piece(
                    len(found["short"]),
                    [found[f"n{i}"] for i in range(len(columns))],
                    [label_cells(found[f"label{i}"]) for i in range(len(labels))],
                    ends,
                    {CUT_OFF: cut_off, TOO_LONG: np.flatnonzero(found["long"])},
                )
        if done < len(alike):
            raise TruefuseError(f"{alike[done]} is damaged: a quotation mark is left open")

    def body(self) -> Iterator[str]:
        """The text under the header in chunks of whole lines, and then the line that ends it."""
        ending = _END
        with self.source.text(self.encoding) as stream:
            for _ in range(self.skip):
                stream.readline()
            while chunk := stream.read(CHUNK):
                chunk += _read_line(stream, self.source)
                chunk = without_controls(chunk)
                chunk = self.comment.sub("", chunk) if self.comment else chunk
                ending = _END if chunk.endswith("\n") or not chunk else _BARE_END
                if alignment := self.dialect.alignment:
                    lines = re.findall(r".+\n?", chunk)
                    chunk = "".join("\t".join(alignment.cells(line)) + "\n" for line in lines)
                elif ending == _BARE_END:
                    chunk += '"\n' if self.dialect.ends_in_quotes(_last_line(chunk)) else "\n"
                yield chunk
        yield ending + self.separator.strip(SPACES) * (len(self.header) - 1) + "\n"

    def _fetch(
        self,
        db: Database,
        path: Path,
        columns: Sequence[Place],
        labels: Sequence[Place],
        marks: str,
    ) -> dict[str, Any]:
        has_quotes = '"' in marks and not self.dialect.alignment
        if self.separator == "," and not has_quotes:
            marks = marks.replace(",", "")
        every = [f"c{i}" for i in range(len(self.header) + 1)]
        last_named = max((i for i, name in enumerate(self.header) if name), default=0)
        quote = "" if self.dialect.alignment else '"'
        separator = "\t" if self.dialect.alignment else self.separator
        source = f"""{literal(exact_path(path))}, auto_detect = false, header = false,
            delim = {literal(separator)}, quote = '{quote}', escape = '{quote}', new_line = '\\n',
            parallel = {not has_quotes}, compression = 'none', max_line_size = {MAX_LINE},
            buffer_size = {2 * MAX_LINE}"""
        # No cell can equal the null string, so a null is a cell that its line does not reach.
        table = f"""read_csv({source}, columns = {dict.fromkeys(every, "VARCHAR")},
            null_padding = true, nullstr = chr(1), strict_mode = false)"""

        def text(place: Place) -> str:
            first, *rest = (every[at] for at in place)
            day = f"regexp_replace(trim({first}), '{MIDNIGHT}', '')"
            return f"concat_ws(' ', {day}, {', '.join(rest)})" if rest else first

        whole = ", ".join(every)
        rows = f"""FROM {table}
            WHERE CASE WHEN c0 > ' ~' THEN true ELSE trim(concat({whole}), ' \t') <> '' END"""
        extras = {f"label{i}": f"coalesce({text(place)}, '')" for i, place in enumerate(labels)}
        extras["short"] = f"c{last_named} IS NULL"
        extras["long"] = f"coalesce(trim({every[-1]}), '') <> ''"
        extras["ending"] = (
            f"(CASE c0 WHEN '{_END}' THEN 1 WHEN '{_BARE_END}' THEN 2 ELSE 0 END)::TINYINT"
        )
        if has_quotes:
            broken = f"contains(concat({whole}), chr(10))"
            extras["run_on"] = f"CASE WHEN {broken} THEN concat_ws(' ', {whole}) END"
        found: dict[str, Any] = {}
        wanted = {f"n{i}": place for i, place in enumerate(columns)}
        if len(columns) > MOST_COLUMNS and (
            plain := self._plain(db, source, columns, labels, marks)
        ):
            found = {name: plain[place[0]] for name, place in wanted.items() if place[0] in plain}
            wanted = {name: place for name, place in wanted.items() if name not in found}
            rows = "FROM (SELECT COLUMNS(*)::VARCHAR FROM block)"
            extras |= {"short": "false", "long": "false"}
        names = list(wanted)[: 1 if len(wanted) > MOST_COLUMNS else None]
        picked = [f"{text(wanted.pop(name))} AS {name}" for name in names]
        picked += [f"{expression} AS {name}" for name, expression in extras.items()]
        query = parsing_query(f"(SELECT {', '.join(picked)} {rows})", names, list(extras), marks)
        parts = db.execute(query).fetchnumpy()
        found |= {name: parts[name] for name in extras} | {n: parsed_cells(parts, n) for n in names}
        if wanted:
            stacked = f"(SELECT unnest([{', '.join(map(text, wanted.values()))}]) AS n {rows})"
            parts = db.execute(parsing_query(stacked, ["n"], [], marks)).fetchnumpy()
            for i, name in enumerate(wanted):
                found[name] = parsed_cells({k: v[i :: len(wanted)] for k, v in parts.items()}, "n")
        return found

    def _plain(
        self,
        db: Database,
        source: str,
        columns: Sequence[Place],
        labels: Sequence[Place],
        marks: str,
    ) -> dict[int, Cells] | None:
        numbers, mark = self._plain_columns
        mark = mark if {".", ","} & {*marks} else ""
        # DuckDB would read 1_000 as a number.
        if mark is None or '"' in marks or "_" in marks or self.dialect.alignment:
            return None
        texts = {
            at for place in columns if len(place) > 1 or place[0] not in numbers for at in place
        }
        texts |= {at for place in labels for at in place}
        numbers = {place[0] for place in columns} - texts
        others = [f"c{at}" for at in texts]
        return read_plain(db, source, len(self.header), numbers, mark, others)

    @cached_property
    def _plain_columns(self) -> tuple[set[int], str | None]:
        lines = read_head(self.source, self.encoding, self.skip + SAMPLED_ROWS)[self.skip :]
        return plain_columns(list(filter(any, self.dialect.rows(lines))))

    def _refuse_open_quote(self, tables: Sequence[Self], ends: Any, run_on: Any) -> None:
        """A stray quotation mark would make one cell of all the rows up to the next."""
        separators = sum(map(bool, self.header)) - 1
        for row in np.flatnonzero(~np.ma.getmaskarray(run_on)):
            first, *rest = run_on[row].split("\n")
            if any(
                line.count(self.separator) >= separators or line in (_END, _BARE_END)
                for line in rest
            ):
                raise TruefuseError(
                    f"{tables[int(np.searchsorted(ends, row))]} is damaged: "
                    f"a quotation mark is left open in {first[:80]!r}"
                )


class _Endings:
    """Finds the last lines that are cut off, among rows that come in pieces."""

    def __init__(self) -> None:
        self.short_rows, self.last_is_short = 0, False

    def cut_off(self, short: Any, ends: Ints, bare: Any) -> Ints:
        rows = []
        for number, part in enumerate(np.split(short, ends)):
            self.short_rows += int(part.sum())
            self.last_is_short = bool(part[-1]) if len(part) else self.last_is_short
            if number < len(ends):
                # Some programs leave out the empty cells at the end of every line.
                if self.last_is_short and (self.short_rows == 1 or bare[number]):
                    rows.append(ends[number] - 1)
                self.short_rows, self.last_is_short = 0, False
        return np.array(rows, dtype=np.int64)


def _kept(column: Any, rows: Any) -> Any:
    return column.take(rows) if isinstance(column, Cells) else column[rows]


def without_controls(text: str) -> str:
    """Without what loggers and editors leave among the rows."""
    for control in "\0", "\x1a", "\ufeff", _END, _BARE_END:
        text = text.replace(control, "") if control in text else text
    return text


def read_head(file: File, encoding: str, count: int = HEAD_ROWS) -> list[str]:
    with file.text(encoding) as stream:
        lines = islice(iter(lambda: _read_line(stream, file), ""), count)
        return [line.removeprefix("\ufeff") for line in lines]


def split_lines(lines: Sequence[str], separator: str) -> Rows:
    """A row for each line. A cell with line breaks leaves its later lines' rows empty."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != SPACES)
    rows: Rows = []
    try:
        for row in reader:
            rows.append([cell_text(cell) for cell in row])
            rows += [[]] * (reader.line_num - len(rows))
    except csv.Error:
        rows += [[]] * (len(lines) - len(rows))
    return rows


def _read_line(stream: IO[str], file: File) -> str:
    line = stream.readline(MAX_LINE)
    if len(line) == MAX_LINE:
        raise TruefuseError(f"{file} has a line of more than {MAX_LINE:,} characters")
    return line


def _last_line(chunk: str) -> str:
    return chunk[chunk.rfind("\n") + 1 :]


def _write_blocks(tables: Sequence[TextTable], path: Path) -> Iterator[str]:
    """Fill `path` again and again, and say each time which marks that matter it holds."""
    chunks = (chunk for table in tables for chunk in table.body())
    while True:
        size, quotes, marks = 0, 0, set[str]()
        with writing_to(path), path.open("wb") as block:
            for chunk in chunks:
                size += block.write(chunk.encode(errors="replace"))
                marks.update(mark for mark in '".,_' if mark in chunk)
                quotes += chunk.count('"') if '"' in marks else 0
                # An odd count may mean a cell with a line break, and that stays in one block.
                if size >= BLOCK and (quotes % 2 == 0 or size >= 2 * BLOCK):
                    break
        if not size:
            return
        yield "".join(marks)


def find_dialect(file: object, head: list[str], wanted: Wanted) -> tuple[Dialect, int]:
    """How the lines are cut, and the number of the first under the header."""
    long = [number for number, line in enumerate(head) if len(line) > LONG_LINE]
    head = head[: long[MOST_LONG_LINES]] if long[MOST_LONG_LINES:] else head
    lines = list(map(layout.uncommented, head))
    parts = {
        mark: _with_spaced_header(split_lines(lines, mark), lines)
        for mark in SEPARATORS
        if any(mark in line for line in lines)
    }
    parts[SPACES] = aligned.head_rows(lines)
    parts[_BY_WORD] = [line.split() for line in lines]
    found = layout.find_header(parts, wanted)
    if found is None:
        raise TruefuseError(f"{file} holds no table of two or more columns under a header")
    separator, number = found
    header = list(map(cell_text, parts[separator][number]))
    separator = SPACES if separator == _BY_WORD else separator
    start = number + 1 + sum(cell.count("\n") for cell in header)
    header = [cell.replace("\n", " ") for cell in header]
    dialect = Dialect("".join(head[number:start]), tuple(header), separator)
    if separator != SPACES:
        names, titles = whole_header(
            [*parts[separator][:number], header, *parts[separator][start:]], number
        )
        dialect = replace(dialect, header=tuple(names), titles=titles, joined=names != header)
        header = names
    body = [line for line in head[start:] if line.strip()]
    if separator == SPACES:
        rows = split_lines([lines[number], *body], SPACES)
        if any(len(row) != len(header) for row in rows):
            dialect = replace(dialect, alignment=aligned.Alignment.of(head[number], header, body))
    if _lacks_first_name(dialect, body, wanted):
        header = ["", *header]
        alignment = dialect.alignment and aligned.Alignment.of(head[number], header, body)
        dialect = replace(dialect, header=tuple(header), alignment=alignment, titles=())
    return dialect, start


def _with_spaced_header(rows: Rows, lines: list[str]) -> Rows:
    """The names may be set apart by spaces, although the cells below them are not."""
    widths = Counter(map(len, layout.body_sample(rows)))
    if widths:
        width = widths.most_common(1)[0][0]
        first = next(number for number, row in enumerate(rows) if len(row) == width)
        if first and any(map(layout.is_value, rows[first])) and len(rows[first - 1]) < width:
            for gap in r"\s{2,}|\t", r"\s+":
                if len(names := re.split(gap, lines[first - 1].strip())) == width:
                    rows[first - 1] = names
                    break
    return rows


def _lacks_first_name(dialect: Dialect, body: list[str], wanted: Wanted) -> bool:
    """R writes no cell at all over its rows' names, which in a wide table are the times."""
    if not any(0 in layout.matching(pattern, dialect.header) for pattern in wanted.patterns):
        return False
    rows = aligned.head_rows(body) if dialect.alignment else dialect.rows(body)
    longer = [row for row in rows if len(row) == len(dialect.header) + 1]
    return (
        len(longer) > len(rows) / 2
        and any(row[-1] for row in longer)
        and all(layout.looks_like_date(row[0]) for row in longer)
        and not re.search("(?i)time|date", dialect.header[0])
    )
