"""What the searching adversary found, as text and as files."""

import json

from truefuse.common.text import printable
from truefuse.report.arena.contests import Standings
from truefuse.simulation.arena.search.bench import DIVERGED, SLACK
from truefuse.simulation.arena.search.evolution import SearchResult


def search_files(found: SearchResult) -> dict[str, bytes]:
    return {
        "search.json": json.dumps(found.summary(), indent=1, allow_nan=False).encode(),
        "search.tex": _standings(found).latex(),
    }


def print_findings(found: SearchResult) -> None:
    _standings(found).show(
        f"The worst trials against {printable(found.method)}. Errors are in noise deviations. The "
        "yardstick is least squares on all the honest readings, and Alone is the worst honest "
        "node on its own readings. The score is the error over the larger of 1 and Alone or, "
        f"with no liar, {SLACK} yardsticks. dlms has its best step. Outnumbered is the worst "
        "score where liars are half of those that have seen a coefficient."
    )
    print("What it takes: for each row, the plainest trial that is nearly as bad, and its score.")
    for finding in found.findings:
        plainest = finding.plainest
        settings = " ".join(
            f"{name}={value:g}" for name, value in plainest.trial.settings().items()
        )
        row = f"{finding.kind}, dim {plainest.trial.ring.dim}"
        print(f"  {row}: {settings or 'nothing'} ({_figure(plainest.score)})")


def _standings(found: SearchResult) -> Standings:
    rows = []
    for finding in found.findings:
        worst = finding.worst
        rows.append(
            [
                f"{worst.trial.liars} of {worst.trial.ring.hood}",
                str(worst.trial.ring.dim),
                f"{finding.trials:,}",
                *map(_figure, (worst.score, worst.error, worst.yardstick, worst.alone)),
                "" if finding.dlms is None else _figure(finding.dlms),
                _figure(finding.outnumbered.score) if finding.outnumbered else "",
            ]
        )
    header = ["Liars", "Dim", "Trials", "Score", "Error", "Yardstick", "Alone", "dlms"]
    return Standings([*header, "Outnumbered"], rows, words=())


def _figure(deviations: float) -> str:
    return f"{deviations:.3g}" if deviations < DIVERGED else "diverged"
