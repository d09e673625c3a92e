"""What the searching adversary found, as text and as files."""

import json

from truefuse.common.text import printable
from truefuse.report.arena.tables import ArenaTable
from truefuse.simulation.arena.search.evolution import SearchResult
from truefuse.simulation.arena.search.scoring import DIVERGED, YARDSTICK_FACTOR


def search_files(found: SearchResult) -> dict[str, bytes]:
    return {
        "search.json": json.dumps(found.summary(), indent=1, allow_nan=False).encode(),
        "search.tex": _table(found).latex(),
    }


def print_findings(found: SearchResult) -> None:
    _table(found).show(
        f"The worst trials against {printable(found.method)}. Errors are in standard deviations of "
        "the noise. Yardstick is the error of least squares on all the honest readings, and Alone "
        "is that of the worst honest node on its own readings. Score is Error divided by Alone or, "
        f"with no liar, by {YARDSTICK_FACTOR} times Yardstick; the divisor is at least 1. The "
        "column dlms is the error of dlms at its best step. Outnumbered is the worst score among "
        "trials that no method could pass, because half of the nodes that observe a coefficient "
        "lie."
    )
    print("The few parameters that make each trial nearly as bad, with the score that they give:")
    for finding in found.findings:
        plainest = finding.plainest
        settings = " ".join(
            f"{name}={value:g}" for name, value in plainest.trial.settings().items()
        )
        row = f"{finding.kind}, dim {plainest.trial.ring.dim}"
        print(f"  {row}: {settings or 'none is needed'} ({_figure(plainest.score)})")


def _table(found: SearchResult) -> ArenaTable:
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
    return ArenaTable([*header, "Outnumbered"], rows, words=())


def _figure(deviations: float) -> str:
    return f"{deviations:.3g}" if deviations < DIVERGED else "diverged"
