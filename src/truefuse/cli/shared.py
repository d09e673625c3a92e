"""Options, JSON output and a progress bar that several commands share."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from truefuse.common.errors import TruefuseError

Threads = Annotated[int | None, typer.Option(metavar="N", help="Cores to use; all by default.")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="Write figures and tables here.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]


class Command(TyperCommand):
    """Its help leaves out the Python types, such as `<list[Path]>`, that Typer gives arguments."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        for kind in "argument", "option":
            own = [param for param in self.get_params(ctx) if param.param_type_name == kind]
            if rows := list(filter(None, (param.get_help_record(ctx) for param in own))):
                with formatter.section(f"{kind.title()}s"):
                    formatter.write_dl([(re.sub(" <.*>$", "", name), text) for name, text in rows])


def print_json(document: object, indent: int | None = None) -> None:
    """In ASCII with escapes, which every encoding and PowerShell's pipes leave intact.

    msgspec goes first, as it writes structs and times, and NaN as null.
    """
    import msgspec

    print(json.dumps(json.loads(msgspec.json.encode(document)), indent=indent))


def require_folder(out: Path | None) -> None:
    """Refuse a hopeless `--out` before the work, not after it."""
    for path in [out, *out.parents] if out else []:
        if path.exists() and not path.is_dir():
            raise TruefuseError(f"{path} is a file; --out needs a folder")
    if out:
        from truefuse.common.output import read_manifest

        read_manifest(out)


@contextmanager
def progress(what: str, total: float | None = 1) -> Iterator[Callable[[float], None]]:
    """A bar on standard error, if that is a terminal. Call the result with each amount done."""
    from rich.console import Console
    from rich.progress import Progress

    errors = Console(stderr=True)
    with Progress(console=errors, transient=True, disable=not errors.is_terminal) as bar:
        task = bar.add_task(what, total=total)
        yield lambda done: bar.advance(task, done)
