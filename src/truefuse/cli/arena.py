"""`truefuse arena`."""

import json
from typing import Annotated

import typer

from truefuse.cli.shared import AsJson, Out, Threads, progress, require_folder
from truefuse.common.errors import TruefuseError


def arena(
    add: Annotated[
        list[str] | None,
        typer.Option(
            metavar="METHOD",
            help="Enter your own, as 'file.py:function key=value'; key=[1,2] is searched. "
            "May be repeated.",
        ),
    ] = None,
    methods: Annotated[
        str | None, typer.Option(metavar="A,B", help="Only these of the built-in methods.")
    ] = None,
    attacks: Annotated[
        str | None, typer.Option(metavar="A,B", help="Only these attacks, or file.py:function.")
    ] = None,
    seeds: Annotated[int, typer.Option(metavar="N", help="Networks to score on.")] = 10,
    search_seeds: Annotated[
        int, typer.Option(metavar="N", help="Other networks, to find settings and worst cases on.")
    ] = 2,
    rounds: Annotated[int, typer.Option(metavar="N", help="Rounds in a run.")] = 1500,
    majority: Annotated[
        bool, typer.Option("--majority", help="Instead, raise the share of liars to 80%.")
    ] = False,
    threads: Threads = None,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Set methods against attacks, each pair at the attack's worst size and probability."""
    from truefuse.common.output import write_folder
    from truefuse.report import arena as report
    from truefuse.simulation.arena import tournament
    from truefuse.simulation.arena.majority import Majority, past_the_majority

    require_folder(out)
    if majority and (methods is not None or attacks is not None):
        raise TruefuseError("--majority has its own methods and attacks; --add enters another")
    with progress("Searching") as advance:
        found: Majority | tournament.Arena
        if majority:
            found = past_the_majority(add or [], seeds, rounds, threads, advance)
        else:
            rows, columns = _names(methods), _names(attacks)
            sizes = (seeds, search_seeds, rounds)
            found = tournament.arena(add or [], rows, columns, *sizes, threads, advance)
    if as_json:
        print(json.dumps(found.summary(), allow_nan=False))
    elif isinstance(found, Majority):
        report.print_majority(found)
    else:
        report.print_arena(found)
    if out:
        files = (
            report.majority_files(found)
            if isinstance(found, Majority)
            else report.arena_files(found)
        )
        write_folder(out, files)
        typer.echo(f"Wrote {out / next(iter(files))}", err=True)


def _names(listed: str | None) -> list[str] | None:
    return None if listed is None else [name.strip() for name in listed.split(",") if name.strip()]
