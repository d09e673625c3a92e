"""What a simulation found."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from truefuse.common.arrays import Bools, Floats
from truefuse.common.errors import TruefuseError, unknown_name
from truefuse.methods import Traits
from truefuse.simulation.results.intervals import margin, median_interval
from truefuse.simulation.run.measures.trace import TRACED
from truefuse.simulation.scenario.schema import Scenario
from truefuse.simulation.scenario.setting import Setting
from truefuse.simulation.scenario.tails import leads_with_median

if TYPE_CHECKING:
    import pandas as pd

Status: TypeAlias = Literal["ok", "stalled", "diverged"]
METRICS = ("msd", "emse")
SHARES = ("detection", "false_alarm", "missed", "auc")
# The measures that have one figure for each run, and how a figure's axis names them.
MEASURES = {
    "traffic": "Share of the full traffic",
    "bit_traffic": "Share of the full traffic, in bits",
    "messages": "Messages per link and round",
    "numbers": "Numbers per link and round",
    "joules": "Joules per node and round",
    "lifetime": "Round in which the first battery empties",
    "detection": "Detection rate",
    "false_alarm": "False-alarm rate",
    "delay": "Rounds to detection",
    "missed": "Share never detected",
    "auc": "Area under the ROC",
}
FLOOR_DB = -400.0  # stands for an error of exactly zero


def decibels(power: ArrayLike) -> Floats:
    return 10 * np.log10(np.maximum(power, 10 ** (FLOOR_DB / 10)))


def interval_db(mean: ArrayLike, error: ArrayLike, runs: int) -> tuple[Floats, Floats]:
    """Student's interval on the logarithm of a mean with this standard error. NaN for one run."""
    with np.errstate(all="ignore"):
        relative = np.where(np.equal(error, 0), 0, np.divide(error, mean))
        half = 10 / np.log(10) * margin(1, runs) * relative
        return decibels(mean) - half, decibels(mean) + half


@dataclass(frozen=True, eq=False)
class Figures:
    """MSD or EMSE of one method, as powers, not dB. An `_error` is a standard error over runs."""

    curve: Floats
    """By round: the mean over runs and scored nodes."""
    curve_error: Floats
    nodes: Floats
    """By node: the steady-state error."""
    nodes_error: Floats
    runs: Floats
    """By run: the steady-state error, averaged over the scored nodes."""
    honest_runs: Floats
    """The same over the nodes that no attack captures."""
    captured_runs: Floats
    """The same over the others; NaN if there are none."""
    quantiles: Mapping[float, Floats] = field(default_factory=dict)
    """By level, 0.5 among them, and round: the quantile over runs, where they were wanted."""
    has_mean: bool = True
    """False if the noise has no finite variance. Means then have no interval."""

    @property
    def db(self) -> float:
        """The steady-state error, in dB."""
        return float(decibels(self.runs.mean()))

    @property
    def interval_db(self) -> tuple[float, float] | None:
        """The 95% confidence interval of `db`, if there are two runs or more."""
        if len(self.runs) < 2 or not self.has_mean:
            return None
        shares = self.runs / (self.runs.mean() or 1)  # so that no square overflows
        error = shares.std(ddof=1) / np.sqrt(len(shares)) * self.runs.mean()
        low, high = interval_db(self.runs.mean(), error, len(shares))
        return float(low), float(high)

    @property
    def median_db(self) -> float:
        """The median of `runs`."""
        return float(decibels(np.median(self.runs)))

    @property
    def median_interval_db(self) -> tuple[float, float] | None:
        """The 95% confidence interval of `median_db`, if there are six runs or more."""
        ends = median_interval(self.runs)
        return ends and (float(decibels(ends[0])), float(decibels(ends[1])))

    def band_db(self, part: Literal["curve", "nodes"]) -> tuple[Floats, Floats]:
        """The 95% confidence interval of `curve_db` or `nodes_db`; NaN where there is none."""
        runs = len(self.runs) if self.has_mean else 1  # one run has no interval either
        return interval_db(getattr(self, part), getattr(self, f"{part}_error"), runs)

    @property
    def curve_db(self) -> Floats:
        return decibels(self.curve)

    @property
    def nodes_db(self) -> Floats:
        return decibels(self.nodes)


