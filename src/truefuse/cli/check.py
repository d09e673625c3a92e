"""`truefuse check`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from truefuse.cli.reading import with_reading_options
from truefuse.cli.shared import AsJson, progress, require_folder

FAULTY, UNDECIDED = 3, 2  # exit statuses


@with_reading_options
def check(
    files: Annotated[
        list[Path],
        Argument(metavar="FILE...", help="CSV, JSON Lines, Parquet or Excel; packed or not."),
    ],
    reading: dict[str, Any],
    value: Annotated[
        str | None, Option(metavar="COLUMN", help="The column of readings, in a long table.")
    ] = None,
    model: Annotated[
        str | None, Option(metavar="FORMULA", help='What sound nodes follow, such as "y ~ a + b".')
    ] = None,
    angle: Annotated[
        bool, Option("--angle", help="Readings are degrees that wrap at 360.")
    ] = False,
    baseline: Annotated[
        Path | None, Option(metavar="DIR", help="Judge against the --out of an earlier check.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write the report, cleaned log and baseline here.")
    ] = None,
    json: AsJson = False,
) -> None:
    """Say which sensors are wrong, since when, and at what cost. Exits with 3 if one is faulty."""
    import shlex
    import sys
    import warnings

    import msgspec

    from truefuse.common.output import write_folder
    from truefuse.common.text import counted, printable
    from truefuse.logs import checking
    from truefuse.logs.discovery import SeveralGroupsError
    from truefuse.report.check_text import print_check

    def show(document: object) -> None:
        print(msgspec.json.format(msgspec.json.encode(document)).decode())

    require_folder(out)
    warnings.filterwarnings("ignore", message="The term")  # the result's notes say the same
    options = reading | ({} if value is None else {"value": value})
    try:
        with progress("Checking", total=None):
            result = checking.check(files, model=model, angle=angle, baseline=baseline, **options)
            if out is not None:
                from truefuse.report.check import check_files

                write_folder(out, check_files(result), inputs=files)
    except SeveralGroupsError as error:
        commands = [
            shlex.join(
                ["truefuse", "check", *map(str, files)]
                + checking.command_line(options | group.options, angle or group.angle)
                + ["--out", str(out)] * (out is not None)
            )
            for group in error.groups
        ]
        print(f"The log has {len(commands)} groups of readings. Run one of:", file=sys.stderr)
        show({"commands": commands}) if json else print(*map(printable, commands), sep="\n")
        raise Exit(UNDECIDED) from None
    show(result.to_dict()) if json else print_check(result)
    if out is not None:
        print(f"The report is {out / 'index.html'}", file=sys.stderr)
        if result.can_be_cleaned:
            changed = counted(result.cleaned_cells, "reading")
            print(f"{out / 'cleaned.csv'} replaces {changed}", file=sys.stderr)
    if result.needs_attention:
        raise Exit(FAULTY)
