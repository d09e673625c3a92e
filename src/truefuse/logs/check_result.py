"""What `check` returns."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd
from msgspec import to_builtins

from truefuse.common.errors import TruefuseError
from truefuse.fleet.findings.overview import Overview
from truefuse.fleet.owner.notes import Note, OpenFault
from truefuse.fleet.owner.site import Site
from truefuse.logs.baseline import YEARS, SavedBaseline
from truefuse.logs.judging import Checked
from truefuse.logs.model import Model
from truefuse.readings.cleaned import cleaned_csv_of
from truefuse.readings.reading import Log

FORMAT = 1


@dataclass(repr=False, eq=False)
class CheckResult:
    """A verdict on each sensor of each quantity, and the episodes in which they went wrong."""

    checked: list[Checked]
    site: Site
    left_out: dict[str, str]
    """Why each column or quantity was not checked."""
    notes: list[str]
    """What was assumed, and other remarks."""
    model: Model | None = None
    against: SavedBaseline | None = None
    failed: list[str] = field(default_factory=list)  # quantities that are left out for an error
    missed: list[str] = field(default_factory=list)
    """The quantities that an option, the site or the baseline names, but that were not checked."""
    owner_notes: list[Note] = field(default_factory=list)
    faults: list[OpenFault] = field(default_factory=list)

    @cached_property
    def overview(self) -> Overview:
        return Overview([own.findings for own in self.checked], self.failed)

    @property
    def verdicts(self) -> dict[str, str]:
        """Each node's name → `ok`, `suspect`, `faulty` or `unknown`.

        A node with several quantities has the most serious of its verdicts.
        """
        return self.overview.verdicts

    @property
    def faulty(self) -> list[str]:
        """The faulty nodes, the most serious first."""
        wrong = (c.name for c in self.overview.channels if c.verdict.verdict == "faulty")
        return list(dict.fromkeys(wrong))

    @cached_property
    def nodes(self) -> pd.DataFrame:
        """Each sensor's `node`, `quantity`, `verdict`, `kind`, `since`, `evidence` and more."""
        return self.overview.frame("nodes")

    @cached_property
    def devices(self) -> pd.DataFrame:
        """Each faulty or suspect `device`, with its `verdict`, `kind`, `since` and `reason`."""
        return self.overview.frame("devices")

    @cached_property
    def episodes(self) -> pd.DataFrame:
        """Each episode's `node`, `start`, `end`, `kind` and `lost`, the most serious first."""
        return self.overview.frame("episodes")

    @cached_property
    def outages(self) -> pd.DataFrame:
        """When all of a `quantity` was `silent` or `stuck`: `kind`, `start`, `end`, `ongoing`."""
        return self.overview.frame("outages")

    @property
    def quantities(self) -> list[dict[str, Any]]:
        """What was checked: each `quantity`, its `kind`, its `sensors`, and what is known."""
        return [
            {
                "quantity": own.quantity.name,
                "kind": own.quantity.kind,
                "on_change": own.quantity.on_change,
                "sensors": len(own.findings.listed),
                **to_builtins(own.knowledge),
            }
            for own in self.checked
        ]

    @property
    def needs_attention(self) -> bool:
        """Whether something is surely wrong, and no note says that it is known.

        That is a faulty node, a group that has split in two, or an outage that goes on.
        """
        return any(
            c.verdict.is_alarming and c.node not in c.findings.known for c in self.overview.channels
        ) or any(o.ongoing and not part.known_outage for part, o in self.overview.outages)

    @property
    def rows(self) -> dict[str, Any]:
        """How many rows were `read` and `used`, and how many `skipped` for each reason.

        A row counts once for each of its readings.
        """
        return self.overview.rows

    @property
    def baseline(self) -> SavedBaseline | None:
        """What to judge the next export against; None if the log was too short to learn from."""
        pasts = dict(self.against.quantities) if self.against else {}
        pasts |= {own.quantity.name: own.past for own in self.checked}
        if all(past.numbers is None for past in pasts.values()):
            return None
        return SavedBaseline(site=self.site, model=self.model, quantities=pasts)

    @property
    def can_be_cleaned(self) -> bool:
        """Not if the formula's response is computed, as in `log(y) ~ x`."""
        log = self.checked[0].findings.grid.log
        return not isinstance(log, Log) or log.formula.response.strip("`") in log.formula.outputs

    def flags(self, start: int = 0, stop: int | None = None) -> pd.DataFrame:
        """Every row read (or those from `start` to `stop`), with its `flag` and `expected`.

        Several quantities come one after the other, and each row then has its `quantity`.
        """
        return self.overview.flags(start, stop)

    def cleaned(self) -> bytes:
        """The log as CSV in its own layout, with what is surely wrong replaced by the expected."""
        parts = self.overview.parts
        if not self.can_be_cleaned:
            raise TruefuseError(
                f"the log cannot be cleaned, because no column holds {parts[0].grid.response}"
            )
        return cleaned_csv_of([(part.grid.log, part.replacements) for part in parts])

    @cached_property
    def cleaned_cells(self) -> int:
        """How many readings `cleaned` replaces."""
        return sum(part.replaced for part in self.overview.parts) if self.can_be_cleaned else 0

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        model = (
            {"formula": self.model.formula, "coefficients": self.model.coefficients}
            if self.model
            else {}
        )
        return {
            "format": FORMAT,
            **self.overview.to_dict(),
            "quantities": self.quantities,
            "left_out": self.left_out,
            **model,
            "rows": self.rows,
            "cleaned_cells": self.cleaned_cells,
            "notes": self.notes,
            "owner_notes": [self._note(note) for note in self.owner_notes],
        }

    def _note(self, note: Note) -> dict[str, Any]:
        times = {"from": None if note.kind == "known" else note.start, "to": note.end}
        entry = {key: getattr(note, key) for key in ("number", "node", "kind", "quantity", "text")}
        clock = self.overview.clock
        for key, time in times.items():
            # A note may come from anybody, or from a log that had no dates.
            shown = time is not None and (not clock.dated or YEARS[0] < time < YEARS[1])
            entry[key] = clock.json(time) if time is not None and shown else time
        return entry | {"lapsed": note.lapsed or None}

    def __repr__(self) -> str:
        episodes = len(self.overview.episodes)
        return (
            f"<CheckResult {len(self.verdicts)} nodes; faulty: {self.faulty}; "
            f"{episodes:,} episode{'s' * (episodes != 1)}>"
        )
