"""`truefuse note`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def note(
    folder: Annotated[
        Path, Argument(metavar="DIR", help="The --out of a check, or the --state of a watch.")
    ],
    node: Annotated[
        str | None,
        Argument(
            metavar="[NODE]",
            help="A node, a device, a pattern, or '*'. Without it, list the notes.",
        ),
    ] = None,
    kind: Annotated[
        str | None,
        Argument(metavar="[KIND]", help="known, normal, recalibrated, maintenance or retired."),
    ] = None,
    start: Annotated[
        str | None,
        Option(
            "--from", metavar="TIME", help="In the log's zone; by default the last time judged."
        ),
    ] = None,
    end: Annotated[
        str | None, Option("--to", metavar="TIME", help="The end of maintenance, or of known.")
    ] = None,
    quantity: Annotated[
        str | None, Option(metavar="NAME", help="By default, all of the node's.")
    ] = None,
    text: Annotated[str, Option(metavar="WORDS", help="Your own words, for the report.")] = "",
    remove: Annotated[int | None, Option(metavar="NUMBER", help="Remove this note.")] = None,
) -> None:
    """Say that a fault is known, or a sensor normal, recalibrated, in maintenance or retired."""
    import sys

    from truefuse.common.text import printable
    from truefuse.fleet.owner import noting
    from truefuse.fleet.owner.inventory import read_inventory
    from truefuse.report.check.notes import print_notes

    notes = noting.note(
        folder, node, kind, start=start, end=end, quantity=quantity, text=text, remove=remove
    )
    if remove is not None:
        print(printable(f"Removed note {remove}: {notes[0].node} {notes[0].kind}."))
    elif notes:
        print_notes(notes, read_inventory(folder).clock)
    else:
        print(f"{folder} has no notes.")
    if node is not None and notes[0].kind == "known" and not any(own.faults for own in notes):
        print(printable(f"warning: {folder} shows no fault of {node!r} so far"), file=sys.stderr)
