"""Users' own code, named as `path/to/file.py:name`."""

import runpy
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from truefuse.common.errors import TruefuseError, unknown_name


def names_a_file(name: str) -> bool:
    return name.rpartition(":")[0].endswith(".py")


def load_function(name: str) -> Callable[..., Any]:
    """Run the file, and return its function. The name must come from the user."""
    file, _, function = name.rpartition(":")
    if not Path(file).is_file():
        raise TruefuseError(f"{file}: no such file")
    try:
        defined = runpy.run_path(file)
    except Exception as error:
        raise users_error(error, file) from error
    if not callable(defined.get(function)):
        raise unknown_name(f"function in {file}", function, filter(str.islower, defined))
    return defined[function]  # type: ignore[no-any-return]


def users_error(error: Exception, what: str) -> TruefuseError:
    """An exception from a user's code as one line, with the last place in it that ran."""
    package = Path(__file__).parents[1]
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [f for f in frames if f.filename[0] != "<" and package not in Path(f.filename).parents]
    place = f"{theirs[-1].filename}, line {theirs[-1].lineno}" if theirs else what
    return TruefuseError(f"{place}: {type(error).__name__}: {error}")
