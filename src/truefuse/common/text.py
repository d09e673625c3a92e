"""Users' text and numbers on their way to a reader."""

import math
from collections.abc import Iterable


def printable(text: str) -> str:
    """With control characters spelt out, so that no escape sequence acts."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def amount(value: float) -> str:
    """Three digits, without an exponent where people would not write one."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if 1000 <= abs(rounded) < 1e9 else f"{rounded:g}"


def beside(value: float, other: float) -> str:
    """With enough digits to tell it from the other."""
    apart = abs(value - other)
    if not 0 < apart < abs(value) / 10:
        return amount(value)
    digits = min(math.ceil(math.log10(abs(value) / apart)) + 2, 12)
    return f"{float(f'{value:.{digits}g}'):.12g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def some(names: Iterable[str], most: int = 5) -> str:
    names = list(names)
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)
