"""The options for what the owner knows, which `check` and `watch` share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Tolerance = Annotated[
    list[str] | None,
    Option(
        metavar="SIZE",
        help="Such as 0.5 or 2%, or QUANTITY=SIZE. A lasting error counts only beyond it.",
    ),
]
Limits = Annotated[
    list[str] | None,
    Option(metavar="LOW:HIGH", help="Such as 2:8 or :8, or QUANTITY=LOW:HIGH."),
]
Hold = Annotated[
    list[str] | None,
    Option(metavar="LENGTH", help="How long outside the limits, such as 30min; else a few rounds."),
]
Group = Annotated[
    list[str] | None,
    Option(metavar="NAME=PATTERN", help="These nodes are each other's peers; repeatable."),
]
Site = Annotated[
    Path | None,
    Option(metavar="FILE", help="A site.toml: all this for each quantity, and how to read it."),
]
