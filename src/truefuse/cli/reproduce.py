"""`truefuse reproduce`."""

import json
import signal
from pathlib import Path
from typing import Annotated

import typer

from truefuse.cli.shared import AsJson, Out, Threads, progress, require_folder


def reproduce(
    scenario: Annotated[
        Path | None,
        typer.Argument(
            metavar="[SCENARIO.toml]", help="A scenario to use in place of our assumptions."
        ),
    ] = None,
    runs: Annotated[
        int | None,
        typer.Option(metavar="N", help="Monte Carlo runs in each experiment; 150 by default."),
    ] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="Draw another network and other readings.")
    ] = None,
    threads: Threads = None,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Redo the experiments of the AU-DLMS paper, draw its figures, and test its claims."""
    from truefuse.common.output import write_folder
    from truefuse.report.paper.words import print_claims
    from truefuse.simulation.paper import study as paper

    require_folder(out)
    changes = {
        key: value for key, value in {"runs": runs, "seed": seed}.items() if value is not None
    }
    with progress("Simulating") as advance:
        study = paper.reproduce(scenario, threads, advance, **changes)
    if out:
        from multiprocessing import get_context

        from truefuse.common.limits import thread_count
        from truefuse.report.paper.files import study_files

        # The workers ignore Ctrl-C, and end with the pool.
        workers = get_context("spawn").Pool(
            min(thread_count(threads), 8), signal.signal, (signal.SIGINT, signal.SIG_IGN)
        )
        with workers, progress("Drawing", total=None):
            write_folder(
                out, study_files(study, lambda render, items: workers.imap(render, list(items)))
            )
    if as_json:
        print(json.dumps(study.summary(), allow_nan=False))
    else:
        print_claims(study)
    typer.echo(f"Wrote {out / 'index.html'}" if out else "--out DIR draws the figures.", err=True)
