"""Users' text in Rich's tables."""

from rich.text import Text

from truefuse.common.text import printable


def plain(text: str, style: str = "") -> Text:
    """Never markup, and no escape sequence reaches the terminal."""
    return Text(printable(text), style)
