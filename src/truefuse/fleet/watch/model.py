"""A baseline's formula, applied to each round."""

import math
from typing import Any, NamedTuple

import numpy as np

from truefuse.common.arrays import Floats
from truefuse.common.errors import TruefuseError
from truefuse.formula import Formula


class Predictor(NamedTuple):
    formula: Formula
    coefficients: Floats
    # The formula's name for a sensor's own number; its other columns are inputs.
    column: str

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(name for name in self.formula.columns if name != self.column)

    def apply(
        self, values: dict[str, float], inputs: dict[str, dict[str, Any]]
    ) -> tuple[dict[str, float], dict[str, float]]:
        """Each sensor's response, and what the formula makes of its inputs."""
        rows = [{self.column: value, **inputs.get(name, {})} for name, value in values.items()]
        responses, predicted = zip(*self._evaluate(rows), strict=True)
        return dict(zip(values, responses, strict=True)), dict(zip(values, predicted, strict=True))

    def _evaluate(self, rows: list[dict[str, Any]]) -> list[tuple[float, float]]:
        try:
            u, y = self.formula.evaluate({name: [row[name] for row in rows] for name in rows[0]})
        except TruefuseError:  # One sensor's word in place of a number costs only its own reading.
            if len(rows) == 1:
                return [(math.nan, math.nan)]
            return self._evaluate(rows[: len(rows) // 2]) + self._evaluate(rows[len(rows) // 2 :])
        predicted = u @ self.coefficients
        y = np.where(np.isfinite(predicted), y, math.nan)
        return list(zip(y.tolist(), predicted.tolist(), strict=True))