@dataclass(frozen=True, eq=False)
class MethodResult:
    """One method's `status`, `advice`, `options`, and `measures` by run.

    `msd` and `emse` hold the raw `Figures` whatever the status; `msd_db` and `emse_db` are None if
    it diverged.
    """

    label: str
    name: str
    options: Mapping[str, Any]
    status: Status
    advice: str
    msd: Figures
    emse: Figures
    measures: Mapping[str, Floats] = field(default_factory=dict)  # by name: see Measure
    traits: Traits = field(default_factory=Traits)

    @property
    def traffic(self) -> float | None:
        """The share of the full traffic, 2 dim + 1 numbers a link and round, from honest nodes."""
        return self.mean("traffic")

    def mean(self, measure: str) -> float | None:
        """A measure's mean over the runs; None if it was not taken, or has no value."""
        values = self._by_run(measure)
        return float(values.mean()) if values.size else None

    def interval(self, measure: str) -> tuple[float, float] | None:
        """The 95% confidence interval of `mean`, if two runs or more have a value."""
        values = self._by_run(measure)
        if len(values) < 2:
            return None
        half = margin(values.std(ddof=1) / np.sqrt(len(values)), len(values))
        ends = [values.mean() - half, values.mean() + half]
        low, high = np.clip(ends, 0, 1 if measure in SHARES else np.inf).tolist()
        return low, high

    def _by_run(self, measure: str) -> Floats:
        """Without the runs that have no value; none at all if one is infinite."""
        if measure not in MEASURES:
            raise unknown_name("measure", measure, MEASURES)
        values = self.measures.get(measure, np.empty(0))
        return values[~np.isnan(values) & ~np.isinf(values).any()]

    @property
    def msd_db(self) -> float | None:
        return None if self.status == "diverged" else self.msd.db

    @property
    def emse_db(self) -> float | None:
        return None if self.status == "diverged" else self.emse.db

    def medians(self) -> dict[str, float | None]:
        """The steady medians and their intervals, as a table's columns."""
        row: dict[str, float | None] = {}
        for metric in METRICS:
            figures, shown = getattr(self, metric), self.status != "diverged"
            low, high = (shown and figures.median_interval_db) or (None, None)
            row[f"{metric}_median_db"] = figures.median_db if shown else None
            row[f"{metric}_median_low_db"], row[f"{metric}_median_high_db"] = low, high
        return row

    def summary(self) -> dict[str, Any]:
        row: dict[str, Any] = {"method": self.name, "label": self.label, "status": self.status}
        row |= {"msd_db": self.msd_db, "emse_db": self.emse_db}
        for metric in METRICS:
            interval = None if self.status == "diverged" else getattr(self, metric).interval_db
            row[f"{metric}_low_db"], row[f"{metric}_high_db"] = interval or (None, None)
        for name in (name for name in MEASURES if name in self.measures):
            row[name] = self.mean(name)
            row[f"{name}_low"], row[f"{name}_high"] = self.interval(name) or (None, None)
        return row | {"advice": self.advice}

    def __repr__(self) -> str:
        msd = self.msd
        figure = f"MSD {msd.db:.1f}" if msd.has_mean else f"median MSD {msd.median_db:.1f}"
        return f"<{self.label}: {self.status}{f', {figure} dB' * (self.status != 'diverged')}>"


