"""Columns that are set apart by spaces, where a space may also lie inside a cell."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from truefuse.readings.tables.layout import BODY_SAMPLE, Rows

_QUOTED = r'"[^"]*"(?!\S)|'
_WORDS = re.compile(_QUOTED + r"\S+")
# A date keeps its hour, and an hour its AM or its zone.
_STAMP = r"\S+(?:(?<=\d) \d\d?:\d\d\S*(?: [AP]M\b)?(?: (?:UTC|GMT)\b)?)?"
_STAMPS = re.compile(_QUOTED + _STAMP)
_MEASURES = re.compile(_QUOTED + r"[-+]?[\d.,]+ [^\s\d.+-]\S*|" + _STAMP)  # a number keeps its unit
_PHRASES = re.compile(_QUOTED + r"\S+(?: \S+)*")

Spans = tuple[tuple[int, int], ...]


def head_rows(lines: Sequence[str]) -> Rows:
    """The top of a file in cells, before it is known which line is the header."""
    body = [line for line in lines if line.strip()][-BODY_SAMPLE:]
    stamps, words = (_usual_count(cutter, body) for cutter in (_STAMPS, _WORDS))
    rows = []
    for line in lines:
        by_phrase, by_word = _cut(_PHRASES, line), _cut(_WORDS, line)
        narrow_gaps = len(by_phrase) != stamps and len(by_word) in (stamps, words)
        rows.append(by_word if narrow_gaps or len(by_phrase) == 1 else by_phrase)
    return rows


@dataclass(frozen=True)
class Alignment:
    """How to cut the lines under one header."""

    width: int
    cutter: re.Pattern[str]
    spans: Spans  # of the names, if cells stand under them

    @classmethod
    def of(cls, header_line: str, header: Sequence[str], body: Sequence[str]) -> "Alignment":
        def whole(cutter: re.Pattern[str]) -> list[str]:
            return [line for line in body if len(cutter.findall(line)) == len(header)]

        cutter = max((_PHRASES, _STAMPS, _WORDS, _MEASURES), key=lambda cutter: len(whole(cutter)))
        spans, end = [], 0
        for name in header:
            start = max(header_line.find(name, end), end) if name else end
            spans.append((start, end := start + len(name)))
        placed = cls(len(header), cutter, tuple(spans))
        agree = sum(placed._by_place(line) == _cut(cutter, line) for line in whole(cutter))
        padded = any("  " in line for line in [header_line, *body])
        return (
            placed if padded and agree >= 0.9 * len(whole(cutter)) else cls(len(header), cutter, ())
        )

    def cells(self, line: str) -> list[str]:
        cells = _cut(self.cutter, line)
        if len(cells) == self.width or not cells:
            return cells
        if self.spans:
            return self._by_place(line)
        single = line.rstrip("\n").split(" ")  # two spaces in a row then hold an empty cell
        return single if len(single) == self.width else cells

    def _by_place(self, line: str) -> list[str]:
        """Each word goes to the name above it, so that a blank leaves its own cell empty."""
        cells: list[list[str]] = [[] for _ in self.spans]
        for word in (_STAMPS if self.cutter is _PHRASES else self.cutter).finditer(line):
            overlaps = [min(b, word.end()) - max(a, word.start()) for a, b in self.spans]
            cells[overlaps.index(max(overlaps))].append(word[0].strip('"'))
        while cells and not cells[-1] and not line.endswith("\n"):
            cells.pop()  # a last line that is cut off stays short
        return [" ".join(words) for words in cells]


def _cut(cutter: re.Pattern[str], line: str) -> list[str]:
    cells: list[str] = cutter.findall(line)
    return [cell.strip('"') for cell in cells] if '"' in line else cells


def _usual_count(cutter: re.Pattern[str], lines: Sequence[str]) -> int:
    counts = Counter(len(cutter.findall(line)) for line in lines)
    return max(counts, key=lambda count: (counts[count], count), default=0)
