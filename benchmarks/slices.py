"""Slices of real fleets in which no lasting fault is known, and faults to put into them."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple, TypeVar

import duckdb
import numpy as np
import pandas as pd

from truefuse.diagnosis.findings import FAILURES
from truefuse.diagnosis.fleet import Fleet
from truefuse.diagnosis.whole import Diagnosis, diagnose

T, R = TypeVar("T"), TypeVar("R")
DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
ROOMS = "12345789"  # number 6 is outdoors
POINTS = 240
# The name of each figure, and its least and greatest share of the slices.
TARGETS = {
    "Sound, with a `faulty` node": (0, 0.03),
    "Sound, with a `suspect` node": (0, 0.25),
    "Injected, and called `faulty` or `suspect`": (0.95, 1),
    "Injected, and exactly those are `faulty`": (0.6, 1),
    "Injected, and a sound node is `faulty`": (0, 0.05),
}


class Case(NamedTuple):
    name: str
    table: pd.DataFrame  # a column for each node, by time
    spoilt: frozenset[int] = frozenset()

    @property
    def fleet(self) -> Fleet:
        seconds = (self.table.index - pd.Timestamp(0)).total_seconds().to_numpy()
        return Fleet(self.table.to_numpy(float).T.copy(), times=seconds, dated=True)


def by_time(name: str, **options: object) -> pd.DataFrame:
    return pd.read_csv(DATA / name, index_col=0, parse_dates=True, **options)


def _spread_out(rows: pd.DataFrame, times: pd.Series, node: str) -> pd.DataFrame:
    """A long table as columns of (quantity, node)."""
    times = pd.to_datetime(times, utc=True).dt.tz_localize(None)
    return rows.groupby([times.rename("time"), node]).mean(numeric_only=True).unstack()


@cache
def real_fleets() -> dict[str, pd.DataFrame]:
    """Without the nodes and the times that have a known fault."""
    mast = by_time("mast/logger.dat.gz", skiprows=[0, 2, 3]).loc[:"2017-09-01"]
    cells = by_time("cells/car3.zip").filter(regex=r"^V_(?!2$|81$)\d")
    found = {"mast": mast.filter(regex="^Spd..m.$"), "cells": cells}

    def add(site: str, table: pd.DataFrame, *quantities: str) -> None:
        found.update({f"{site}, {quantity}": table[quantity] for quantity in quantities})

    air = {f"RT0{n}": by_time(f"air/RT0{n}.csv.gz", skiprows=6) for n in "123"}
    air = pd.concat({n: own.groupby(level=0).first() for n, own in air.items()}, axis=1, sort=True)
    add("air", air.swaplevel(axis=1), "PM2.5 (µg/m³)", "TEMP (°C)", "RH (%)")
    rows = pd.read_csv(DATA / "wind" / "scada.csv.gz")
    wind = _spread_out(rows, rows.Date_time, "Wind_turbine_name")
    add("wind", wind.mask(wind < -200), "P_avg", "Ws_avg", "Ot_avg")
    rows = pd.concat(map(pd.read_csv, sorted(DATA.glob("beijing/*.gz"))), ignore_index=True)
    hours = pd.to_datetime(rows[["year", "month", "day", "hour"]])
    add("Beijing", _spread_out(rows, hours, "station"), "PM2.5", "NO2", "O3")
    house = by_time("rooms/house.csv.gz")
    found |= {f"rooms, {kind}": house[[kind + n for n in ROOMS]] for kind in ("T", "RH_")}
    for quantity in "temperature", "moisture":
        summer = by_time(f"soil/{quantity}.csv.gz").loc["2024-05-11":"2024-09-20"]
        found[f"soil, {quantity}"] = summer.dropna(axis=1, thresh=int(0.99 * len(summer)) + 1)
    for year in 2020, 2023:
        rows = duckdb.read_parquet(str(DATA / "marge" / f"{year}.parquet")).df()
        farm = _spread_out(rows, rows.dtTimeStamp, "TurbineName")
        add(f"Marge {year}", farm, "ActivePowerMean", "WindSpeedMean")
    rows = pd.read_csv(DATA / "stations" / "september.csv.gz")
    rows = rows[rows.Vlinder != "vlinder05"]
    stations = _spread_out(rows, rows.Datum + " " + rows["Tijd (UTC)"], "Vlinder")
    add(
        "stations",
        stations.loc[:"2022-09-06"],
        "Temperatuur",
        "Vochtigheid",
        "Windsnelheid",
        "Luchtdruk",
    )
    numeric = {name: table.apply(pd.to_numeric, errors="coerce") for name, table in found.items()}
    return {name: t.groupby(level=0).first().dropna(how="all") for name, t in numeric.items()}


def usual_distance(table: pd.DataFrame) -> float:
    """From the typical node to its nearest peer, or the nearest twelfth, while the fleet works."""
    level = table.median(axis=1)
    busy = level.abs().quantile(0.95)
    if (level.abs() < 0.02 * busy).mean() > 0.15:
        table, level = table[level.abs() > 0.05 * busy], level[level.abs() > 0.05 * busy]
    blocks = np.arange(len(table)) // max(len(table) // POINTS, 1)
    points = table.sub(level, axis=0).groupby(blocks).median()
    apart = pd.DataFrame({name: points.sub(points[name], axis=0).abs().median() for name in points})
    nearest = np.sort(apart.to_numpy(), axis=1)[:, 1 + len(apart) // 12]
    step = table.apply(lambda own: own.drop_duplicates().sort_values().diff().min()).median()
    return max(float(np.nanmedian(nearest)), step / 2)


def cases(parts: int = 6, seed: int = 0) -> Iterator[Case]:
    """Each fleet in so many parts of three days or more; each as it is, and then spoilt."""
    random = np.random.default_rng(seed)
    for name, whole in real_fleets().items():
        count = min(max((whole.index[-1] - whole.index[0]).days // 3, 1), parts)
        for rows in np.array_split(np.arange(len(whole)), count):
            table = whole.iloc[rows].dropna(axis=1, thresh=len(rows) // 2)
            if table.shape[1] < 3:
                continue
            yield Case(name, table)
            unit = usual_distance(table) * (table.median(axis=1) != 0).to_numpy()
            ramp = np.interp(np.arange(len(table)), [0.55 * len(table), len(table)], [0, 1])
            for faults in [8 * (ramp > 0)], [15 * ramp], [15 * ramp, 30 * ramp]:
                if table.shape[1] > 2 * len(faults):
                    nodes = random.choice(table.shape[1], len(faults), replace=False)
                    errors = np.zeros(table.shape)
                    errors[:, nodes] = random.choice([-1, 1]) * (np.array(faults) * unit).T
                    yield Case(name, table + errors, frozenset(nodes.tolist()))


def called(found: Diagnosis, verdict: str) -> set[int]:
    """Real fleets have many true failures, such as silences, so those are not counted."""
    return {
        node
        for node, own in enumerate(found.verdicts)
        if own.verdict == verdict and own.cause.fault.kind not in FAILURES
    }


def on_all_cores(work: Callable[[T], R], cases: Iterable[T]) -> list[R]:
    """For work that is not timed."""
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        return list(pool.map(work, cases))


def score(some: list[Case], judge: Callable[[Fleet], Diagnosis] = diagnose) -> pd.DataFrame:
    """A row for each case, and a column for each figure that it counts in."""
    rows = on_all_cores(partial(_outcomes, judge), some)
    return pd.DataFrame(rows, columns=list(TARGETS)).astype(float)


def _outcomes(judge: Callable[[Fleet], Diagnosis], case: Case) -> dict[str, bool]:
    found, truth, names = judge(case.fleet), case.spoilt, list(TARGETS)
    faulty, suspect = called(found, "faulty"), called(found, "suspect")
    if truth:
        outcomes = truth <= faulty | suspect, faulty == truth, bool(faulty - truth)
        return dict(zip(names[2:], outcomes, strict=True))
    return dict(zip(names[:2], map(bool, (faulty, suspect)), strict=True))
