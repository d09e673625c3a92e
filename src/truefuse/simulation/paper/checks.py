"""Tests of differences in decibels, and the claims that rest on them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from truefuse.simulation.results.gaps import Gap

Verdict: TypeAlias = Literal["holds", "fails", "undecided"]


@dataclass(frozen=True)
class Check:
    """That a gap is `"above"` or `"below"` a limit. Of several cases, the worst stands for all."""

    what: str
    side: Literal["above", "below"]
    limit: float
    cases: Mapping[str, Gap]

    @property
    def worst(self) -> tuple[str, Gap]:
        """The case whose measured figure speaks most against the claim."""
        return min(self.cases.items(), key=lambda case: self._room(case[1].value))

    @property
    def verdict(self) -> Verdict:
        """Holds if every interval is wholly on the right side; fails if one is wholly not."""
        rooms = [(self._room(gap.low), self._room(gap.high)) for gap in self.cases.values()]
        if all(min(ends) > 0 for ends in rooms):
            return "holds"
        return "fails" if any(max(ends) <= 0 for ends in rooms) else "undecided"

    @property
    def text(self) -> str:
        return f"{self.what} is {self.side} {self.limit:g} dB".replace(" -", " −")

    def summary(self) -> dict[str, Any]:
        case, gap = self.worst
        value, low, high = (x if math.isfinite(x) else None for x in gap)
        return {
            "test": self.text,
            "verdict": self.verdict,
            "measured_db": value,
            "low_db": low,
            "high_db": high,
            "case": case,
        }

    def _room(self, value: float) -> float:
        if math.isnan(value):
            return -math.inf
        return value - self.limit if self.side == "above" else self.limit - value


@dataclass(frozen=True)
class Claim:
    claim: str
    checks: tuple[Check, ...]
    otherwise: str = ""  # why, if it fails
    caveat: str = ""  # what it does not promise, if it does not fail
    at_equal_speed: "Claim | None" = None  # the same tests, if it compares methods

    @property
    def remark(self) -> str:
        return self.otherwise if self.verdict == "fails" else self.caveat

    @property
    def verdict(self) -> Verdict:
        verdicts = {check.verdict for check in self.checks}
        return "fails" if "fails" in verdicts else "holds" if verdicts == {"holds"} else "undecided"

    @property
    def holds(self) -> bool:
        return self.verdict == "holds"

    def summary(self) -> dict[str, Any]:
        return {
            "claim": self.claim,
            "holds": self.holds,
            "verdict": self.verdict,
            "remark": self.remark,
            "tests": [check.summary() for check in self.checks],
            "at_equal_speed": self.at_equal_speed and self.at_equal_speed.summary(),
        }
