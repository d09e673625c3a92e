"""The files of `reproduce --out`."""

import json
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import pandas as pd

from truefuse.common.output import csv_bytes
from truefuse.report.common.latex import latex_table
from truefuse.report.common.pages import render_page
from truefuse.report.common.style import COLUMN_WIDTH, data_url, figure_files
from truefuse.report.paper.figures import PaperFigure, paper_figures
from truefuse.report.paper.limits import limit_figures
from truefuse.report.paper.speed import speed_figures
from truefuse.report.paper.words import assumptions, case_text, measured_text, tally_text
from truefuse.report.simulate import equal_speed
from truefuse.simulation.paper.experiments import ALWAYS, NO_ATTACK
from truefuse.simulation.paper.study import Study
from truefuse.simulation.results.storage import resolved_toml

Mapper: TypeAlias = Callable[[Callable[[PaperFigure], Any], Iterable[PaperFigure]], Iterable[Any]]


def study_files(study: Study, mapper: Mapper = map) -> dict[str, bytes]:
    """Rendering takes about as long as simulating, so `mapper` may share it among processes."""
    files = {f"scenarios/{name}.toml": resolved_toml(r) for name, r in study.results.items()}
    tuned = study.at_equal_speed
    files |= {f"scenarios/equal-speed/{n}.toml": resolved_toml(c.result) for n, c in tuned.items()}

    def gallery(items: Iterable[PaperFigure]) -> list[dict[str, object]]:
        shown = []
        for entry, rendered in mapper(_render_figure, items):
            shown.append(entry)
            files.update(rendered)
        return shown

    page = render_page(
        "paper.html",
        study=study,
        assumptions=assumptions(study),
        measured_text=measured_text,
        case_text=case_text,
        figures=gallery(paper_figures(study.results)),
        limits=gallery(limit_figures(study.results)),
        tally=tally_text(study),
        speeds=gallery(speed_figures(tuned) if tuned else []),
        header=equal_speed.header(tuned[NO_ATTACK]) if tuned else [],
        steps={
            title: equal_speed.rows(tuned[name])
            for title, name in {"No attack": NO_ATTACK, "Under attack, p = 1": ALWAYS}.items()
            if tuned
        },
        scenario=files[f"scenarios/{ALWAYS}.toml"].decode(),
    )
    return files | {
        "claims.csv": csv_bytes(_claims_table(study)),
        "claims.tex": _claims_latex(study),
        "summary.json": json.dumps(study.summary(), indent=1, allow_nan=False).encode(),
        "index.html": page,
    }


def _claims_table(study: Study) -> pd.DataFrame:
    rows = []
    for claim in study.claims:
        for number, check in enumerate(claim.checks):
            row = {"claim": claim.claim, "holds": claim.holds, **check.summary()}
            if again := claim.at_equal_speed:
                second = {"holds": again.holds, **again.checks[number].summary()}
                row |= {f"equal_speed_{key}": second[key] for key in second if key != "test"}
            rows.append(row)
    return pd.DataFrame(rows)


def _claims_latex(study: Study) -> bytes:
    rows = []
    for claim in study.claims:
        again = claim.at_equal_speed
        rows.append([claim.claim, claim.verdict, again.verdict if again else ""])
        for number, check in enumerate(claim.checks):
            second = measured_text(again.checks[number], tuned=True) if again else ""
            rows.append([check.text, measured_text(check), second])
    header = ["Claim and its tests", "Given steps (dB)", "Equal speed (dB)"]
    return latex_table(header, rows, wrap=0.5)


def _render_figure(item: PaperFigure) -> tuple[dict[str, object], dict[str, bytes]]:
    """Its entry in the page, and its files."""
    name, caption, figure, data = item
    files = figure_files(name, figure) | {f"{name}.csv": csv_bytes(data)}
    number, wide = name.removeprefix("fig").lstrip("0"), figure.get_figwidth() > COLUMN_WIDTH
    url = data_url(files[f"{name}.png"])
    return {"number": number, "caption": caption, "url": url, "wide": wide}, files
