"""What `truefuse check --out` writes: a page, tables, the cleaned log, site and baseline."""

import gzip
import io
import math
from collections import defaultdict
from dataclasses import replace
from typing import Any

import msgspec

from truefuse.common.output import csv_bytes
from truefuse.fleet.findings.assessment import Assessment
from truefuse.fleet.findings.overview import Overview
from truefuse.fleet.owner import inventory, site_file
from truefuse.fleet.owner.site_writing import site_toml
from truefuse.logs.baseline import FILE_NAME
from truefuse.logs.check_result import CheckResult
from truefuse.readings.ledger import shown_reason
from truefuse.readings.reading import PIECE_ROWS
from truefuse.readings.tables.queries import long_csv
from truefuse.report.check import scope
from truefuse.report.check.page import findings_view
from truefuse.report.common.pages import render_page

SPREADSHEET_ROWS = 1_000_000  # a longer table would not open in one, so it is compressed


def check_files(result: CheckResult) -> dict[str, bytes]:
    overview = result.overview
    page = render_page(
        "check.html",
        result=result,
        shown_reason=shown_reason,
        view=findings_view(overview),
        quantities=scope.quantity_rows(result),
        left_out=scope.left_out(result),
        owner_notes=scope.owner_notes(result),
    )
    groups = {part.grid.quantity: _learnt_groups(part) for part in overview.parts}
    files = {
        "index.html": page,
        # Before the table of rows, so that the two do not take their memory at once.
        **({"cleaned.csv": result.cleaned()} if result.can_be_cleaned else {}),
        **findings_files(overview, result.to_dict()),
        "devices.csv": csv_bytes(overview.written("devices")),
        site_file.FILE_NAME: site_toml(result.site, groups),
        inventory.FILE_NAME: _inventory(result).to_json(),
    }
    if baseline := result.baseline:
        files[FILE_NAME] = baseline.to_json()
    return files


def findings_files(overview: Overview, summary: dict[str, Any]) -> dict[str, bytes]:
    """The tables that `fit` writes too."""
    return {
        "result.json": msgspec.json.format(msgspec.json.encode(summary)) + b"\n",
        **{f"{name}.csv": csv_bytes(overview.written(name)) for name in ("nodes", "episodes")},
        **_flags(overview),
    }


def _learnt_groups(part: Assessment) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for node in sorted(part.listed):
        if (name := part.grid.names[node]) not in part.named_groups:
            groups[part.group_name(node)].append(name)
    return dict(groups)


def _inventory(result: CheckResult) -> inventory.Inventory:
    overview = result.overview
    return inventory.Inventory(
        dated=overview.clock.dated,
        zone=overview.clock.label,
        date_order=result.site.reading.date_order,
        last=float(max(part.grid.times[-1] for part in overview.parts)),
        sensors=[
            inventory.Sensor(part.grid.quantity, name, part.grid.device(node))
            for part in overview.parts
            for node, name in enumerate(part.grid.names)
        ],
        faults=result.faults,
    )


def _flags(overview: Overview) -> dict[str, bytes]:
    pieces = (
        (part, start)
        for part in map(replace, overview.parts)  # copies, so that what they cache is let go
        for start in range(0, len(part.grid.log.ledger.reason), PIECE_ROWS)
    )
    texts = (
        long_csv(
            overview.flags_of(part, start, start + PIECE_ROWS, written=True).round(_digits(part)),
            not number,
        )
        for number, (part, start) in enumerate(pieces)
    )
    if overview.rows["read"] <= SPREADSHEET_ROWS:
        return {"rows.csv": b"".join(texts)}
    buffer = io.BytesIO()
    with gzip.GzipFile(fileobj=buffer, mode="wb", compresslevel=1, mtime=0) as file:
        file.writelines(texts)
    return {"rows.csv.gz": buffer.getvalue()}


def _digits(part: Assessment) -> dict[str, int]:
    baseline = part.diagnosis.baseline
    noise = min(float(group.noise.min()) for group in baseline.parts) if baseline else 0
    decimals = min(4 - math.floor(math.log10(noise)), 200) if noise else 15
    return {"predicted": decimals, "expected": decimals}
