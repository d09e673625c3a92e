"""The error that users see."""

from collections.abc import Iterable
from difflib import get_close_matches


class TruefuseError(ValueError):
    """Bad input or a bad outcome, in one line that says what and where."""


def unknown_name(kind: str, name: object, valid: Iterable[object]) -> TruefuseError:
    """The error for a misspelt name: it gives the nearest valid one, or else the choices."""
    choices = {str(choice).casefold(): str(choice) for choice in valid}
    if nearest := get_close_matches(str(name).casefold(), choices, n=1):
        hint = f"did you mean {choices[nearest[0]]!r}?"
    elif choices:
        shown = [repr(choice) for choice in choices.values()]
        hint = "choose from " + ", ".join(shown[:20]) + (", ..." if shown[20:] else "")
    else:
        hint = "there are none to choose from"
    return TruefuseError(f"unknown {kind} {name!r}; {hint}")
