"""A fitted model: saved, loaded, and applied to new rows."""

import os
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from truefuse.common.arrays import Floats
from truefuse.common.errors import TruefuseError
from truefuse.common.formats import NewerFormatError, Versioned, refuse_newer
from truefuse.common.output import write_atomically
from truefuse.common.text import printable
from truefuse.diagnosis.thresholds import DEFAULTS
from truefuse.diagnosis.whole import FAILURE_DETECTORS, diagnose
from truefuse.fleet.findings.grid import grid_of_log
from truefuse.formula import Coded, Formula, Levels, NeedsDataError, state_from_format_1
from truefuse.logs.ingest.options import ReadOptions
from truefuse.readings.assembly import Assembled, Needs, assemble
from truefuse.readings.codes import blank_declared
from truefuse.readings.columns import as_categories
from truefuse.readings.inputs import IMPOSSIBLE_WIDTHS, Ranges, outlying_inputs
from truefuse.readings.reading import Log, read_log
from truefuse.readings.tables.cells import Cells
from truefuse.readings.tables.sources import Tables

FORMAT = 2
FILE_NAME = "model.json"
MAX_BYTES = 20_000_000  # 200 for each of the most nodes
MAX_VALUES = 1_000_000  # one may take 2 bytes in the file, and 90 in memory


