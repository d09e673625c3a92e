"""What Windows does differently. Tests set `WINDOWS` to take its branches on any system."""

import os
import re
import sys
from typing import IO

WINDOWS = sys.platform == "win32"

# From Microsoft's "Naming Files, Paths, and Namespaces". A device's name is reserved with any
# extension.
_RESERVED = re.compile(
    r'[<>:"|?*]|^(con|conin\$|conout\$|prn|aux|nul|(com|lpt)[1-9¹²³]) *(\.|$)', re.IGNORECASE
)


def take_standard_input() -> IO[bytes]:
    """Standard input, for a thread to wait on. Call it once.

    On Windows, loading NumPy or SciPy inspects descriptor 0, and hangs while a thread is reading
    a pipe there (NumPy's issue 24290). So the input moves to another descriptor.
    """
    if not WINDOWS:
        return open(0, "rb", closefd=False)
    moved = os.dup(0)
    with open(os.devnull, "rb") as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)
    return open(moved, "rb", closefd=False)


def is_reserved_name(name: str) -> bool:
    """Whether this system forbids the name for a file or a folder."""
    return WINDOWS and bool(_RESERVED.search(name))
