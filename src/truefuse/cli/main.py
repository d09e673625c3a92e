"""The `truefuse` command. Each subcommand imports what it needs only when it runs."""

import io
import sys
from typing import Annotated, NoReturn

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
from truefuse.common.errors import TruefuseError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command()(demo.demo)
app.command()(check.check)
app.command()(note.note)
app.command()(simulate.simulate)
app.command()(reproduce.reproduce)
app.command()(arena.arena)
app.command()(cluster.cluster_key)
app.command()(fit.fit)
app.command()(watch.watch)
app.command()(status.status)
app.command()(node.node)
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
    if isinstance(sys.stdout, io.TextIOWrapper):  # Its encoding may lack a letter of a name.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="truefuse")
    except TruefuseError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))


def _fail(message: str) -> NoReturn:
    print("error:", " ".join(message.splitlines()), file=sys.stderr)
    sys.exit(1)
