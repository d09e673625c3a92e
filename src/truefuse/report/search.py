"""What the searching adversary found, as text and as files."""

import json

from truefuse.common.text import printable
from truefuse.report.contests import Standings
from truefuse.simulation.arena.search.bench import DIVERGED, SLACK
from truefuse.simulation.arena.search.evolution import SearchResult


def search_files(found: SearchResult) -> dict[str, bytes]:
    header, rows, _ = _standings(found)
    return {
        "search.json": json.dumps(found.summary(), indent=1, allow_nan=False).encode(),
        "search.tex": Standings(header[:-1], [row[:-1] for row in rows]).latex(),
    }


def print_findings(found: SearchResult) -> None:
    _standings(found).show(
        f"The worst trials against {printable(found.method)}. Errors are in noise deviations. The "
        "yardstick is least squares on all the honest readings, and Alone is the worst honest "
        "node on its own readings. The score is the error over the larger of 1 and Alone or, "
        f"with no liar, {SLACK} yardsticks. dlms has its best step. Outnumbered is the worst "
        "score where liars are half of those that have seen a coefficient. Last comes the plainest "
        "trial that is nearly as bad, with its score."
    )


def _standings(found: SearchResult) -> Standings:
    rows = []
    for finding in found.findings:
        worst, plainest = finding.worst, finding.plainest
        settings = [f"{name}={value:g}" for name, value in plainest.trial.settings().items()]
        rows.append(
            [
                f"{worst.trial.liars} of {worst.trial.ring.hood}",
                str(worst.trial.ring.dim),
                f"{finding.trials:,}",
                *map(_figure, (worst.score, worst.error, worst.yardstick, worst.alone)),
                "" if finding.dlms is None else _figure(finding.dlms),
                _figure(finding.outnumbered.score) if finding.outnumbered else "",
                f"{' '.join(settings) or 'nothing'} ({_figure(plainest.score)})",
            ]
        )
    header = ["Liars", "Dim", "Trials", "Score", "Error", "Yardstick", "Alone", "dlms"]
    header += ["Outnumbered", "What it takes"]
    return Standings(header, rows, words=[len(header) - 1])


def _figure(deviations: float) -> str:
    return f"{deviations:.3g}" if deviations < DIVERGED else "diverged"
