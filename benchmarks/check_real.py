"""False alarms and detections on real fleets.

The data are 23 quantities from nine public fleets: anemometers on a mast, battery cells, air
sensors, two wind farms, city air stations, rooms, soil probes and weather stations. No sensor has a
known lasting fault in the periods used (model-labelled). Each log is cut into 6 parts, and again
into 10, of at least three days each. We chose the rules while looking at cuts into 6, 8, 9 and 11
parts, and not at the cut into 10. Since these are the same fleets, expect other fleets to do worse.

Each slice is checked as it is, and then with a fault injected at 55% of its length. The faults are
a step of 8, a drift that ends at 15, and two drifts that end at 15 and 30. Their unit is the usual
distance between a sensor and its nearest peer. Findings of `stuck`, `dead` and `silent` are not
counted, because real logs have many true ones.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import truefuse
from benchmarks import slices
from benchmarks.slices import TARGETS, Case, by_time
from benchmarks.table import Row
from truefuse.diagnosis.whole import diagnose

WEEK = pd.Timedelta(weeks=1)


def measure() -> list[Row]:
    return [*_scoreboard(), _two_of_five(15), _two_of_five(30), *_weeks()]


def _scoreboard() -> Iterator[Row]:
    boards = [slices.score(list(slices.cases(parts, seed))) for parts, seed in ((6, 0), (10, 10))]
    for name, (low, high) in TARGETS.items():
        words = (f"{board[name].mean():.1%} of {board[name].count()}" for board in boards)
        yield Row(
            name,
            "{} in 6 parts; {} in 10".format(*words),
            f"at least {low:.0%}" if low else f"at most {high:.0%}",
            all(low <= board[name].mean() <= high for board in boards),
        )


def _two_of_five(size: int) -> Row:
    random, right, found = np.random.default_rng(size), [], []
    for name in (
        "rooms, T",
        "rooms, RH_",
        "soil, temperature",
        "Beijing, NO2",
        "stations, Temperatuur",
    ):
        for _ in range(10):
            table = slices.real_fleets()[name].sample(5, axis=1, random_state=random)
            start = random.uniform(0.2, 0.6) * len(table)
            ramp = np.interp(np.arange(len(table)), [start, len(table)], [0, 1])
            ends = random.choice([-1, 1]) * np.array([size, 2 * size, 0, 0, 0])
            spoilt = table + slices.usual_distance(table) * np.outer(ramp, ends)
            verdicts = diagnose(Case(name, spoilt).fleet)
            faulty, suspect = (slices.called(verdicts, word) for word in ("faulty", "suspect"))
            right.append(faulty == {0, 1})
            found.append(faulty | suspect >= {0, 1})
    return Row(
        f"Two of five rooms, probes or stations drift to {size} and {2 * size}, in whole logs",
        f"exactly those in {sum(right)} of {len(right)}; both at least `suspect` in {sum(found)}",
        "exactly those",
        all(right),
    )


def _weeks() -> Iterator[Row]:
    soil = by_time("soil/temperature.csv.gz").filter(like="_50").loc["2024-05-11":]
    fleets = {"Soil probes at 50 cm": soil, "Rooms": slices.real_fleets()["rooms, T"]}
    for name, table in fleets.items():
        table, start = table.rename_axis("time"), table.index[0] + 5 * WEEK
        table = table.loc[:, table[: start + 10 * WEEK].notna().mean() > 0.97]
        first = truefuse.check(table[:start].reset_index(), columns=list(table))
        weeks = (table[start + n * WEEK : start + (n + 1) * WEEK] for n in range(10))
        alarms = sum(bool(truefuse.check(w.reset_index(), baseline=first).faulty) for w in weeks)
        case = f"{name}: ten weeks, each against the first five"
        yield Row(case, f"a `faulty` node in {alarms}", "at most 1", alarms <= 1)
