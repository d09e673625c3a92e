"""Numbers written as text: with either decimal mark, any usual grouping of thousands, a unit."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any
from unicodedata import normalize

import numpy as np

from truefuse.common.arrays import Ints
from truefuse.readings.tables.cells import Cells, Form, Forms
from truefuse.readings.tables.layout import GROUPING, LONGEST_VALUE, cell_text

MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "-", "--", ".", "?"}
# Fewer cells than this share with a unit are remarks, such as "12 est", and stay text.
LEAST_UNIT_SHARE = 0.05
# Zero and codes for no reading are often written bare among numbers that have a unit.
MOST_BARE_VALUES = 3

_MARKED = {".": (Form.POINT, Form.POINT_OR_THOUSANDS), ",": (Form.COMMA, Form.COMMA_OR_THOUSANDS)}
_EXPONENT = r"([eE][+-]?\d+)?"
_BY_COMMAS, _BY_POINTS = r"\d{1,3}(,\d\d\d?)*,\d{3}", r"\d{1,3}(\.\d{3})+"
_FORMS = [
    (Form.NUMBER, re.compile(r"[+-]?(\d+|inf|infinity)", re.IGNORECASE | re.ASCII)),
    (Form.POINT_OR_THOUSANDS, re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")),
    (Form.COMMA_OR_THOUSANDS, re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")),
    (Form.POINT, re.compile(rf"[+-]?((\d+|{_BY_COMMAS})(\.\d*)?|\.\d+){_EXPONENT}")),
    (Form.COMMA, re.compile(rf"[+-]?((\d*|{_BY_POINTS}),\d+{_EXPONENT}|{_BY_POINTS})")),
]
# The minus sign, dashes, and the full-width characters of East Asian keyboards.
_AS_ASCII = {ord("−"): "-", ord("–"): "-"} | {0xFEE0 + at: chr(at) for at in range(0x21, 0x7F)}
_GROUPING = re.compile(rf"(?<=\d)[{GROUPING}](?=\d{{3}})")
_WITH_UNIT = re.compile(
    r"""([-+−]?) ([$€£¥]?) \s? ([-+−]? [.,]?\d (?:[\d.,'’\s]*?\d)?? (?:[eE][+-]?\d+)?) \s*
    \[? ((?: (?:[^\W\d_]|[%‰°℃℉$€£¥/]|(?<=\s)1/) [\w%°/^·*.()-]{0,11}
        (?:\ [^\W\d_]\w{0,2})? )?) \]?""",
    re.VERBOSE,
)


def parsing_query(source: str, columns: Sequence[str], others: Sequence[str], marks: str) -> str:
    """SQL that reads the plain numbers, which are nearly all, in text columns, for `parsed_cells`.

    `marks` are those of `.,_` that a cell may hold: each takes time to look for.
    """

    def plain(c: str) -> str:
        number = f"replace({c}, ',', '.')" if "," in marks else c
        # DuckDB would read 1_000, and is slow to fail on an empty cell.
        tried = f"{c} <> ''" + f" AND NOT contains({c}, '_')" * ("_" in marks)
        return f"CASE WHEN {tried} THEN try_cast({number} AS DOUBLE) END"

    def form(c: str) -> str:
        length = f"CASE WHEN suffix({c}, ' ') THEN strlen(rtrim({c})) ELSE strlen({c}) END"
        marked = "".join(
            f""" WHEN contains({c}, '{mark}') THEN CASE {length} - strpos({c}, '{mark}')
                WHEN 3 THEN {in_doubt} ELSE {sure} END"""
            for mark, (sure, in_doubt) in _MARKED.items()
            if mark in marks
        )
        return f"(CASE WHEN {c}_value IS NULL THEN {Form.TEXT}{marked} ELSE 0 END)::TINYINT"

    values = "".join(f", {plain(c)} AS {c}_value" for c in columns)
    outputs = [
        f"{c}_value, {form(c)} AS {c}_form, "
        f"CASE WHEN {c}_value IS NULL AND {c} <> '' THEN {c} END AS {c}_text"
        for c in columns
    ]
    return f"SELECT {', '.join([*outputs, *others])} FROM (SELECT *{values} FROM {source})"


def parsed_cells(found: Mapping[str, Any], column: str) -> Cells:
    """A lone mark is read as a decimal mark; `decimal_mark` says when that must be undone."""
    values, texts = np.ma.filled(found[f"{column}_value"], np.nan), found[f"{column}_text"]
    forms = found[f"{column}_form"]
    # Three decimals could be thousands only after one to three digits.
    for sure, in_doubt in _MARKED.values():
        if (rows := forms == in_doubt.value).any():
            forms[rows & ((np.abs(values) < 1) | (np.abs(values) >= 1000))] = sure
    forms[np.isnan(values) & np.ma.getmaskarray(texts)] = Form.MISSING
    return Cells.of(values, forms, np.ma.getdata(texts))


def parse_number(text: str) -> tuple[float, Form]:
    if text.casefold() in MISSING:
        return math.nan, Form.MISSING
    if len(text) > LONGEST_VALUE:
        return math.nan, Form.TEXT
    if text[0] == "(" and text[-1] == ")":
        text = "-" + text[1:-1]
    elif text[-1] == "-":
        text = "-" + text[:-1]
    text = _GROUPING.sub("", text if text.isascii() else text.translate(_AS_ASCII))
    for form, pattern in _FORMS:
        if pattern.fullmatch(text):
            if form in (Form.COMMA, Form.COMMA_OR_THOUSANDS):
                text = text.replace(".", "").replace(",", ".")
            return float(text.replace(",", "")), form
    return math.nan, Form.TEXT


def parse_numbers(texts: list[str]) -> Cells:
    texts = list(map(cell_text, texts))
    parsed = np.array(list(map(parse_number, texts)), dtype=float).reshape(-1, 2)
    return Cells.of(parsed[:, 0].copy(), parsed[:, 1], texts)


def parse_measure(text: str) -> tuple[float, Form, str]:
    """A number and its unit, which is "" if it has none."""
    number, form = parse_number(text)
    if form == Form.TEXT and len(text) <= LONGEST_VALUE:
        match = _WITH_UNIT.fullmatch(text)
        if match and (match[2] or match[4]):
            number, form = parse_number(match[1] + match[3])
            if form != Form.TEXT:
                return number, form, normalize("NFKC", match[2] + match[4]).replace(" ", "")
    return number, form, ""


def parse_cell(cell: object) -> tuple[float, Form, str]:
    """As `parse_measure`, for a text or for what JSON holds."""
    if isinstance(cell, float):
        return cell, Form.MISSING if math.isnan(cell) else Form.NUMBER, ""
    return parse_measure(cell_text(cell))


def has_units(with_unit: int, filled: int) -> bool:
    """Whether enough cells have a unit for them to be readings, and not remarks."""
    return with_unit > LEAST_UNIT_SHARE * filled


def read_units(cells: Cells) -> None:
    """Read `7.2 kPa` as 7.2 if the whole column has that unit. `units` lists those seen."""
    if cells.codes is None or not cells.texts:
        return
    uses = np.bincount(cells.codes[cells.codes >= 0], minlength=len(cells.texts))
    parsed, unit_of, units = [], {}, Counter[str]()
    for code, (text, count) in enumerate(zip(cells.texts, uses.tolist(), strict=True)):
        number, form, unit = parse_measure(text)
        parsed.append((number, form))
        if unit and count:
            unit_of[code] = unit
            units[unit] += count
    bare = cells.values[cells.forms < Form.MISSING]
    if not has_units(units.total(), uses.sum() + len(bare)):
        return
    cells.units = [unit for unit, _ in units.most_common()]
    if len(np.unique(bare)) > MOST_BARE_VALUES:
        cells.units.append("")
    if len(cells.units) == 1:
        values, forms = np.array(parsed, dtype=float).T
        cells.reread(lambda texts: Cells.of(values, forms, texts))
    else:
        odd = [code for code, unit in unit_of.items() if unit != cells.units[0]]
        rows = np.isin(cells.codes, odd) if odd else cells.forms < Form.MISSING
        cells.odd_unit_row = int(np.argmax(rows))


def count_forms(forms: Forms) -> Ints:
    if len(forms) and (forms == forms[0]).all():
        return np.where(np.arange(len(Form)) == forms[0], len(forms), 0)
    return np.bincount(forms, minlength=len(Form))


def decimal_mark(*form_counts: Ints) -> str | None:
    """The mark shown by the first count of forms that shows any, unless it shows both."""
    for counts in form_counts:
        points, commas = counts[Form.POINT], counts[Form.COMMA]
        if points or commas:
            return "." if points > 10 * commas else "," if commas > 10 * points else None
    return None


def thousands(own: Ints, mark: str | None, separator: str) -> dict[Form, bool]:
    """The forms, among those counted in a column, whose lone mark is not plainly a decimal mark:
    True if it sets off thousands, and False if that is in doubt."""
    # A point is the usual mark; 987 and 1.234 between semicolons do leave it in doubt.
    doubt = own[Form.COMMA_OR_THOUSANDS] or own[Form.COMMA] or (separator == ";") * own[Form.NUMBER]
    return {
        form: mark is not None
        for lone, (_, form) in reversed(_MARKED.items())
        if own[form] and mark != lone and (mark or doubt)
    }


def mark_in_doubt(number: float, form: Form, column: str) -> str:
    example = f"{number:.3f}".replace(".", "," if form == Form.COMMA_OR_THOUSANDS else ".")
    return (
        f"{example!r} in column {column!r} could have a decimal mark or a thousands separator; "
        "give --decimal , or --decimal ."
    )
