"""Codes for no reading: exact values that recur far outside all that the rest of a column holds.

Distances are in spans: the width of the rest of the column's different values. Counting each value
once keeps a night of zeros, or the code itself, from setting the scale.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from truefuse.common.arrays import Bools, Floats, Ints
from truefuse.readings.tables.cells import Cells, Form
from truefuse.readings.tables.numbers import parse_number

# How far out a value must lie. The more it looks like a code, the less.
LONG_CODE_SPANS = 0.1  # 9999 or 6553.5, which no real reading hits repeatedly
SHORT_CODE_SPANS = 1.0  # 99.9 or 255, at which a sensor could be stuck
SHARED_SPANS = 1.0  # any value that most nodes come back to
ANY_VALUE_SPANS = 10.0  # any other, where nearer ones are left to be found as a stuck sensor

LEAST_TIMES = 2  # different ones at which a value recurs, if it looks like a code
LEAST_TIMES_OF_ANY = 5
LEAST_RETURNS = 3  # separate stretches in which the nodes share a value
LEAST_VALUES = 20  # with fewer, a column may hold settings, and one far out is just another
SPIKE_SHARE = 0.01  # of the different values at each end, which do not widen the span
MOST_NEIGHBOURS = 0.1  # other rows near a code, as a share of its own; a clipping limit has many
MOST_CANDIDATES = 12
SAMPLE = 5000

# Nines or eights, and the ends of 8, 16 and 32 bits, with the point anywhere.
_CODE_DIGITS = re.compile(
    r"9{2,}8?|8{3,}|[67]999|127|128|255|3276[678]|6553[456]|214748364[78]|429496729[45]"
)
# Above zero, such round numbers are limits and settings.
_ROUND_CODE = re.compile(r"-([1-9]00|10{3,})")


def declared_numbers(code: str, mark: str) -> list[float]:
    """The number that a code spells, also as 32 bits would store it; none if it is a text."""
    number, form = parse_number(code.strip())
    if form == Form.COMMA_OR_THOUSANDS and mark == ".":
        number = round(number * 1000)
    return [number, float(_single(number))] if form < Form.MISSING else []


def blank_declared(cells: Cells, codes: Sequence[str], mark: str) -> dict[str, Ints]:
    """Empty the cells that hold these numbers or texts, and return the rows of each."""
    found = {}
    for code in codes:
        if numbers := declared_numbers(code, mark):
            holds = np.isin(cells.values, numbers)
        elif cells.codes is not None:
            same = [text.casefold() == code.strip().casefold() for text in cells.texts]
            holds = np.array([*same, False])[cells.codes]
        else:
            continue
        if holds.any():
            found[code] = np.flatnonzero(holds)
            cells.blank(found[code])
    return found


@np.errstate(over="ignore")
def find_codes(values: Floats, times: Floats, nodes: Any, response: Floats | None) -> list[float]:
    """The codes in a column. For an input, `response` may confirm that a far value is real."""
    if _extremes_never_repeat(values):
        return []
    ordered = np.sort(values)
    ordered = ordered[np.searchsorted(ordered, -np.inf, "right") : np.searchsorted(ordered, np.inf)]
    new = np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)]
    if new.all():
        return []
    distinct = ordered[new]
    ends = max(MOST_CANDIDATES, int(SPIKE_SHARE * len(distinct)))
    outer = np.unique(np.append(distinct[:ends], distinct[-ends:]))
    counts = _count_between(ordered, outer, outer)
    candidates = [
        float(outer[at]) for at in np.argsort(-counts)[: 3 * MOST_CANDIDATES] if counts[at] > 1
    ]
    candidates = [value for value in candidates if value != 0]
    centre = float(distinct[len(distinct) // 2])
    # One code must not widen the range against which another is measured.
    code_like = {value for value in candidates if _code_digits(value)}
    codes: list[float] = []
    for value in sorted(candidates, key=lambda value: -abs(value - centre)):
        apart = np.array(sorted({value, *code_like, *codes}))
        rest = _Rest(distinct, np.searchsorted(distinct, apart))
        if rest.count < 2 or rest.low <= value <= rest.high:
            code_like.discard(value)
            continue
        gap = max(rest.low - value, value - rest.high)
        reach = min(gap, abs(value)) / 2  # so never as far as zero, which is a reading
        near = apart[np.abs(apart - value) <= reach]
        neighbours = _count_between(ordered, value - reach, value + reach)
        neighbours -= _count_between(ordered, near, near).sum()
        alone = neighbours <= MOST_NEIGHBOURS * _count_between(ordered, value, value)
        if alone and _is_code(
            value, gap / (rest.high - rest.low), rest, values, times, nodes, response
        ):
            codes.append(value)
        else:
            code_like.discard(value)
    return sorted(codes)


def format_code(code: float) -> str:
    """Without the digits that storage in 32 bits adds."""
    short = f"{code:.7g}"
    stored = float(_single(float(short))) == code and (code % 1 or abs(code) > 1e15)
    return short if stored else f"{code:.15g}"


def _single(number: float) -> np.float32:
    with np.errstate(over="ignore"):
        return np.float32(number)


class _Rest:
    """The extent of sorted different values without some of them, and without a few spikes."""

    def __init__(self, distinct: Floats, without: Ints) -> None:
        self.count = len(distinct) - len(without)
        self.low = self.high = np.nan
        if self.count:
            spikes = int(SPIKE_SHARE * self.count)
            ranks = np.array([spikes, self.count - 1 - spikes])
            ranks += np.searchsorted(without - np.arange(len(without)), ranks, "right")
            self.low, self.high = distinct[ranks].tolist()


def _extremes_never_repeat(values: Floats) -> bool:
    """Most columns need no sorting: nothing recurs beyond what a sample of them spans."""
    if len(values) < 20 * SAMPLE:
        return False
    sample = np.unique(values[:: len(values) // SAMPLE])
    sample = sample[np.isfinite(sample)]
    if len(sample) < SAMPLE / 2:
        return False
    spikes = int(SPIKE_SHARE * len(sample))
    ends = np.sort(values[(values < sample[spikes]) | (values > sample[-1 - spikes])])
    return not (ends[1:] == ends[:-1]).any()


def _is_code(
    value: float,
    spans: float,
    rest: _Rest,
    values: Floats,
    times: Floats,
    nodes: Any,
    response: Floats | None,
) -> bool:
    digits = _code_digits(value)
    if digits:
        needed = LONG_CODE_SPANS if digits > 3 else SHORT_CODE_SPANS
        needed = ANY_VALUE_SPANS if rest.count < LEAST_VALUES and digits <= 3 else needed
        # A wide positive range does not make a large negative value plausible.
        far_below_zero = value <= min(-99, 2 * rest.low)
        if _ROUND_CODE.fullmatch(format_code(value)):
            far_below_zero &= rest.count >= LEAST_VALUES
        if spans < needed and not far_below_zero:
            return False
        return len(pd.unique(times[values == value])) >= LEAST_TIMES
    if spans < SHARED_SPANS or rest.count < LEAST_VALUES:
        return False
    rows = values == value
    when = np.unique(times[rows])
    if len(when) < LEAST_TIMES_OF_ANY or _confirmed_by_response(rows, response):
        return False
    if spans >= ANY_VALUE_SPANS:
        return True
    returns = 1 + np.count_nonzero(np.diff(np.searchsorted(np.unique(times), when)) > 1)
    return bool(
        returns >= LEAST_RETURNS and 2 * len(pd.unique(nodes[rows])) > len(pd.unique(nodes))
    )


def _confirmed_by_response(rows: Bools, response: Floats | None) -> bool:
    """A pump's one running speed is far from its speeds at rest, and so is its power then."""
    if response is None:
        return False
    own, others = (part[np.isfinite(part)] for part in (response[rows], response[~rows]))
    if not len(own) or not len(others):
        return False
    low, high = np.quantile(others, [SPIKE_SHARE, 1 - SPIKE_SHARE])
    return bool(np.abs(np.median(own) - (low + high) / 2) > high - low)


def _code_digits(value: float) -> int:
    """How many digits it has, if they are those of a usual code; or else 0."""
    if abs(value) >= 1e20:  # the largest number of some format
        return 20
    if _ROUND_CODE.fullmatch(format_code(value)):
        return 3  # It counts as a short code, however many zeros it has.
    digits = re.sub(r"\D", "", format_code(value)).lstrip("0")
    return len(digits) if _CODE_DIGITS.fullmatch(digits) else 0


def _count_between(ordered: Floats, low: Any, high: Any) -> Any:
    return np.searchsorted(ordered, high, "right") - np.searchsorted(ordered, low)
