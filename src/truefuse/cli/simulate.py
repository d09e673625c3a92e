"""`truefuse simulate`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from truefuse.common.errors import TruefuseError


def simulate(
    scenario: Annotated[Path, typer.Argument(metavar="SCENARIO.toml", show_default=False)],
    threads: Annotated[
        int | None, typer.Option(metavar="N", help="Cores to use; all by default.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write figures and tables here.")
    ] = None,
    theory: Annotated[
        bool, typer.Option("--theory", help="Draw theory over the curves, where it applies.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON document.")] = False,
) -> None:
    """Run a Monte Carlo experiment: methods against attacks on a network."""
    from rich.console import Console
    from rich.progress import Progress

    from truefuse.common.output import write_folder
    from truefuse.report.summary import print_summary
    from truefuse.simulation import simulate as simulation
    from truefuse.simulation.loading import load_scenario

    if theory and not out:
        raise TruefuseError("--theory draws on the figures, so it needs --out DIR")
    if out and out.exists() and not out.is_dir():
        raise TruefuseError(f"{out} is a file; --out needs a folder")
    loaded = load_scenario(scenario)
    errors = Console(stderr=True)
    with Progress(console=errors, transient=True, disable=not errors.is_terminal) as bar:
        task = bar.add_task("Simulating", total=loaded.runs * loaded.rounds)
        result = simulation.simulate(loaded, threads, lambda done: bar.advance(task, done))
    if as_json:
        print(json.dumps(result.summary(), allow_nan=False))
    else:
        print_summary(result)
    if out:
        from truefuse.report.simulation import simulation_files

        write_folder(out, simulation_files(result, theory))
        typer.echo(f"Wrote {out / 'index.html'}", err=True)
