"""The `truefuse` command. Each subcommand imports what it needs only when it runs."""

import io
import os
import sys
from typing import Annotated

import typer

from truefuse.cli import (
    arena,
    check,
    cluster,
    demo,
    fit,
    network,
    node,
    note,
    reproduce,
    simulate,
    status,
    watch,
)
from truefuse.cli.shared import Command
from truefuse.common import platforms
from truefuse.common.errors import EXPECTED_ERRORS, error_line

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command(cls=Command)(demo.demo)
app.command(cls=Command)(check.check)
app.command(cls=Command)(note.note)
app.command(cls=Command)(simulate.simulate)
app.command(cls=Command)(reproduce.reproduce)
app.command(cls=Command)(arena.arena)
app.command(cls=Command)(cluster.cluster_key)
app.command(cls=Command)(fit.fit)
app.command(cls=Command)(watch.watch)
app.command(cls=Command)(status.status)
app.command(cls=Command)(node.node)
app.add_typer(network.app, name="network")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"truefuse {version('truefuse')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Estimation across sensor networks that stays right when some sensors lie."""


def main() -> None:
    _set_encoding(sys.stdout)
    _set_encoding(sys.stderr)
    try:
        try:
            app(_arguments(), prog_name="truefuse")
        finally:
            _flush_output()
    except EXPECTED_ERRORS as error:
        print(error_line(error), file=sys.stderr)
        sys.exit(1)


def _set_encoding(stream: object) -> None:
    """Files and pipes get UTF-8 in any locale. A terminal gets escapes for letters it lacks."""
    if isinstance(stream, io.TextIOWrapper):
        keep = stream.isatty() or os.environ.get("PYTHONIOENCODING")
        stream.reconfigure(encoding=None if keep else "utf-8", errors="backslashreplace")


def _arguments() -> list[str]:
    """Left to itself, Typer on Windows would expand `--columns "inv*"` into the names of files.

    The reader of logs expands patterns of files itself. That leaves `~`, which Windows shells keep.
    """
    home = ("~/", "~\\") if platforms.WINDOWS else ()
    return [os.path.expanduser(word) if word.startswith(home) else word for word in sys.argv[1:]]  # noqa: PTH111


def _flush_output() -> None:
    """Now, so that a full disk gives an error line, and not Python's own message at exit."""
    if sys.stdout:
        try:
            sys.stdout.flush()
        except OSError:
            sys.stdout = None
            raise
