"""`check` beside pvanalytics and SaQC.

Neither peer compares sensors unasked, so each is also given every sensor's difference from the
fleet's median. pvanalytics flags `stale_values_diff` over 6 rows, Tukey's far outliers (`k=3`) of
that difference, and empty cells. SaQC flags `flagConstants` over an hour, `flagMissing`, modified
z-scores above 5 of that difference, and `flagDriftFromNorm` by day with a spread of 1 m/s. Each
fault is put into each of the six anemometers of the mast's four sound weeks in `examples/`, for the
last week. It is *found* if half of its rows are flagged; the *onset* is the median wait for six
flagged rows in a row. *False alarms* are the flagged rows of the untouched weeks, some of which lie
in the mast's shadow. A time is the processor time of one run.
"""

import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import truefuse
from benchmarks.check import LABELS, MAST, mast_speeds
from benchmarks.table import Row

EXCERPT = Path(__file__).resolve().parents[1] / "examples" / "mast.csv.gz"
WEEK = 7 * 144


def measure() -> list[Row]:
    warnings.simplefilter("ignore")
    return [*_injected(), *(_whole_mast() if MAST.exists() else [])]


def _ours(table: pd.DataFrame) -> np.ndarray:
    findings = truefuse.check(table.reset_index(), columns="Spd*").overview.parts[0]
    found = findings.diagnosis
    flagged = found.flagged.copy()
    for episode in found.episodes:
        flagged[episode.node, episode.rounds] = True
    return flagged[[findings.grid.names.index(name) for name in table]].T


def stale(table: pd.DataFrame) -> pd.DataFrame:
    from pvanalytics.quality import gaps

    return table.apply(gaps.stale_values_diff, window=6, mark="all")


def _pvanalytics(table: pd.DataFrame) -> np.ndarray:
    from pvanalytics.quality import outliers

    differences = table.sub(table.median(axis=1), axis=0)
    return (stale(table) | differences.apply(outliers.tukey, k=3) | table.isna()).to_numpy()


def _saqc(table: pd.DataFrame) -> np.ndarray:
    from saqc import SaQC

    names = list(table.columns)
    differences = table.sub(table.median(axis=1), axis=0)
    runs = [
        SaQC(table).flagConstants(names, thresh=0, window="1h", min_periods=6).flagMissing(names),
        SaQC(differences).flagZScore(names, method="modified", thresh=5),
        SaQC(table.ffill()).flagDriftFromNorm(names, window="1D", spread=1.0),
    ]
    return np.any([run.flags.to_pandas()[names].to_numpy() > 0 for run in runs], axis=0)


TOOLS: dict[str, Callable[[pd.DataFrame], np.ndarray]] = {
    "`check`": _ours,
    "pvanalytics": _pvanalytics,
    "SaQC": _saqc,
}


def _onset(flags: np.ndarray) -> float:
    """Rows until six are flagged in a row."""
    six = np.flatnonzero(np.convolve(flags, np.ones(6), "valid") == 6)
    return float(six[0]) if len(six) else np.inf


def _injected() -> Iterator[Row]:
    table = pd.read_csv(EXCERPT, index_col=0, parse_dates=True).filter(like="Spd")[: 4 * WEEK]
    rng = np.random.default_rng(0)
    spikes = rng.random(WEEK) < 0.01
    faults = {
        "Frozen": lambda y: np.full(WEEK, y[0]),
        "Zero": lambda y: 0 * y,
        "Empty": lambda y: np.nan * y,
        "A gain of 0.8": lambda y: 0.8 * y,
        "A gain of 0.95": lambda y: 0.95 * y,
        "A drift to −1 m/s": lambda y: y - np.linspace(0, 1, WEEK),
        "Added noise of 1 m/s": lambda y: y + rng.normal(size=WEEK),
        "Lone spikes of 1.5 m/s": lambda y: y + 1.5 * spikes,
    }
    for case, fault in faults.items():
        found = {tool: [] for tool in TOOLS}
        for node, name in enumerate(table.columns):
            column = table[name].to_numpy()
            wrong = table.assign(**{name: np.append(column[:-WEEK], fault(column[-WEEK:]))})
            for tool, flag in TOOLS.items():
                found[tool].append(flag(wrong)[-WEEK:, node])
        words = []
        for tool, flags in found.items():
            if "spikes" in case:
                words.append(f"{tool} {np.mean([own[spikes] for own in flags]):.0%} of them")
                continue
            onsets = [_onset(own) / 6 for own in flags if own.mean() >= 0.5]
            onset = f", onset {np.median(onsets):.1f} h" if onsets else ""
            words.append(f"{tool} {len(onsets)} of 6{onset}")
        yield Row(case, "; ".join(words), "", True)
    alarms = (f"{tool} {flag(table).mean():.1%}" for tool, flag in TOOLS.items())
    yield Row("False alarms", "; ".join(alarms), "", True)


def _whole_mast() -> Iterator[Row]:
    table, words = mast_speeds(), []
    failed = np.outer(table.index >= LABELS["Spd80mS"][1][:-1], table.columns == "Spd80mS")
    for tool, flag in TOOLS.items():
        start = time.process_time()
        flags = flag(table)
        words.append(
            f"{tool} {flags[failed].mean():.0%}, {_onset(flags[failed]) / 6:.1f} h, "
            f"{flags[~failed].mean():.1%}, {time.process_time() - start:.1f} s"
        )
    case = "The whole mast: the failure's rows, its onset, other rows flagged, time from a frame"
    yield Row(case, "; ".join(words), "", True)
