"""`truefuse demo`."""

import sys
from contextlib import ExitStack
from typing import Annotated

from typer import Option

from truefuse.cli.shared import Out, progress, require_folder
from truefuse.common.errors import TruefuseError

SCENARIO = {
    "runs": 48,
    "attack": [{"kind": "inject", "nodes": 5, "probability": 0.7, "size": 3.0}],
    "method": [
        {"name": "nc-lms"},
        {"name": "dlms"},
        {"name": "sa-dlms"},
        {"name": "au-dlms", "a": 0.9},
        {"name": "trust"},
    ],
}


def demo(
    out: Out = None,
    page: Annotated[
        str | None,
        Option(metavar="[HOST:]PORT", help="Instead, show watch's status page on made-up sensors."),
    ] = None,
) -> None:
    """Run three examples: a failed sensor, a network under attack, and a tampered log."""
    if page is not None:
        if out:
            raise TruefuseError("give --page or --out, not both")
        _watch_cold_store(page)
    from truefuse.common.output import write_folder
    from truefuse.logs import mast
    from truefuse.logs.checking import check
    from truefuse.logs.wind import CREDIT
    from truefuse.report.check.text import print_check
    from truefuse.report.demo import ATTACK, MAST, TAMPERING, demo_files, tampered_wind
    from truefuse.report.fit.text import print_fit
    from truefuse.report.simulate.summary import print_summary
    from truefuse.simulation.simulate import simulate

    require_folder(out)
    with progress("Checking", None):
        fleet = check(mast.mast_excerpt(), columns="Spd*")
    print(f"1. {MAST}\n   Data: {mast.CREDIT}.\n")
    print_check(fleet)
    with progress("Simulating", None):
        network = simulate(SCENARIO)
    print(f"\n2. {ATTACK}\n")
    print_summary(network)
    with progress("Fitting", None):
        wind = tampered_wind()
    print(f"\n3. {TAMPERING}\n   Data: {CREDIT}.\n")
    print_fit(wind.tampered)
    print(f"\n{wind.outcome()}")
    if out is None:
        print("\nAdd --out DIR for the figures and reports.", file=sys.stderr)
        return
    with progress("Drawing", None):
        write_folder(out, demo_files(fleet, network, wind))
    print(f"\nOpen {out / 'index.html'}", file=sys.stderr)


def _watch_cold_store(address: str) -> None:
    from truefuse.live.service import Service

    service = Service()

    def work() -> None:
        from truefuse.fleet.watch.assembly import WatchRequest, assemble
        from truefuse.fleet.watch.made_up import COLD_STORE, cold_store_lines
        from truefuse.report.status.opening import open_page

        notices, request = service.notices, WatchRequest((COLD_STORE,), needs_folder=True)
        notices.tell("These are the made-up sensors of a cold store. Press Ctrl-C to stop.")
        with ExitStack() as cleanup:
            watcher = assemble(request, cold_store_lines(), notices, cleanup)
            open_page(watcher, address, None, notices, cleanup)
            watcher.run(lambda _: None, service.stopping)

    service.run(work)
