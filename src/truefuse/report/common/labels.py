"""Methods' labels in figures. They stay text, but for those that a scenario calls `maths`."""

import textwrap
from collections.abc import Collection

from matplotlib.figure import Figure
from matplotlib.text import Text

_NO_WIDTH = "\u200b"
_LINE = 30  # characters


def folded(label: str, maths: Collection[str] = ()) -> str:
    """The label, which may have a remark after it, as a legend or a title takes it."""
    text = label if _maths_in(label, maths) else textwrap.fill(label, _LINE)
    return _NO_WIDTH * text.startswith("_") + text  # or else a legend would leave it out


def typeset(figure: Figure, maths: Collection[str]) -> Figure:
    """Set these labels as maths. What follows one, such as a swept value, stays text."""
    for text in figure.findobj(Text) if maths else ():
        if label := _maths_in(text.get_text().removeprefix(_NO_WIDTH), maths):
            before, _, after = text.get_text().partition(label)
            text.set(text=before + label + after.replace("$", r"\$"), parse_math=True)
    return figure


def _maths_in(text: str, maths: Collection[str]) -> str:
    """The label that the text consists of, but for a remark in brackets or on further lines."""
    found = [label for label in maths if f"{text}\n".startswith((f"{label}\n", f"{label} ("))]
    return max(found, key=len, default="")
