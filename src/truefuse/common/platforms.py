"""What Windows does differently. Tests set `WINDOWS` to take its branches on any system."""

import re
import sys

WINDOWS = sys.platform == "win32"

# From Microsoft's "Naming Files, Paths, and Namespaces". A device's name is reserved with any
# extension.
_RESERVED = re.compile(
    r'[<>:"|?*]|^(con|conin\$|conout\$|prn|aux|nul|(com|lpt)[1-9¹²³]) *(\.|$)', re.IGNORECASE
)


def is_reserved_name(name: str) -> bool:
    """Whether this system forbids the name for a file or a folder."""
    return WINDOWS and bool(_RESERVED.search(name))
