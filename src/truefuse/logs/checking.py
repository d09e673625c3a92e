"""`check`: which sensors are wrong, since when, and at what cost."""

import os
import shlex
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from truefuse.common.arrays import Floats
from truefuse.common.errors import TruefuseError
from truefuse.common.text import counted
from truefuse.diagnosis.whole import diagnose
from truefuse.fleet.assessment import Assessment
from truefuse.fleet.grid import grid_of_log, grid_of_readings
from truefuse.logs.baseline import SavedBaseline, load_baseline, numbers_of
from truefuse.logs.discovery import SeveralGroupsError, find_groups
from truefuse.logs.ingest.options import ReadOptions
from truefuse.logs.model import Model
from truefuse.readings.cleaned import by_row, cleaned_csv
from truefuse.readings.reading import Log, read_log
from truefuse.readings.rounds import read_readings
from truefuse.readings.tables.sources import Tables
from truefuse.readings.tables.times import unix_scale

FORMAT = 1


@dataclass(repr=False, eq=False)
class CheckResult:
    """A verdict on each node, and the episodes in which nodes went wrong."""

    findings: Assessment
    model: Model | None
    notes: list[str]
    against: SavedBaseline | None = None

    @property
    def verdicts(self) -> dict[str, str]:
        """Each node's name → `ok`, `suspect`, `faulty` or `unknown`."""
        return self.findings.verdicts

    @property
    def faulty(self) -> list[str]:
        """The faulty nodes, the most serious first."""
        names = (self.findings.grid.names[node] for node in self.findings.diagnosis.ranking)
        return [name for name in names if self.verdicts[name] == "faulty"]

    @property
    def nodes(self) -> pd.DataFrame:
        """Each node's `verdict`, `kind`, `since`, `offset`, `gain`, `shortfall` and `evidence`."""
        return self.findings.nodes

    @property
    def episodes(self) -> pd.DataFrame:
        """Each episode's `node`, `start`, `end`, `kind` and `lost`, the most serious first."""
        return self.findings.episodes

    @property
    def outages(self) -> pd.DataFrame:
        """When the whole fleet was `silent` or `stuck`: `kind`, `start`, `end` and `ongoing`."""
        return self.findings.outages

    @property
    def needs_attention(self) -> bool:
        """Whether a node is faulty, or an outage is still going on."""
        return bool(self.faulty) or any(o.ongoing for o in self.findings.diagnosis.outages)

    @property
    def rows(self) -> dict[str, Any]:
        """How many rows were `read` and `used`, and how many `skipped` for each reason."""
        return self.findings.grid.log.ledger.counts()

    @property
    def baseline(self) -> SavedBaseline | None:
        """What to judge the next export against; None if the log was too short to learn from."""
        findings, grid = self.findings, self.findings.grid
        if findings.diagnosis.baseline is None:
            return None
        return SavedBaseline(
            names=grid.names,
            angle=grid.fleet.angle,
            dated=findings.clock.dated,
            reading=grid.log.how.saved(),
            model=self.model,
            open_faults={
                name: float(since)
                for name, since, verdict in zip(
                    grid.names, findings.since, findings.diagnosis.verdicts, strict=True
                )
                if verdict.reason == "ongoing"
            },
            numbers=numbers_of(findings.diagnosis.baseline),
        )

    @property
    def can_be_cleaned(self) -> bool:
        """Not if the formula's response is computed, as in `log(y) ~ x`."""
        log = self.findings.grid.log
        return not isinstance(log, Log) or log.formula.response.strip("`") in log.formula.outputs

    def flags(self, start: int = 0, stop: int | None = None) -> pd.DataFrame:
        """Every row read (or those from `start` to `stop`), with its `flag` and `expected`."""
        return self.findings.flags(start, stop)

    def cleaned(self) -> bytes:
        """The log as CSV in its own layout, with what is surely wrong replaced by the expected."""
        if not self.can_be_cleaned:
            raise TruefuseError(f"no column holds {self.findings.grid.response}, to be cleaned")
        return cleaned_csv(self.findings.grid.log, self._replacements)

    @cached_property
    def cleaned_cells(self) -> int:
        """How many readings `cleaned` replaces."""
        if not self.can_be_cleaned or not self.findings.diagnosis.wrong.any():
            return 0
        return int(np.isfinite(by_row(self.findings.grid.log, self._replacements)).sum())

    @property
    def _replacements(self) -> Floats:
        grid, found = self.findings.grid, self.findings.diagnosis
        replaced = np.where(found.wrong, found.expected, np.nan)[: len(grid.log.names)].T
        return replaced.repeat(grid.pooled, axis=0)[: len(grid.log.times)]

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        model = (
            {"formula": self.model.formula, "coefficients": self.model.coefficients}
            if self.model
            else {}
        )
        return {
            "format": FORMAT,
            **self.findings.to_dict(),
            **model,
            "rows": self.rows,
            "cleaned_cells": self.cleaned_cells,
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        episodes = counted(len(self.findings.diagnosis.episodes), "episode")
        return f"<CheckResult {len(self.verdicts)} nodes; faulty: {self.faulty}; {episodes}>"


def check(
    table: Tables,
    *,
    model: str | None = None,
    angle: bool = False,
    baseline: str | os.PathLike[str] | CheckResult | None = None,
    **options: Any,
) -> CheckResult:
    """Say which sensors of a fleet are wrong, since when, and at what cost.

    Args:
        table: A data frame, or the paths of CSV, JSON Lines, Parquet or Excel files.
        model: A formula that all sound nodes follow, as for `fit`. Without one, the nodes are
            taken to measure the same thing.
        angle: Whether the readings are degrees that wrap at 360.
        baseline: The `--out` folder of an earlier check, or its result. It remembers how the log
            was read.
        **options: The reading options: `columns` for a wide table, or `value` and `node` for a
            long one; `time`, `where` and the others of `ReadOptions`. Without them, the columns
            that measure the same thing are found.

    Raises:
        TruefuseError: For bad input, and where the log holds several groups to choose from.
    """
    if not isinstance(table, pd.DataFrame | str | os.PathLike):
        table = list(table)
    if angle and model:
        raise TruefuseError("give --angle or --model, not both: a formula does not wrap at 360")
    if baseline is not None:
        return _against(table, _saved(baseline), model, angle, options)
    how, notes = ReadOptions.of(**options), list[str]()
    if model is not None:
        from truefuse.logs.fitting import fit_log

        fitted = fit_log(read_log(table, model, how, align=True))
        return CheckResult(fitted.findings, fitted.model, fitted.notes)
    if not (how.columns or (how.value and (how.node or how.node_from_file))):
        how, angle, notes = _discovered(table, how, options, angle)
    grid = grid_of_readings(read_readings(table, how), angle)
    findings = Assessment(grid, diagnose(grid.fleet))
    return CheckResult(findings, None, [*notes, *grid.log.notes, *findings.notes])


def _discovered(
    table: Tables, how: ReadOptions, options: dict[str, Any], angle: bool
) -> tuple[ReadOptions, bool, list[str]]:
    groups = find_groups(table, how)
    if len(groups) > 1:
        raise SeveralGroupsError(groups)
    if not groups:
        raise TruefuseError(
            "no columns seem to measure the same thing; name them with --columns PATTERN, "
            "or give --value COLUMN and --node COLUMN"
        )
    chosen, _, wraps, left_out = groups[0]
    notes = [f"Chosen from the log: {shlex.join(command_line(chosen, wraps))}."]
    if left_out:
        more = f" and {len(left_out) - 10} more" if left_out[10:] else ""
        notes.append(f"Not checked, as no column is like them: {', '.join(left_out[:10])}{more}.")
    return ReadOptions.of(**options | chosen), angle or wraps, notes


def command_line(options: dict[str, Any], angle: bool = False) -> list[str]:
    """Reading options as the command takes them."""
    words = []
    for name, given in options.items():
        for value in given if isinstance(given, list | tuple) else [given]:
            flag = "--" + name.replace("_", "-")
            words += [flag] if value is True else [flag, str(value)]
    return words + ["--angle"] * angle


def _saved(baseline: str | os.PathLike[str] | CheckResult) -> SavedBaseline:
    saved = baseline.baseline if isinstance(baseline, CheckResult) else load_baseline(baseline)
    if saved is None:
        raise TruefuseError("that check had too few rows to be a baseline")
    return saved


def _open_faults(saved: SavedBaseline, dated: bool) -> dict[str, float]:
    """Format 1 saved Unix times as the column's own numbers, which may count milliseconds."""
    if saved.dated == dated:
        return saved.open_faults
    return {name: float(t / unix_scale(t)) for name, t in saved.open_faults.items() if dated}


def _against(
    table: Tables, saved: SavedBaseline, model: str | None, angle: bool, options: dict[str, Any]
) -> CheckResult:
    if model not in (None, saved.formula) or (angle and not saved.angle):
        raise TruefuseError("the baseline was made with another --model or --angle; leave it out")
    how = saved.reading.restored(table, **options)
    predicted = None
    if saved.model:
        log, predicted = saved.model.apply(table, how)
        grid = grid_of_log(log, predicted)
    else:
        grid = grid_of_readings(read_readings(table, how), saved.angle)
    present = set(grid.names)
    if present.isdisjoint(saved.names):
        raise TruefuseError(
            f"the baseline knows none of these nodes: it has {saved.names[0]!r}, "
            f"and the log {grid.names[0]!r}"
        )
    new = sorted(present.difference(saved.names))
    notes = [f"New since the baseline: {', '.join(new[:10])}{', ...' * bool(new[10:])}."] * bool(
        new
    )
    # A node that has dropped out of the export is silent, unless the user chose other nodes.
    if all(options.get(name) is None for name in ("columns", "where")):
        grid = grid.with_absent([name for name in saved.names if name not in present])
    findings = Assessment(
        grid,
        diagnose(grid.fleet, saved.for_nodes(grid.names)),
        predicted=predicted,
        earlier=_open_faults(saved, grid.log.clock.dated),
    )
    return CheckResult(findings, saved.model, [*notes, *grid.log.notes, *findings.notes], saved)
