"""`truefuse fit`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from truefuse.cli.reading import with_reading_options
from truefuse.cli.shared import AsJson, print_json, progress, require_folder


@with_reading_options
def fit(
    files: Annotated[
        list[Path],
        Argument(metavar="FILE", help="The log: CSV, JSON, Parquet or Excel. It may be zipped."),
    ],
    model: Annotated[
        str, Option(metavar="FORMULA", help='The formula to fit, such as "power ~ flow + head".')
    ],
    reading: dict[str, Any],
    links: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="The pairs of nodes that exchange estimates. By default, all do."
        ),
    ] = None,
    method: Annotated[
        str, Option(metavar="NAME", help="The estimator: a name, or file.py:function.")
    ] = "trust",
    memory: Annotated[
        str,
        Option(
            metavar="N", help="Let the coefficients change, and fit about the last N time steps."
        ),
    ] = "auto",
    step: Annotated[
        float | None, Option(metavar="SIZE", help="The step size, for a method that has one.")
    ] = None,
    a: Annotated[
        float | None,
        Option("--a", metavar="SIZE", help="The parameter a of au-dlms, in the readings' units."),
    ] = None,
    option: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="Any other option of the method.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write the report, tables and model here.")
    ] = None,
    json: AsJson = False,
) -> None:
    """Fit a regression that faulty sensors cannot mislead, and say which they are."""
    import sys
    import warnings

    from truefuse.common.options import parse_options
    from truefuse.common.output import write_folder
    from truefuse.logs import fitting
    from truefuse.methods import make_method
    from truefuse.report.fit.text import print_fit

    require_folder(out)
    options: dict[str, Any] = parse_options(option or [])
    options |= {name: value for name, value in (("step", step), ("a", a)) if value is not None}
    make_method(method, **options)  # so that no option can pose as an argument of fit
    # The result's notes say the same.
    warnings.simplefilter("ignore", fitting.CollinearWarning)
    with progress("Fitting", total=None):
        result = fitting.fit(
            files, model, links=links, method=method, memory=memory, **reading, **options
        )
        if out is not None:
            from truefuse.report.fit.files import fit_files

            write_folder(out, fit_files(result), inputs=files)
    if json:
        print_json(result.to_dict(), indent=2)
    else:
        print_fit(result)
    if out is not None:
        print(f"The report is {out / 'index.html'}", file=sys.stderr)
