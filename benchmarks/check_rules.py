"""What each rule of the diagnosis is worth.

The real fleets, cut into 6 parts, are checked again with one rule switched off. Each row gives the
first five figures of [that benchmark](#false-alarms-and-detections-on-real-fleets), in the same
order.
"""

from dataclasses import replace
from functools import partial

from benchmarks import slices
from benchmarks.table import Row
from truefuse.diagnosis.detectors.changes import find_changes
from truefuse.diagnosis.thresholds import DEFAULTS
from truefuse.diagnosis.whole import DETECTORS, diagnose

WITHOUT = {
    "what a place could explain": {"place": 1e-9},
    "comparing with several nodes, not the median one": {"several": 1e9},
    "heavy tails": {"tail_decades": 0},
    "the averaging of long windows": {"least_averaged": 1},
    "the rule that drops small, uncertain findings": {"matters": 0, "slight": 0},
}


def measure() -> list[Row]:
    cases = list(slices.cases())
    others = [detector for detector in DETECTORS if detector is not find_changes]
    judges = {
        "All rules": diagnose,
        "Without steps and drifts": partial(diagnose, detectors=others),
    }
    for name, changes in WITHOUT.items():
        judges[f"Without {name}"] = partial(diagnose, settings=replace(DEFAULTS, **changes))
    return [
        Row(
            name, ", ".join(f"{share:.1%}" for share in slices.score(cases, judge).mean()), "", True
        )
        for name, judge in judges.items()
    ]
