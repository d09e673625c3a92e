"""`truefuse arena`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from truefuse.cli.shared import AsJson, Out, Threads, progress, require_folder
from truefuse.common.errors import TruefuseError

# The options that each mode takes; any other would be ignored, so it is refused.
_TAKES = {
    "": {"methods", "attacks", "seeds", "search_seeds", "rounds"},
    "--majority": {"seeds", "rounds"},
    "--traffic": {"seeds", "rounds"},
    "--search": {"trials", "dims", "kinds", "without", "seed", "rounds"},
    "--retry": set(),
}


def _count(text: str) -> Any:
    return typer.Option(metavar="N", help=text)


def _list(text: str) -> Any:
    return typer.Option(metavar="A,B", help=text)


def arena(
    add: Annotated[
        list[str] | None,
        typer.Option(
            metavar="METHOD",
            help="Add a method, as 'NAME key=value' or 'file.py:function key=value'. With "
            "key=[1,2], the best value is used. May be repeated. With --search or --retry, it "
            "replaces trust.",
        ),
    ] = None,
    methods: Annotated[str | None, _list("Run only these built-in methods.")] = None,
    attacks: Annotated[
        str | None, _list("Run only these attacks; yours is file.py:function.")
    ] = None,
    seeds: Annotated[int | None, _count("Random networks to score on; 10 by default.")] = None,
    search_seeds: Annotated[
        int | None, _count("Other networks, to choose options and worst cases on; 2 by default.")
    ] = None,
    rounds: Annotated[int | None, _count("Rounds in a run; 1500, or 2000 for --traffic.")] = None,
    majority: Annotated[
        bool, typer.Option("--majority", help="Show the error as the share of liars grows to 80%.")
    ] = False,
    traffic: Annotated[
        bool, typer.Option("--traffic", help="Show the error against the traffic sent.")
    ] = False,
    search: Annotated[
        bool,
        typer.Option("--search", help="Let an optimiser look for one method's worst case."),
    ] = False,
    trials: Annotated[
        int | None, _count("For --search: trials of each kind; 2000 by default.")
    ] = None,
    dims: Annotated[
        str | None, _list("For --search: dimensions; 1,2,3,5,10,20 by default.")
    ] = None,
    kinds: Annotated[
        str | None, _list("For --search: attack, honest (no liar), or by default both.")
    ] = None,
    without: Annotated[
        str | None, _list("For --search: parameters to leave off, such as world.dummy.")
    ] = None,
    seed: Annotated[int | None, _count("For --search: the random seed; 1 by default.")] = None,
    retry: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Run the worst trials in a search.json again."),
    ] = None,
    threads: Threads = None,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Rank methods by their error under each attack, at its worst size and probability.

    With no options this takes many minutes; --methods and --attacks shorten it.

    --majority, --traffic, --search and --retry each run a different experiment in its place.
    """
    from truefuse.common.output import write_folder

    require_folder(out)
    asked = {"--majority": majority, "--traffic": traffic, "--search": search, "--retry": retry}
    mode, *others = [name for name, on in asked.items() if on] or [""]
    sizes = dims and [int(dim) if dim.isdecimal() else dim for dim in _names(dims) or []]
    given: dict[str, Any] = {"methods": _names(methods), "attacks": _names(attacks)}
    given |= {"seeds": seeds, "search_seeds": search_seeds, "rounds": rounds}
    given |= {"trials": trials, "dims": sizes, "kinds": _names(kinds), "seed": seed}
    given |= {"without": _names(without)}
    given = {key: value for key, value in given.items() if value is not None}
    others += [f"--{key.replace('_', '-')}" for key in given if key not in _TAKES[mode]]
    if others:
        why = f"does not go with {mode}" if mode else "needs --search"
        raise TruefuseError(f"{others[0]} {why}" + "; use --add to name a method" * bool(methods))

    with progress("Searching") as advance:
        given |= {"threads": threads} | ({"saved": retry} if retry else {"advance": advance})
        found, show, files = _run(mode, add or [], given)
    try:
        if out:  # first, since a closed pipe ends the command
            written = files(found)
            write_folder(out, written)
    finally:
        if as_json:
            print(json.dumps(found.summary(), allow_nan=False))
        else:
            show(found)
    if out:
        typer.echo(f"Wrote {out / next(iter(written))}", err=True)


def _run(mode: str, add: list[str], given: dict[str, Any]) -> tuple[Any, Any, Any]:
    """The mode's result, with the functions that print it and that make its files."""
    if mode in ("--search", "--retry"):
        from truefuse.report.arena.search import print_findings, search_files
        from truefuse.simulation.arena.search.evolution import retry, search

        method, *more = add or ["trust"]
        if more:
            raise TruefuseError(f"{mode} takes one method at a time")
        run = retry if mode == "--retry" else search
        return run(method=method, **given), print_findings, search_files

    if mode == "--majority":
        from truefuse.report.arena.majority import majority_files, print_majority
        from truefuse.simulation.arena.majority import past_the_majority

        return past_the_majority(add, **given), print_majority, majority_files

    if mode == "--traffic":
        from truefuse.report.arena.traffic import print_tradeoff, traffic_files
        from truefuse.simulation.arena.traffic import error_against_traffic

        return error_against_traffic(add, **given), print_tradeoff, traffic_files

    from truefuse.report.arena.comparison import arena_files, print_arena
    from truefuse.simulation.arena import comparison

    return comparison.arena(add, **given), print_arena, arena_files


def _names(listed: str | None) -> list[str] | None:
    return None if listed is None else [name.strip() for name in listed.split(",") if name.strip()]
