"""Alerts and watch.

Five thermometers have a daily cycle of 144 or 1,440 rounds, and offsets as large as their noise. In
20 fleets they are sound for 2,000 rounds; then one jumps by 10 deviations, freezes or falls silent,
for 50 rounds each. The mast's six anemometers are played whole, if the real logs lie beside the
checkout; its months are those with readings.
"""

import csv
import gzip
import io
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.table import Row
from truefuse.common.notices import Notices
from truefuse.fleet.watch.assembly import WatchRequest, assemble
from truefuse.fleet.watch.process import Watcher
from truefuse.fleet.watch.quantities import Followed
from truefuse.readings.streams.selection import Selection

MAST = Path(__file__).resolve().parents[2] / "shared" / "data" / "mast"


def played(content: bytes, columns: str) -> Watcher:
    with ExitStack() as cleanup:
        request = WatchRequest((Followed(columns, Selection(columns=(columns,))),))
        watcher = assemble(request, io.BytesIO(content), Notices(lambda _: None), cleanup)
        watcher.run(lambda _: None, lambda: False)
    return watcher


def fleet(rounds: int, sensors: int, day: int, seed: int) -> np.ndarray:
    random = np.random.default_rng(seed)
    cycle = 15 + 5 * np.sin(2 * np.pi * (np.arange(rounds) / day + random.random()))
    noise = random.normal(0, 0.1, (rounds + 1, sensors))
    return (cycle[:, None] + noise[0] + noise[1:]).round(3)


def thermometers(fleets: int = 20) -> Iterator[Row]:
    starts = {"offset": 2000, "stuck": 2170, "silent": 2340}
    false, opening, closing = 0, [], []
    for seed in range(fleets):
        y = fleet(2500, 5, (144, 1440)[seed % 2], seed)
        y[2000:2050, 0] += 1
        y[2170:2220, 0] = y[2170, 0]
        y[2340:2390, 0] = np.nan
        table = pd.DataFrame(y).add_prefix("s").to_csv(index_label="time")
        found = {}
        for event in played(table.encode(), "s*").events:
            round = pd.Timestamp(event.time).timestamp()
            right = event.node == "s0" and 0 <= round - starts.get(event.kind, np.inf) < 170
            if right and (event.event, event.kind) not in found:
                found[event.event, event.kind] = round - starts[event.kind]
            else:
                false += event.event == "opened"
        opening += [found.get(("opened", kind), np.inf) + 1 for kind in starts]
        closing += [found.get(("closed", kind), np.inf) - 49 for kind in starts]
    yield Row("Thermometers: false alerts", f"{false}", "none", not false)
    slowest = max(opening)
    yield Row("The right alert opens", f"within {slowest:g} rounds", "within 20", slowest <= 20)
    slowest = max(closing)
    yield Row("It closes after the mending", f"within {slowest:g}", "within 100", slowest <= 100)


def mast() -> Iterator[Row]:
    watcher = played(gzip.decompress((MAST / "logger.dat.gz").read_bytes()), "Spd??m?")
    with (MAST / "labels.csv").open(encoding="utf-8-sig") as file:
        labels = [row for row in csv.DictReader(file) if row["Reason"] == "Icing"]
    icing = [[pd.Timestamp(row[end], tz="UTC") for end in ("Start", "Stop")] for row in labels]
    failure = pd.Timestamp("2017-09-04 00:30", tz="UTC")
    opened = [(e.node, pd.Timestamp(e.time)) for e in watcher.events if e.event == "opened"]
    due = [(node, at) for node, at in opened if node == "Spd80mS" and at >= failure]
    delay = (due[0][1] - failure).total_seconds() / 60 if due else np.inf
    yield Row("The mast: Spd80mS", f"{delay:g} minutes after it fails", "two hours", delay <= 120)
    others = sum(not any(a <= at <= b for a, b in icing) for _, at in opened) - bool(due)
    rate = others / (6 * watcher.line["round"] / (144 * 30.44))
    measured = f"{rate:.2f} a sensor and month ({others} in all)"
    yield Row("Its other alerts, outside labelled icing", measured, "under 1", rate < 1)


def measure() -> list[Row]:
    return [*thermometers(), *(mast() if MAST.is_dir() else [])]
