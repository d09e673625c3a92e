"""`truefuse note`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def note(
    folder: Annotated[
        Path,
        Argument(metavar="DIR", help="The --out folder of check, or the --state folder of watch."),
    ],
    node: Annotated[
        str | None,
        Argument(
            metavar="[NODE]",
            help="A sensor, a device, a pattern, or '*' for all. Omit it to list the notes.",
        ),
    ] = None,
    kind: Annotated[
        str | None,
        Argument(metavar="[KIND]", help="known, normal, recalibrated, maintenance or retired."),
    ] = None,
    start: Annotated[
        str | None,
        Option(
            "--from",
            metavar="TIME",
            help="When the note starts. The default is the last reading checked.",
        ),
    ] = None,
    end: Annotated[
        str | None, Option("--to", metavar="TIME", help="When a maintenance or known note ends.")
    ] = None,
    quantity: Annotated[
        str | None,
        Option(metavar="NAME", help="Limit the note to one quantity, such as temperature."),
    ] = None,
    text: Annotated[str, Option(metavar="WORDS", help="A comment to show in the report.")] = "",
    remove: Annotated[
        int | None, Option(metavar="NUMBER", help="Remove the note with this number.")
    ] = None,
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
        warning = f"{folder} shows no fault of {node!r} so far, so the note covers its next one"
        print(printable(f"warning: {warning}"), file=sys.stderr)
