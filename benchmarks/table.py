"""What a benchmark reports."""

from typing import NamedTuple


class Row(NamedTuple):
    case: str
    measured: str
    target: str
    met: bool