class Model(msgspec.Struct, kw_only=True, frozen=True):
    """A fitted formula, which predicts a reading from the inputs in its own row.

    Attributes:
        coefficients: By term, in the data's own units.
        scale: The robust standard deviation of the residuals.
        noise: Pairs of a predicted value and that standard deviation at it.
        ranges: The usual range of each numeric input.
        levels: The categories of each other input.
        verdicts: By node, on the log that was fitted.
    """

    format: int = FORMAT
    formula: str
    coefficients: dict[str, float]
    scale: float
    noise: list[tuple[float, float]]
    ranges: Ranges
    levels: dict[str, Levels]
    formula_state: dict[str, Any]
    time: str
    verdicts: dict[str, str]
    node: str
    reading: ReadOptions | None = None  # how the log was read

    def predict(self, table: Tables, **options: Any) -> pd.DataFrame:
        """One row for each of the table's: `predicted`, `residual` and `flag`.

        A flag is `ok`, `outlier`, `impossible input`, `missing input`, `unknown category`,
        `out of range` where the formula has no value, or `no reading` where there is no response
        to compare. Where the table has nodes and times, a row that would be `ok` may instead be
        `stuck` or `dead`, as `check` would find it. `options` are reading options, as for `fit`;
        the log's zone and its declared codes still hold. With `columns`, each reading of a wide
        table gets a row, and its `node`.
        """
        formula = self._formula()
        if isinstance(table, pd.DataFrame) and table.empty:
            return pd.DataFrame({"predicted": [], "residual": [], "flag": []})
        log = self._read(table, formula, options)
        measured = log.cells.keys() >= set(formula.columns)
        values = {name: self._column(name, cells) for name, cells in log.cells.items()}
        u = formula.regressors(values)
        missing, unknown = np.zeros(len(u), dtype=bool), formula.unknown_categories(values)
        for name in formula.inputs:
            if name in self.levels:
                unknown |= (values[name].codes < 0) & (as_categories(log.cells[name]).codes >= 0)
            missing |= values[name].codes < 0 if name in self.levels else np.isnan(values[name])
        for rows in log.read.damaged.values():
            missing[rows] = True
        with np.errstate(all="ignore"):
            # Not `@`, whose rounding depends on a row's place among the others.
            predicted = np.einsum("rt,t->r", u, list(self.coefficients.values()))
            predicted[missing | ~np.isfinite(predicted)] = np.nan
            residual = (formula.responses(values) if measured else np.nan) - predicted
            far = np.abs(residual) > DEFAULTS.outlier * np.interp(
                predicted, *np.array(self.noise).T
            )
        outlying, impossible = outlying_inputs(values, self.ranges), np.zeros(len(u), dtype=bool)
        # An input beyond the old range is impossible only if the reading contradicts it.
        impossible[outlying.rows] = far[outlying.rows] | (
            outlying.widths > IMPOSSIBLE_WIDTHS
        ) & np.isnan(residual[outlying.rows])
        flags = {
            "unknown category": unknown,
            "missing input": missing,
            "out of range": np.isnan(predicted),
            "impossible input": impossible,
            "no reading": np.isnan(residual),
            "outlier": far,
        }
        if measured and log.nodes is not None and len(u) >= DEFAULTS.episode_rows:
            flags |= self._failures(table, log.how, len(u))
        codes = np.select(list(flags.values()), list(range(len(flags))), len(flags))
        wide = bool(log.how.columns)
        return pd.DataFrame(
            {
                **({"node": log.nodes} if wide else {}),
                "predicted": predicted,
                "residual": residual,
                "flag": np.array([*flags, "ok"], dtype=object)[codes],
            },
            index=table.index if isinstance(table, pd.DataFrame) and not wide else None,
        )

    def apply(self, table: Tables, how: ReadOptions) -> tuple[Log, Floats]:
        """A new log in rounds, and the prediction for each of its rows."""
        log = read_log(table, self._formula(), how, align=True)
        return log, log.u @ np.array(list(self.coefficients.values()))

    def to_json(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to this file, for `load_model`."""
        write_atomically(Path(path), self.to_json())

    def _formula(self) -> Formula:
        if self.format == 1 and (reason := _cannot_evaluate(self)):
            raise TruefuseError(
                f"this model has an old format, and must be fitted again to predict: {reason}"
            )
        model = checked_model(self) if self.format == 1 else self
        return Formula(model.formula, model.formula_state)

    def _failures(self, table: Tables, how: ReadOptions, rows: int) -> dict[str, Any]:
        """The rows that the diagnosis finds stuck or dead. A frozen record has a small residual."""
        try:
            grid = grid_of_log(*self.apply(table, how))
        except TruefuseError:
            return {}  # its rows form no rounds, which a prediction does not need
        found = diagnose(grid.fleet, detectors=FAILURE_DETECTORS)
        masks = {kind: np.zeros(found.flagged.shape, dtype=bool) for kind in ("stuck", "dead")}
        for episode in found.episodes:
            if episode.fault.kind in masks:
                masks[episode.fault.kind][episode.node, episode.rounds] = True
        for outage in found.outages:
            if outage.kind == "stuck":
                masks["stuck"] |= (grid.times > outage.start) & (grid.times <= outage.end)
        cells = grid.cells()[:rows]
        return {kind: mask.ravel()[cells] & (cells >= 0) for kind, mask in masks.items()}

    def _read(self, table: Tables, formula: Formula, options: dict[str, Any]) -> Assembled:
        if refused := options.keys() & {"where", "every"}:
            raise TruefuseError(f"predict gives a row for each row, and takes no {min(refused)}")
        saved = self.reading or ReadOptions(time=(self.time,), node=self.node)
        kept = {"time": saved.time, "timezone": saved.timezone, "missing": saved.missing}
        if not options.keys() & {"columns", "node_from_file"}:
            kept["node"] = saved.node
        how = ReadOptions.of(**kept | options)
        required = formula.inputs or formula.columns
        needs = Needs(required, optional=formula.outputs, categories=self.levels, timed=False)
        log = assemble(table, how, needs)
        for cells in log.cells.values():
            blank_declared(cells, how.missing, log.read.origin.marks[0])
        return log

    def _column(self, name: str, cells: Cells) -> Any:
        if name not in self.levels:
            return cells.values
        seen, levels = as_categories(cells), self.levels[name]
        places = Coded(np.asarray(seen.codes), seen.categories.tolist()).places_in(levels)
        return Coded(places, levels)


def load_model(path: str | os.PathLike[str], *, formula: str | None = None) -> Model:
    """Open `model.json`, or the folder that holds it. Nothing in the file is ever run as code.

    With `formula`, a model of any other formula is refused. A model of format 1 whose formula
    holds other Python, or a statistic such as `x.mean()`, opens as it is but cannot predict.
    """
    file = Path(path) / FILE_NAME if Path(path).is_dir() else Path(path)
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise TruefuseError(f"{file}: {error.strerror}") from None
    if len(content) > MAX_BYTES or sum(map(content.count, b",[{")) > MAX_VALUES:
        raise TruefuseError(f"{file} is too large to be a model")
    try:
        refuse_newer(msgspec.json.decode(content, type=Versioned).number, FORMAT, file)
        model = msgspec.json.decode(content, type=Model)
        if not (model.format == 1 and _cannot_evaluate(model)):
            model = checked_model(model)
    except NewerFormatError:
        raise
    except NeedsDataError as error:
        raise TruefuseError(f"{file} does not say what {error.term} learnt; fit again") from None
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise TruefuseError(f"{file} is not a truefuse model: {printable(str(error))}") from None
    if formula not in (None, model.formula):
        raise TruefuseError(f"{file} has another formula, {model.formula!r}")
    return model


def _cannot_evaluate(model: Model) -> str | None:
    """Format 1 took any Python in a formula, and saved no statistic of the fit's rows."""
    try:
        Formula(model.formula)
    except TruefuseError as error:
        return str(error)
    try:
        Formula(model.formula, state_from_format_1(model.formula, model.formula_state))
    except NeedsDataError as error:
        return f"it does not hold what {printable(error.term)} learnt"
    return None


def checked_model(model: Model) -> Model:
    """In today's format, if its parts agree with each other."""
    if model.format == 1:
        state = state_from_format_1(model.formula, model.formula_state)
        model = msgspec.structs.replace(model, format=FORMAT, formula_state=state)
    formula = Formula(model.formula, model.formula_state)
    noise = np.reshape(model.noise, (-1, 2))
    numeric = set(formula.inputs) - model.levels.keys()
    sound = {
        "format": model.format == FORMAT,
        "coefficients": formula.terms == list(model.coefficients),
        "scale": model.scale >= 0,
        "noise": len(noise) and (noise[1:, 0] >= noise[:-1, 0]).all() and (noise[:, 1] >= 0).all(),
        "ranges": all(name in numeric and a <= b for name, (a, b) in model.ranges.items()),
        "levels": model.levels.keys() <= set(formula.columns),
    }
    if wrong := [part for part, holds in sound.items() if not holds]:
        raise TruefuseError(f"`{wrong[0]}` is invalid, or does not match the formula")
    return model
