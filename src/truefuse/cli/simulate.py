"""`truefuse simulate`."""

import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from truefuse.common.errors import TruefuseError

if TYPE_CHECKING:
    from rich.progress import Progress

WORK_FOLDER = "work"


def simulate(
    scenario: Annotated[Path, typer.Argument(metavar="SCENARIO.toml", show_default=False)],
    threads: Annotated[
        int | None, typer.Option(metavar="N", help="Cores to use here; all by default.")
    ] = None,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS|local", help="Run on this Dask cluster, or start one here."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write figures and tables here.")
    ] = None,
    theory: Annotated[
        bool, typer.Option("--theory", help="Draw theory over the curves, where it applies.")
    ] = False,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Run all of a sweep again, whatever is saved.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON document.")] = False,
) -> None:
    """Run a Monte Carlo experiment: methods against attacks on a network.

    A scenario with a [sweep] table runs at every point of its grid, and resumes if interrupted.
    """
    from truefuse.common.output import write_folder
    from truefuse.simulation.loading import read_toml

    if theory and not out:
        raise TruefuseError("--theory draws on the figures, so it needs --out DIR")
    if out and out.exists() and not out.is_dir():
        raise TruefuseError(f"{out} is a file; --out needs a folder")
    is_sweep = "sweep" in read_toml(scenario)
    if theory and is_sweep:
        raise TruefuseError("--theory draws on the curves of one scenario, not on a sweep")
    try:
        if is_sweep:
            files = _sweep(scenario, threads, scheduler, out, fresh, as_json)
        else:
            files = _single(scenario, threads, scheduler, bool(out), theory, as_json)
    except KeyboardInterrupt:
        if is_sweep:
            again = "the same command without --fresh" if fresh else "the same command"
            typer.echo(f"Stopped. Finished work is saved, and {again} resumes.", err=True)
        sys.stdout.flush()
        os._exit(130)  # an ordinary exit would wait for any thread that is compiling
    if out:
        write_folder(out, files)
        typer.echo(f"Wrote {out / 'index.html'}", err=True)


def _single(
    path: Path, threads: int | None, scheduler: str | None, draw: bool, theory: bool, as_json: bool
) -> dict[str, bytes]:
    from truefuse.report.summary import print_summary
    from truefuse.simulation import simulate as simulation
    from truefuse.simulation.loading import load_scenario

    loaded = load_scenario(path)
    with _progress_bar() as bar:
        task = bar.add_task("Simulating", total=loaded.runs * loaded.rounds)

        def advance(done: int) -> None:
            bar.advance(task, done)

        if scheduler is None:
            result = simulation.simulate(loaded, threads, advance)
        else:
            from truefuse.simulation.cluster import simulate_on

            result = simulate_on(scheduler, loaded, threads, advance)
    if as_json:
        print(json.dumps(result.summary(), allow_nan=False))
    else:
        print_summary(result)
    if not draw:
        return {}
    from truefuse.report.simulation import simulation_files

    return simulation_files(result, theory)


def _sweep(
    path: Path,
    threads: int | None,
    scheduler: str | None,
    out: Path | None,
    fresh: bool,
    as_json: bool,
) -> dict[str, bytes]:
    from truefuse.report.sweep_text import print_sweep
    from truefuse.simulation.sweep import sweep

    with _progress_bar() as bar:
        task, tenths = bar.add_task("Sweeping", total=None), None

        def progress(done: float, total: int) -> None:
            nonlocal tenths
            bar.update(task, completed=done, total=total)
            before, tenths = tenths, int(10 * done / total + 1e-9)
            if before is None:
                saved = f", {done / total:.0%} already done" if done else ""
                bar.console.print(f"A sweep of {total:,} points{saved}.", highlight=False)
            elif tenths > before and bar.disable:  # a batch job's log has no bar
                bar.console.print(f"{done / total:.0%} done", highlight=False)

        work = out / WORK_FOLDER if out else None
        result = sweep(
            path, threads=threads, scheduler=scheduler, work=work, fresh=fresh, progress=progress
        )
    if as_json:
        print(json.dumps(result.summary(), allow_nan=False))
    else:
        print_sweep(result)
    if not out:
        return {}
    from truefuse.report.sweep import sweep_files

    return sweep_files(result)


def _progress_bar() -> "Progress":
    from rich.console import Console
    from rich.progress import Progress

    errors = Console(stderr=True)
    return Progress(console=errors, transient=True, disable=not errors.is_terminal)
