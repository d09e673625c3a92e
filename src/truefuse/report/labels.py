"""Methods' labels in figures. They stay text, but for those that a scenario calls `maths`."""

import textwrap
from collections.abc import Collection

from matplotlib.figure import Figure
from matplotlib.text import Text

_NO_WIDTH = "\u200b"
_LINE = 30  # characters


def folded(label: str, maths: Collection[str] = ()) -> str:
    """The label, which may have a remark after it, as a legend or a title takes it."""
    text = label if _is_maths(label, maths) else textwrap.fill(label, _LINE)
    return _NO_WIDTH * text.startswith("_") + text  # or else a legend would leave it out


def typeset(figure: Figure, maths: Collection[str]) -> Figure:
    """Set what stands between dollar signs in these labels as maths."""
    for text in figure.findobj(Text) if maths else ():
        if _is_maths(text.get_text().removeprefix(_NO_WIDTH), maths):
            text.set_parse_math(True)
    return figure


def _is_maths(text: str, maths: Collection[str]) -> bool:
    return text.startswith(tuple(maths))
