"""The result of `fit` in words, for the terminal and the page."""

import math

from truefuse.logs.result import FitResult
from truefuse.report.check.text import Screen, print_findings, print_rows


def coefficient_rows(result: FitResult) -> list[tuple[str, str, str, str]]:
    """Term, value, interval and the least-squares value, to the digits that matter."""
    rows = []
    for name, value in result.coefficients.items():
        low, high = result.intervals[name]
        precise = high > low and value != 0
        digits = (
            min(max(math.ceil(math.log10(abs(value) / (high - low))) + 2, 4), 12) if precise else 6
        )
        interval = "not available" if math.isnan(low) else f"{low:.{digits}g} to {high:.{digits}g}"
        rows.append(
            (name, f"{value:.{digits}g}", interval, f"{result.least_squares[name]:.{digits}g}")
        )
    return rows


def print_fit(result: FitResult) -> None:
    screen = Screen()
    print_findings(screen, result.overview)
    screen.table(["term", result.method, "95% interval", "least squares"], coefficient_rows(result))
    print_rows(
        screen,
        result.rows,
        result.notes,
        f"The residuals' robust standard deviation is {result.scale:.4g}. ",
    )
