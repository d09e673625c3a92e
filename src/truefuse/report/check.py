"""What `truefuse check --out` writes: a page, tables, the cleaned log and the baseline."""

import gzip
import io
import math
from typing import Any

import msgspec

from truefuse.common.output import csv_bytes
from truefuse.fleet.assessment import Assessment
from truefuse.logs.baseline import FILE_NAME
from truefuse.logs.checking import CheckResult
from truefuse.readings.reading import PIECE_ROWS
from truefuse.readings.tables.queries import long_csv
from truefuse.report.check_page import findings_view
from truefuse.report.pages import render_page

SPREADSHEET_ROWS = 1_000_000  # a longer table would not open in one, so it is compressed


def check_files(result: CheckResult) -> dict[str, bytes]:
    files = {
        "index.html": render_page("check.html", result=result, view=findings_view(result.findings)),
        **findings_files(result.findings, result.to_dict()),
    }
    if result.can_be_cleaned:
        files["cleaned.csv"] = result.cleaned()
    if baseline := result.baseline:
        files[FILE_NAME] = baseline.to_json()
    return files


def findings_files(findings: Assessment, summary: dict[str, Any]) -> dict[str, bytes]:
    """The tables that `fit` writes too."""
    return {
        "result.json": msgspec.json.format(msgspec.json.encode(summary)) + b"\n",
        **{f"{name}.csv": csv_bytes(table) for name, table in findings.tables().items()},
        **_flags(findings),
    }


def _flags(findings: Assessment) -> dict[str, bytes]:
    rows, baseline = len(findings.grid.log.ledger.reason), findings.diagnosis.baseline
    noise = min(float(part.noise.min()) for part in baseline.parts) if baseline else 0
    decimals = min(4 - math.floor(math.log10(noise)), 200) if noise else 15
    digits = {"predicted": decimals, "expected": decimals}
    parts = (
        long_csv(findings.flags(start, start + PIECE_ROWS, written=True).round(digits), not start)
        for start in range(0, rows, PIECE_ROWS)
    )
    if rows <= SPREADSHEET_ROWS:
        return {"rows.csv": b"".join(parts)}
    buffer = io.BytesIO()
    with gzip.GzipFile(fileobj=buffer, mode="wb", compresslevel=1, mtime=0) as file:
        file.writelines(parts)
    return {"rows.csv.gz": buffer.getvalue()}
