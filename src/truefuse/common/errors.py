"""The error that users see."""

import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

from truefuse.common import platforms


class TruefuseError(ValueError):
    """Bad input or a bad outcome, in one line that says what and where."""


# What a command reports in one line. Any other exception is a bug, and keeps its traceback.
EXPECTED_ERRORS = TruefuseError, OSError, MemoryError


def error_line(error: Exception) -> str:
    """One of `EXPECTED_ERRORS` as the line that a command ends with."""
    text = str(error)
    if isinstance(error, MemoryError):
        text = "this machine ran out of memory; close other programs, or try a smaller job"
    elif isinstance(error, OSError) and error.filename:
        text = f"{error.filename}: {error.strerror}"
        if platforms.WINDOWS and isinstance(error, PermissionError):
            text += "; if it is open in another program, such as Excel, close it and try again"
    elif isinstance(error, OSError) and error.errno == errno.ENOSPC:  # see `writing_to`
        text = f"standard output: {error.strerror}"
    return "error: " + " ".join(text.splitlines())


@contextmanager
def writing_to(path: os.PathLike[str]) -> Iterator[None]:
    """Name `path` in an `OSError`. A failed write names no file, or only a temporary one."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None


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
