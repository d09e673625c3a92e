"""What `fit` returns."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from truefuse.fleet.estimate.estimation import Estimate, Estimator
from truefuse.fleet.estimate.scaling import Scaling
from truefuse.fleet.findings.assessment import Assessment
from truefuse.fleet.findings.overview import Overview
from truefuse.logs.model import Model
from truefuse.readings.reading import PIECE_ROWS, Log
from truefuse.readings.tables.sources import Tables

FORMAT = 1


@dataclass(repr=False, eq=False)
class FitResult:
    """A model of a log, a verdict on each node, and the episodes in which nodes went wrong."""

    model: Model
    intervals: dict[str, tuple[float, float]]  # 95%; NaN where the data do not decide
    collinear: list[list[str]]
    notes: list[str]
    memory: float
    linked: bool
    log: Log
    findings: Assessment
    _scaling: Scaling
    _estimator: Estimator
    _estimate: Estimate

    @cached_property
    def overview(self) -> Overview:
        return Overview([self.findings])

    @property
    def coefficients(self) -> dict[str, float]:
        """Each term's name → its value, in the data's own units."""
        return self.model.coefficients

    @property
    def scale(self) -> float:
        """The robust standard deviation of the residuals."""
        return self.model.scale

    @property
    def method(self) -> str:
        return self._estimator.method.name

    @property
    def verdicts(self) -> dict[str, str]:
        return self.model.verdicts

    @property
    def rows(self) -> dict[str, Any]:
        """How many rows were `read` and `used`, and how many `skipped` for each reason."""
        return self.log.ledger.counts()

    @cached_property
    def nodes(self) -> pd.DataFrame:
        """Each node's `verdict`, `kind`, `since`, `offset`, `gain`, `shortfall` and `evidence`.

        The most serious comes first; the index is each node's place in `verdicts`.
        """
        return self.overview.frame("nodes").set_axis(self.findings.diagnosis.ranking)

    @cached_property
    def episodes(self) -> pd.DataFrame:
        """The most serious first. `start` and `end` are the times of the first and last row."""
        return self.overview.frame("episodes")

    @cached_property
    def outages(self) -> pd.DataFrame:
        """When the whole fleet was `silent` or `stuck`: `kind`, `start`, `end` and `ongoing`."""
        return self.overview.frame("outages")

    @cached_property
    def node_coefficients(self) -> pd.DataFrame:
        """Each node's own estimate. They differ with links, or if the method does not share."""
        index = pd.Index(self.log.names, name="node")
        return pd.DataFrame(self._estimate.by_node, index, list(self.coefficients))

    @cached_property
    def trust(self) -> pd.DataFrame:
        """The method's trust in each node (columns), from 0 to 1, over stretches of time (rows)."""
        times, trust = self._estimator.trust_over_time()
        index = pd.Index(self.log.clock.column(times), name="time")
        return pd.DataFrame(trust, index, self.log.names)

    @cached_property
    def least_squares(self) -> dict[str, float]:
        """The fit that believes every row."""
        log, scaling = self.log, self._scaling
        triangle: Any = np.empty((0, scaling.basis.shape[1] + 1))
        for start in range(0, len(log.y), PIECE_ROWS):
            u, y = log.u[start : start + PIECE_ROWS], log.y[start : start + PIECE_ROWS]
            piece = np.column_stack([u @ scaling.basis, y - u @ scaling.origin])
            triangle = np.linalg.qr(np.vstack([triangle, piece]), mode="r")
        values = (
            scaling.origin + scaling.basis @ np.linalg.lstsq(triangle[:, :-1], triangle[:, -1])[0]
        )
        return dict(zip(self.coefficients, values.tolist(), strict=True))

    def predict(self, table: Tables, **options: Any) -> pd.DataFrame:
        """Predict and flag new rows: see `Model.predict`."""
        return self.model.predict(table, **options)

    def flags(self, start: int = 0, stop: int | None = None) -> pd.DataFrame:
        """Every row read (or those from `start` to `stop`), in the files' order, with its flag."""
        return self.findings.flags(start, stop)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        found = self.overview.to_dict()
        for entry in found["nodes"] if self.linked else []:
            entry["coefficients"] = self.node_coefficients.loc[entry["node"]].to_dict()
        return {
            "format": FORMAT,
            "formula": self.model.formula,
            "method": self.method,
            "coefficients": self.coefficients,
            "intervals": {
                name: None if math.isnan(low) else [low, high]
                for name, (low, high) in self.intervals.items()
            },
            "collinear": self.collinear,
            "scale": self.scale,
            "rows": self.rows,
            **found,
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        terms = ", ".join(f"{name}={value:.6g}" for name, value in self.coefficients.items())
        faulty = [name for name, verdict in self.verdicts.items() if verdict == "faulty"]
        return f"<FitResult {terms}; faulty: {faulty}; {len(self.episodes)} episodes>"
