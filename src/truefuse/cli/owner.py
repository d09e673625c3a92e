"""The options for what the owner knows, which `check` and `watch` share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Tolerance = Annotated[
    list[str] | None,
    Option(
        metavar="SIZE",
        help="The error that you accept, such as 0.5, 2% or temperature=0.5.",
    ),
]
Limits = Annotated[
    list[str] | None,
    Option(
        metavar="LOW:HIGH", help="The allowed range of readings, such as 2:8, :8 or humidity=:90."
    ),
]
Hold = Annotated[
    list[str] | None,
    Option(metavar="LENGTH", help="How long readings may stay outside --limits, such as 30min."),
]
Group = Annotated[
    list[str] | None,
    Option(metavar="NAME=PATTERN", help="Compare these sensors only with each other. Repeatable."),
]
Site = Annotated[
    Path | None,
    Option(metavar="FILE", help="Take settings from a site.toml, which check --out writes."),
]
