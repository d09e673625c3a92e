"""`truefuse simulate`."""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from truefuse.cli.shared import AsJson, Out, Threads, progress, require_folder
from truefuse.common.errors import TruefuseError

WORK_FOLDER = "work"
# A result, the function that prints it, and its files.
_Outcome = tuple[Any, Callable[[Any], None], dict[str, bytes]]


def simulate(
    scenario: Annotated[
        Path,
        typer.Argument(
            metavar="SCENARIO.toml",
            show_default=False,
            help="The file that describes the experiment.",
        ),
    ],
    threads: Threads = None,
    scheduler: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS|local",
            help="Run on the Dask cluster at ADDRESS, or start a local one.",
        ),
    ] = None,
    out: Out = None,
    theory: Annotated[
        bool,
        typer.Option(
            "--theory", help="Add the theoretical curves to the figures, where they apply."
        ),
    ] = False,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Start a sweep over, ignoring its saved work.")
    ] = False,
    level: Annotated[
        float | None,
        typer.Option(
            "--equal-speed",
            metavar="DB",
            help="Tune each method's step to reach this MSD, such as -30, in the same time.",
        ),
    ] = None,
    within: Annotated[
        int | None,
        typer.Option(
            metavar="ROUNDS", help="The rounds in which --equal-speed must reach its MSD."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run a Monte Carlo experiment: methods against attacks on a network.

    A scenario with a [sweep] table runs at every point of its grid, and resumes if interrupted.
    """
    from truefuse.common.output import write_folder
    from truefuse.simulation.scenario.loading import read_toml

    if theory and not out:
        raise TruefuseError("--theory draws on the figures, so it needs --out DIR")
    require_folder(out)
    is_sweep = "sweep" in read_toml(scenario)
    if theory and is_sweep:
        raise TruefuseError("--theory draws on the curves of one scenario, not on a sweep")
    if within is not None and level is None:
        raise TruefuseError("--within needs --equal-speed DB, the MSD to reach in that time")
    if level is not None and is_sweep:
        raise TruefuseError("--equal-speed tunes the methods of one scenario, not of a sweep")
    try:
        if level is not None:
            result, show, files = _at_equal_speed(
                scenario, level, within, threads, scheduler, bool(out), theory
            )
        elif is_sweep:
            result, show, files = _sweep(scenario, threads, scheduler, out, fresh)
        else:
            result, show, files = _single(scenario, threads, scheduler, bool(out), theory)
    except KeyboardInterrupt:
        if is_sweep:
            again = "the same command without --fresh" if fresh else "the same command"
            typer.echo(f"Stopped. Finished work is saved, and {again} resumes.", err=True)
        sys.stdout.flush()
        os._exit(130)  # an ordinary exit would wait for any thread that is compiling
    try:
        if out:  # first, since a closed pipe ends the command
            write_folder(out, files, inputs=[scenario])
    finally:
        if as_json:
            print(json.dumps(result.summary(), allow_nan=False))
        else:
            show(result)
    if out:
        typer.echo(f"Wrote {out / 'index.html'}", err=True)


def _single(
    path: Path, threads: int | None, scheduler: str | None, draw: bool, theory: bool
) -> _Outcome:
    from truefuse.report.simulate.summary import print_summary
    from truefuse.simulation.scenario.loading import load_scenario
    from truefuse.simulation.simulate import simulate as run

    loaded = load_scenario(path)
    with progress("Simulating", loaded.runs * loaded.rounds) as advance:
        result = run(loaded, threads, advance, scheduler=scheduler)
    if not draw:
        return result, print_summary, {}
    from truefuse.report.simulate.files import simulation_files

    return result, print_summary, simulation_files(result, theory)


def _at_equal_speed(
    path: Path,
    level: float,
    within: int | None,
    threads: int | None,
    scheduler: str | None,
    draw: bool,
    theory: bool,
) -> _Outcome:
    from truefuse.report.simulate.equal_speed import comparison_files, print_comparison
    from truefuse.simulation.equal_speed.comparison import equal_speed

    with progress("Tuning", total=None):
        found = equal_speed(path, level=level, within=within, threads=threads, scheduler=scheduler)
    return found, print_comparison, comparison_files(found, theory) if draw else {}


def _sweep(
    path: Path, threads: int | None, scheduler: str | None, out: Path | None, fresh: bool
) -> _Outcome:
    from truefuse.report.swept.text import print_sweep
    from truefuse.simulation.sweep import sweep

    with progress("Sweeping") as advance:
        reached = None

        def report(done: float, total: int) -> None:
            nonlocal reached
            before, reached = reached, done / total + 1e-12
            advance(reached - (before or 0))
            if before is None:
                saved = f", {reached:.0%} already done" if done else ""
                print(f"A sweep of {total:,} point{'s' * (total > 1)}{saved}.", file=sys.stderr)
            elif int(10 * reached) > int(10 * before) and not sys.stderr.isatty():
                print(f"{reached:.0%} done", file=sys.stderr)  # a batch job's log has no bar

        work = out / WORK_FOLDER if out else None
        result = sweep(
            path, threads=threads, scheduler=scheduler, work=work, fresh=fresh, progress=report
        )
    if not out:
        return result, print_sweep, {}
    from truefuse.report.sweep import sweep_files

    return result, print_sweep, sweep_files(result)
