"""`truefuse check`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from truefuse.cli import owner
from truefuse.cli.reading import with_reading_options
from truefuse.cli.shared import AsJson, print_json, progress, require_folder
from truefuse.common.errors import TruefuseError

if TYPE_CHECKING:
    from truefuse.logs.check_result import CheckResult

FAULTY = 3  # an exit status


@with_reading_options
def check(
    files: Annotated[
        list[Path],
        Argument(metavar="FILE", help="The log: CSV, JSON, Parquet or Excel. It may be zipped."),
    ],
    reading: dict[str, Any],
    value: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Check the readings in this column. Repeatable."),
    ] = None,
    model: Annotated[
        str | None,
        Option(
            metavar="FORMULA", help='A formula that sound sensors follow, such as "power ~ wind".'
        ),
    ] = None,
    angle: Annotated[
        bool, Option("--angle", help="The readings are degrees that wrap at 360.")
    ] = False,
    tolerance: owner.Tolerance = None,
    limits: owner.Limits = None,
    hold: owner.Hold = None,
    group: owner.Group = None,
    site: owner.Site = None,
    baseline: Annotated[
        Path | None,
        Option(metavar="DIR", help="Compare with the --out folder of an earlier check."),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write the report, cleaned log and baseline here.")
    ] = None,
    json: AsJson = False,
) -> None:
    """Say which sensors are wrong, since when, and at what cost.

    Try it with only a file first. The exit status is 3 if a sensor is faulty.
    """
    import warnings

    from truefuse.logs import checking
    from truefuse.report.check.text import print_check

    require_folder(out)
    warnings.filterwarnings("ignore", message="The term")  # the result's notes say the same
    with progress("Checking") as advance:
        result = checking.check(
            files,
            model=model,
            angle=angle,
            baseline=baseline,
            site=site,
            tolerance=tolerance,
            limits=limits,
            hold=hold,
            group=group,
            notes_in=out,
            progress=advance,
            value=value or None,
            **reading,
        )
    told = [] if out is None else _write(result, out, files)
    if json:
        print_json(result.to_dict(), indent=2)
    else:
        print_check(result)
    for line in told:
        print(line, file=sys.stderr)
    if result.needs_attention:
        raise Exit(FAULTY)
    if result.missed:
        name = result.missed[0]
        raise TruefuseError(f"{name} could not be checked: {result.left_out[name]}")


def _write(result: "CheckResult", out: Path, inputs: list[Path]) -> list[str]:
    """Write the folder, and return the lines that tell the user about it."""
    from truefuse.common.output import write_folder
    from truefuse.common.text import counted
    from truefuse.fleet.owner.note_file import pass_notes
    from truefuse.fleet.owner.site_file import FILE_NAME, agrees, is_owners
    from truefuse.report.check.files import check_files

    told = [f"The report is {out / 'index.html'}"]
    with progress("Writing", total=None):
        files = check_files(result)
        if is_owners(out):
            del files[FILE_NAME]
            if not agrees(out, result.site):
                told.append(
                    f"{out / FILE_NAME} was edited, so it stays as it is. This run had other "
                    "settings; to use the file, give it to --site"
                )
        write_folder(out, files, inputs=inputs)
        pass_notes(result.owner_notes, out)
    if result.can_be_cleaned:
        replaced = counted(result.cleaned_cells, "wrong reading")
        told.append(f"The cleaned log is {out / 'cleaned.csv'}, with {replaced} replaced")
    return told
