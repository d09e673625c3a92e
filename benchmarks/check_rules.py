"""What each rule of the diagnosis is worth.

The slices of real fleets above are scored again with one rule switched off. The five figures are in
the same order: sound slices with a `faulty` node, and with a `suspect` one; injected faults that
are found, that are exactly the `faulty` nodes, and that come with a sound node `faulty`. Other
rules have a case in `tests/diagnosis/test_rules.py` that goes wrong without them.
"""

from dataclasses import replace
from functools import partial

from benchmarks import slices
from benchmarks.table import Row
from truefuse.diagnosis.detectors.changes import find_changes
from truefuse.diagnosis.thresholds import DEFAULTS
from truefuse.diagnosis.whole import DETECTORS, diagnose

WITHOUT = {
    "what a place could explain": {"place": 0},
    "comparing with several nodes, not the median one": {"several": 1e9},
    "heavy tails": {"tail_decades": 0},
    "the averaging of long windows": {"least_averaged": 1},
    "leaving out what is neither sure nor large": {"matters": 0, "slight": 0},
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
