"""`check` on real and simulated fleets.

The real logs are checked unchanged. The mast is BrightWind's demo data, with its publishers'
labels. The faults of the other logs are model-labelled. For the rows on weeks, the mast's first
year is the baseline, and each of the 34 weeks before its failure is checked against that. Each
anemometer in turn is then made 5% too high, or set to zero.

The healthy fleets are simulated, with seeds that the thresholds were not set on. They have 3 to 30
sensors, with differences of calibration, correlated noise, coarse readings, nights and lost rows.
The last rows give the smallest fault that is found in all of ten fleets of 8 thermometers and 1,000
rounds. Its unit is the standard deviation of their noise.
"""

import io
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

import truefuse
from benchmarks.fleets import PLAIN_NOISE, drifting_pair, healthy_fleet, plain_fleet
from benchmarks.slices import DATA
from benchmarks.table import Row
from truefuse.diagnosis.fleet import Fleet
from truefuse.diagnosis.whole import diagnose

MAST = DATA / "mast" / "logger.dat.gz"
LABELS = {
    "Spd80mS": ("dead", "2017-09-04 00:30Z"),
    "Dir58mS": ("stuck", "2016-12-26 07:00Z"),
    "Dir78mS": ("stuck", "2017-08-11 02:10Z"),
}


def measure() -> list[Row]:
    real = [*_mast(), *_weeks(), *_other_fleets()] if DATA.exists() else []
    return [*real, _drifts(), _healthy(), *_smallest()]


def mast_speeds() -> pd.DataFrame:
    table = pd.read_csv(MAST, skiprows=[0, 2, 3], index_col=0, parse_dates=True)
    return table.filter(regex="^Spd..m.$")


def _mast() -> Iterator[Row]:
    for name, pattern in ("speeds", "Spd??m?"), ("vanes", "Dir??mS"):
        result = truefuse.check(MAST, columns=pattern, angle=name == "vanes")
        wanted = {node: label for node, label in LABELS.items() if node[:3] == pattern[:3]}
        found = result.nodes.set_index("node").loc[list(wanted)]
        late = (found.since - pd.to_datetime([time for _, time in wanted.values()])).abs().max()
        others = result.episodes.query("not ongoing").rows.sum() / result.rows["used"]
        yield Row(
            f"Mast, {name}",
            ", ".join(f"{row.Index} `{row.kind}`" for row in found.itertuples())
            + f"; `since` {late.total_seconds() / 60:.0f} min out; other episodes {others:.2%}",
            "exactly the labelled; within an hour; under 1% of the rows",
            set(result.faulty) == set(wanted)
            and found.kind.tolist() == [kind for kind, _ in wanted.values()]
            and late <= pd.Timedelta("1h")
            and others < 0.01,
        )


def _faulty(readings: np.ndarray, baseline=None) -> set[int]:
    verdicts = diagnose(Fleet(readings), baseline).verdicts
    return {node for node, verdict in enumerate(verdicts) if verdict.verdict == "faulty"}


def _weeks() -> Iterator[Row]:
    speeds = mast_speeds()
    start = speeds.index[0] + pd.Timedelta(days=365)
    year = truefuse.check(speeds[:start].reset_index(), columns="Spd*")
    baseline = year.baseline.quantities["Spd*"].for_nodes(list(speeds.columns))
    quiet, named, errors = [], [], []
    for number in range(34):
        week = speeds[start + pd.Timedelta(weeks=number) :][: 7 * 144]
        readings = week.to_numpy().T
        quiet.append(not _faulty(readings, baseline))
        for node in range(len(readings)):
            gains = np.where(np.arange(len(readings)) == node, 1.05, 1)
            named.append(_faulty(readings * gains[:, None], baseline) == {node})
        name = speeds.columns[number % len(readings)]
        result = truefuse.check(week.assign(**{name: 0.0}).reset_index(), baseline=year)
        errors.append(pd.read_csv(io.BytesIO(result.cleaned()))[name] - week[name].to_numpy())
    by_week = np.sqrt(np.mean(np.square(errors), axis=1))
    error = np.sqrt(np.mean(by_week**2))
    yield Row(
        "Mast, each week against the year",
        f"no faulty node in {sum(quiet)} of {len(quiet)}",
        "19 of 20",
        np.mean(quiet) >= 0.95,
    )
    yield Row(
        "The same, with a gain of 5% on one",
        f"exactly that one in {sum(named)} of {len(named)}",
        "9 of 10",
        np.mean(named) >= 0.9,
    )
    yield Row(
        "The same, with one set to zero: `cleaned.csv`",
        f"{error:.2f} m/s from the truth, over all weeks; above 0.25 in {np.sum(by_week > 0.25)}",
        "0.25 m/s, root mean square",
        error <= 0.25,
    )


