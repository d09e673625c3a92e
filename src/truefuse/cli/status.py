"""`truefuse status`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option


def status(
    folder: Annotated[Path, Argument(metavar="DIR", help="The --state of a watch.")],
    events: Annotated[
        int, Option(metavar="COUNT", min=0, max=10**6, help="Of the latest, to list.")
    ] = 20,
    as_json: Annotated[bool, Option("--json", help="Print one JSON document.")] = False,
) -> None:
    """Show the open alerts and the recent events of a watch, running or stopped."""
    import msgspec

    from truefuse.cli.shared import print_json
    from truefuse.fleet.alerts.event_log import EventLog
    from truefuse.fleet.watch.present import is_running, read_status
    from truefuse.report.watch.screen import status_lines

    present, running = read_status(folder), is_running(folder)
    entries = EventLog(folder).recent(events)[::-1]
    if as_json:
        listed = [msgspec.to_builtins(own.event) | {"detail": own.detail} for own in entries]
        document = {"running": running, **msgspec.to_builtins(present), "events": listed}
        print_json(document)
    else:
        print("\n".join(status_lines(present, running, entries)))
    if any(not alert.known for alert in present.alerts):
        raise Exit(3)
