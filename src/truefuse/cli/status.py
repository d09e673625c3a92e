"""`truefuse status`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option


def status(
    folder: Annotated[
        Path | None, Argument(metavar="[DIR]", help="The --state folder, if watch was given one.")
    ] = None,
    events: Annotated[
        int, Option(metavar="COUNT", min=0, max=10**6, help="How many recent events to list.")
    ] = 20,
    as_json: Annotated[bool, Option("--json", help="Print one JSON document.")] = False,
) -> None:
    """Show the open alerts and the recent events of a watch, running or stopped."""
    import msgspec

    from truefuse.cli.shared import print_json
    from truefuse.fleet.alerts.event_log import EventLog
    from truefuse.fleet.watch.present import default_folder, is_running, read_status
    from truefuse.report.watch.screen import status_lines

    folder = folder or default_folder()
    present, running = read_status(folder), is_running(folder)
    entries = EventLog(folder).recent(events)[::-1]
    if as_json:
        listed = [msgspec.to_builtins(own.event) | {"detail": own.detail} for own in entries]
        document = {"running": running, **msgspec.to_builtins(present), "events": listed}
        print_json(document)
    else:
        print("\n".join(status_lines(present, running, entries)))
    has_failed = present.is_stale if running else not present.stopped
    if has_failed or any(not alert.known for alert in present.alerts):
        raise Exit(3)