def _other_fleets() -> Iterator[Row]:
    air, stations = sorted((DATA / "air").glob("RT*")), DATA / "stations" / "vlinder.csv.gz"
    cases = {
        "Car 3": (DATA / "cells" / "car3.zip", {"columns": "V_*"}, {"V_81", "V_2"}),
        "Air, NO2": (air, {"value": "NO2 (ppb)"}, {"RT01"}),
        "Air, PM2.5": (air, {"value": "PM2.5 (µg/m³)"}, set()),
        "Air, temperature": (air, {"value": "TEMP (°C)"}, set()),
        "Stations": (stations, {"value": "Temperatuur"}, {"vlinder05"}),
        "Stations, with a formula": (
            stations,
            {"model": "Temperatuur ~ Vochtigheid", "node": "Vlinder"},
            {"vlinder05"},
        ),
    }
    faulty = truefuse.check(DATA / "cells" / "car2.zip", columns="V_*").faulty
    yield Row("Car 2", ", ".join(faulty) or "none", "V_82 first", faulty[:1] == ["V_82"])
    for case, (files, options, wanted) in cases.items():
        result = truefuse.check(files, **options)
        unknown = [f"; {n} `{v}`" for n, v in result.verdicts.items() if v not in ("ok", "faulty")]
        measured = (", ".join(result.faulty) or "none") + "".join(unknown)
        yield Row(case, measured, ", ".join(sorted(wanted)) or "none", set(result.faulty) == wanted)


def _drifts() -> Row:
    right = 0
    for seed in range(1000, 1100):
        readings, starts = drifting_pair(seed)
        verdicts = enumerate(diagnose(Fleet(readings)).verdicts)
        since = {node: v.since for node, v in verdicts if v.verdict == "faulty"}
        right += since.keys() == starts.keys() and all(
            abs(since[node] - start) <= (readings.shape[1] - start) / 5
            for node, start in starts.items()
        )
    return Row(
        "Two of five thermometers drift for months",
        f"just those two, each with `since` within a fifth of its drift, in {right} of 100",
        "95 of 100",
        right >= 95,
    )


def _healthy() -> Row:
    fleets = [healthy_fleet(seed) for seed in range(10_000, 11_000)]
    wrong = [len(readings) for readings in fleets if _faulty(readings)]
    small = sum(len(readings) <= 6 for readings in fleets)
    return Row(
        "1,000 healthy fleets",
        f"{len(wrong)} have a faulty node; {sum(n <= 6 for n in wrong)} of the {small} with 3 to 6",
        "under 10",
        len(wrong) < 10,
    )


def _smallest() -> Iterator[Row]:
    at, rng = np.arange(1000), np.random.default_rng(0)
    lasting = {
        "an offset from the middle on": at >= 500,
        "an offset in the last twentieth": at >= 950,
        "a drift from the middle on, by its end": np.maximum(at - 500, 0) / 500,
        "an offset in every row": at >= 0,
        "an offset in a random half of the rows": rng.random(1000) < 0.5,
        "an offset in a random tenth": rng.random(1000) < 0.1,
        "added noise": rng.normal(size=1000),
    }
    for name, shape in lasting.items():
        yield Row(
            f"Smallest `faulty`: {name}", _least(shape, lambda y: _faulty(y) == {1}), "", True
        )
    for length in 10, 50, 300:
        shape = (at >= 400) & (at < 400 + length)
        size = _least(shape, lambda y: any(e.node == 1 for e in diagnose(Fleet(y)).episodes))
        yield Row(f"Smallest episode: an offset for {length} rounds", size, "", True)


def _least(shape: np.ndarray, found: Callable[[np.ndarray], bool]) -> str:
    fault = PLAIN_NOISE * np.outer(np.arange(8) == 1, shape)
    for size in np.arange(0.5, 20, 0.25):
        if all(found(plain_fleet(seed) + size * fault) for seed in range(10)):
            return f"{size:g}"
    return "over 20"