@dataclass(frozen=True, eq=False)
class Result:
    """`result["dlms"]` or `result[0]` is one method's part.

    `setting` is what the seed drew, and `notes` are the assumptions that it breaks.
    """

    scenario: Scenario
    setting: Setting
    scored: Bools  # the nodes that count: all but those that forge estimates
    results: Sequence[MethodResult]
    notes: Sequence[str]  # what the reader must know, such as a broken honest majority

    def __iter__(self) -> Iterator[MethodResult]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    def __getitem__(self, which: str | int) -> MethodResult:
        if isinstance(which, int):
            return self.results[which]
        by_label = {result.label: result for result in self}
        if which not in by_label:
            raise unknown_name("method", which, by_label)
        return by_label[which]

    def __repr__(self) -> str:
        advice = [f"{method.label}: {method.advice}" for method in self if method.advice]
        return "\n".join([*map(repr, self), *advice, *self.notes])

    @property
    def leads_with_median(self) -> bool:
        """Whether tables and figures show medians over runs in place of means."""
        return leads_with_median(self.scenario, self[0].msd.has_mean)

    @property
    def maths_labels(self) -> list[str]:
        """The labels to set as maths."""
        return [entry.label for entry in self.scenario.method if entry.maths and entry.label]

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        names = self.setting.names
        return {
            "results": self._rows(),
            "liars": [str(names[node]) for node in self.setting.liars],
            "attacked_links": [
                [str(names[n]) for n in ends] for ends in self.setting.attacked_links
            ],
            "one_truth": self.setting.group is None,
            "honest_majority": not len(self.setting.outvoted),
            "notes": list(self.notes),
        }

    def table(self) -> "pd.DataFrame":
        """A row for each method."""
        import pandas as pd

        return pd.DataFrame(self._rows())

    def curves(self) -> "pd.DataFrame":
        """A row for each method and round, counted from 1. `msd_q50_db` is the median, if kept."""
        return self._tidy("curve", {"round": np.arange(1, self.scenario.rounds + 1)})

    def nodes(self) -> "pd.DataFrame":
        """A row for each method and node, with its steady-state errors."""
        columns = {"node": list(self.setting.names), "liar": self.setting.is_liar}
        group = {} if self.setting.group is None else {"group": self.setting.group}
        return self._tidy("nodes", columns | group)

    def detection(self) -> "pd.DataFrame":
        """The detection and false-alarm rates, with a row for each method and round."""
        from truefuse.simulation.results.frames import detection_frame

        methods = self.having("roc", "detection")
        return _stacked(methods, [detection_frame(m.measures, self.scenario) for m in methods])

    def roc(self) -> "pd.DataFrame":
        """The same two rates, steady, with a row for each method and threshold."""
        from truefuse.simulation.results.frames import roc_frame

        methods = self.having("roc", "detection")
        return _stacked(methods, [roc_frame(m.measures, self.scenario) for m in methods])

    def estimates(self) -> "pd.DataFrame":
        """A row for each method, traced run, sampled round and node: x1, ... and truth1, ..."""
        from truefuse.simulation.results.frames import estimates_frame

        methods = self.having(TRACED + "estimates", "trace")
        return _stacked(
            methods, [estimates_frame(m.measures, self.scenario, self.setting) for m in methods]
        )

    def trust(self) -> "pd.DataFrame":
        """A row for each method, traced run, sampled round, node and neighbour."""
        from truefuse.simulation.results.frames import trust_frame

        methods = self.having(TRACED + "trust", "trace")
        return _stacked(
            methods, [trust_frame(m.measures, self.scenario, self.setting) for m in methods]
        )

    def having(self, measure: str, table: str) -> list[MethodResult]:
        """The methods with a measure that the scenario's `table` asks for; at least one."""
        if getattr(self.scenario, table) is None:
            raise TruefuseError(f"this was not measured: give the scenario a [{table}] table")
        if not (methods := [method for method in self if measure in method.measures]):
            raise TruefuseError("none of the methods says how far it trusts its neighbours")
        return methods

    def _rows(self) -> list[dict[str, Any]]:
        median = self.leads_with_median or self.scenario.quantiles is not None
        return [result.summary() | (result.medians() if median else {}) for result in self]

    def _tidy(self, part: str, columns: Mapping[str, Any]) -> "pd.DataFrame":
        import pandas as pd

        parts = []
        for result in self:
            frame = pd.DataFrame({"label": result.label, "status": result.status, **columns})
            for metric in METRICS:
                figures = getattr(result, metric)
                low, high = figures.band_db(part)
                found = {"": decibels(getattr(figures, part)), "_low": low, "_high": high}
                for level, curve in figures.quantiles.items() if part == "curve" else ():
                    found[f"_q{100 * level:g}"] = decibels(curve)
                for name, values in found.items():
                    frame[f"{metric}{name}_db"] = np.nan if result.status == "diverged" else values
            parts.append(frame)
        return pd.concat(parts, ignore_index=True)


def _stacked(methods: list[MethodResult], frames: "list[pd.DataFrame]") -> "pd.DataFrame":
    import pandas as pd

    keys = [(method.label, method.status) for method in methods]
    joined = pd.concat(frames, keys=keys, names=["label", "status"])
    return joined.reset_index(["label", "status"]).reset_index(drop=True)
