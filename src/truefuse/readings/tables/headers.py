"""Headers of several rows, such as a row of devices over a row of their channels."""

from collections import Counter
from itertools import combinations

from truefuse.readings.tables.layout import (
    MAX_SUBHEADERS,
    Rows,
    count_subheaders,
    is_value,
    looks_like_date,
)

Titles = tuple[tuple[str, ...], ...]  # for each column, its cell in each row of the header


def whole_header(rows: Rows, number: int) -> tuple[list[str], Titles]:
    """The columns' names, given the row that is most like names.

    Where that row alone does not tell the columns apart, the fewest rows that do are joined.
    """
    names = rows[number]
    start = number + 1 + count_subheaders(rows[number + 1 :])
    body = [row for row in rows[start : start + 20] if any(row)]
    width = len(names)
    block = [_fitted(row, width) for row in rows[number:start] if any(row)]
    dated = {at for at in range(width) if any(looks_like_date(r[at]) for r in body if r[at:])}
    filled = [at for at in range(width) if any(is_value(r[at]) for r in body if r[at:])]
    filled = [at for at in filled if at not in dated and (at or names[at])]
    counts = Counter(names[at] for at in filled)
    unclear = [at for at in filled if counts[names[at]] > 1 or not names[at]]
    above = _rows_above(rows, number, width)
    for size in range(1, MAX_SUBHEADERS) if unclear else ():
        for chosen in combinations(range(len(above) + len(block)), size + 1):
            layers = [[*above, *block][at] for at in chosen]
            # A name that is merged over several columns stands only in the first.
            layers = [*(_spread(row, dated) for row in layers[:-1]), layers[-1]]
            joined = [" ".join(dict.fromkeys(filter(None, c))) for c in zip(*layers, strict=True)]
            if len({joined[at] for at in filled} - {""}) < len(filled):
                continue
            if 4 * len(unclear) < len(filled):
                joined = [joined[at] if at in unclear else names[at] for at in range(width)]
            for at in dated:
                joined[at] = next(filter(None, (row[at] for row in reversed(layers))), "")
            others = [row for at, row in enumerate([*above, *block]) if at > chosen[-1]]
            return joined, tuple(zip(*layers, *others, strict=True))
    return names, tuple(zip(*block, strict=True))


def sensor_names(columns: list[str], titles: Titles, chosen: list[int]) -> list[str]:
    """Of joined names, only the rows that differ: `WR4 Pac` among the `Pac` is WR4."""
    names = [columns[at] for at in chosen]
    if not titles or len(chosen) < 2:
        return names
    rows = [
        row
        for row in zip(*(titles[at] for at in chosen), strict=True)
        if len(set(row)) > 1 and all(f" {c} " in f" {n} " for c, n in zip(row, names, strict=True))
    ]
    if not all(columns[at] != titles[at][0] for at in chosen):
        return names
    short = [" ".join(filter(None, cells)) for cells in zip(*rows, strict=True)]
    return short if len(set(short) - {""}) == len(names) else names


def _rows_above(rows: Rows, number: int, width: int) -> Rows:
    """Titles have one cell, or a gap below them."""
    above: Rows = []
    for row in reversed(rows[max(number - MAX_SUBHEADERS, 0) : number]):
        if sum(map(bool, row)) < 2 or any(row[width:]):
            break
        above.insert(0, _fitted(row, width))
    return above


def _fitted(row: list[str], width: int) -> list[str]:
    return [cell.replace("\n", " ") for cell in row[:width]] + [""] * (width - len(row))


def _spread(row: list[str], dated: set[int]) -> list[str]:
    spread = list(row)
    for at in range(1, len(row)):
        if not row[at] and not dated & {at - 1, at}:
            spread[at] = spread[at - 1]
    return spread
