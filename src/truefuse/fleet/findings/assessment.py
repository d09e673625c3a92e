"""A diagnosis in the log's own names, times and rows. `fit` and `check` both make them."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from truefuse.common.arrays import Floats, Ints
from truefuse.common.text import some
from truefuse.diagnosis.findings import KINDS, Episode
from truefuse.diagnosis.thresholds import DEFAULTS
from truefuse.diagnosis.whole import Diagnosis
from truefuse.fleet.findings import evidence
from truefuse.fleet.findings.costs import adds_up
from truefuse.fleet.findings.grid import Grid
from truefuse.readings.cleaned import by_row
from truefuse.readings.clock import Clock
from truefuse.readings.ledger import Cause
from truefuse.readings.reading import Log

MOST_CLOCKS = 10  # that are named
OVER = "lasting", "breached"  # the reasons of a verdict whose fault ended within the log


@dataclass(repr=False, eq=False)
class Assessment:
    """The findings of one quantity."""

    EPISODE_TYPES: ClassVar[dict[str, Any]] = {
        **{"node": str, "start": float, "end": float, "kind": str, "evidence": str, "rows": int},
        **{"severity": float, "ongoing": bool, "lost": float, "sure": bool, "quantity": str},
    }

    grid: Grid
    diagnosis: Diagnosis
    doubt: str | None = None  # why no majority agrees, if the caller found so
    predicted: Floats | None = None  # by the formula, for each row that was used
    earlier: Mapping[str, float] = field(default_factory=dict)  # when open faults began
    faulty_before: Set[str] | None = None  # when the baseline was written, if there is one
    known: Set[int] = frozenset()  # the nodes whose fault a note of the owner's covers
    known_outage: bool = False
    retired: Set[int] = frozenset()
    named_groups: Mapping[str, str] = field(default_factory=dict)  # by node, as the owner has them

    @property
    def clock(self) -> Clock:
        return self.grid.log.clock

    @property
    def divided(self) -> bool:
        return self.doubt is not None or {v.reason for v in self.diagnosis.verdicts} == {
            "no majority"
        }

    @cached_property
    def listed(self) -> list[int]:
        """The nodes that are not retired, the most serious first."""
        return [node for node in self.diagnosis.ranking if node not in self.retired]

    @cached_property
    def has_costs(self) -> bool:
        return adds_up(self.grid, self.diagnosis.outages)

    @property
    def notes(self) -> list[str]:
        unlisted = self.diagnosis.unlisted
        notes = [f"{unlisted:,} less serious episodes are not listed."] if unlisted else []
        for node in np.flatnonzero(errors := self.diagnosis.clock_errors)[:MOST_CLOCKS]:
            size = (
                pd.Timedelta(seconds=abs(errors[node])).to_pytimedelta()
                if self.clock.dated
                else abs(errors[node])
            )
            side = "after" if errors[node] > 0 else "before"
            name = self.grid.names[node]
            notes.append(
                f"The clock of {name} seems wrong: it begins and ends {size} {side} the others."
            )
        if always := [self.grid.names[node] for node in self.listed if self._never_agreed(node)]:
            notes.append(
                f"{some(always)} differed from the others from the first row. If position, size or "
                "use explains that, say so with `truefuse note DIR NODE normal`."
            )
        return notes

    def _never_agreed(self, node: int) -> bool:
        """No log shows whether such a node is wrong, or is meant to differ."""
        verdict = self.diagnosis.verdicts[node]
        if not verdict.cause or self.predicted is not None or self.faulty_before is not None:
            return False
        plausible = verdict.cause.fault.kind in ("offset", "gain", "dead")
        return verdict.verdict == "faulty" and plausible and verdict.share == 1

    @cached_property
    def verdicts(self) -> dict[str, str]:
        pairs = zip(self.grid.names, self.diagnosis.verdicts, strict=True)
        return {name: verdict.verdict for name, verdict in pairs}

    @cached_property
    def since(self) -> Floats:
        """By node. A fault that is there from the start began when the baseline says it did."""
        since = np.full(len(self.grid.names), np.nan)
        for node, verdict in enumerate(self.diagnosis.verdicts):
            if verdict.since is not None:
                since[node] = self.grid.times[verdict.since]
                if np.count_nonzero(self.diagnosis.active[: verdict.since]) <= DEFAULTS.episode_gap:
                    since[node] = min(since[node], self.earlier.get(self.grid.names[node], np.inf))
        return since

    @cached_property
    def evidence(self) -> list[str]:
        """By node."""
        doubt = self.doubt or "the two nodes differ, and there is no third to show which is right"
        return [
            (v.reason == "alone" and not self.grid.increments and evidence.of_constant(readings))
            or evidence.of_node(
                v, evidence.of_episode(v.cause, self.grid) if v.cause else "", doubt
            )
            for v, readings in zip(self.diagnosis.verdicts, self.grid.fleet.readings, strict=True)
        ]

    def is_open(self, node: int) -> bool:
        """Whether it is faulty, and was not seen to mend before the log ends."""
        verdict = self.diagnosis.verdicts[node]
        return verdict.verdict == "faulty" and verdict.reason not in OVER

    def change(self, node: int) -> str:
        """Since the baseline: `new`, `open`, `mended`, or nothing."""
        verdict = self.diagnosis.verdicts[node]
        if self.faulty_before is None:
            return ""
        if self.grid.names[node] not in self.faulty_before:
            return "new" if verdict.verdict == "faulty" else ""
        return "mended" if verdict.verdict == "ok" or verdict.reason in OVER else "open"

    def node_record(self, node: int) -> dict[str, Any]:
        verdict, names = self.diagnosis.verdicts[node], self.grid.names
        return {
            "node": names[node],
            "verdict": verdict.verdict,
            "kind": verdict.cause.fault.kind if verdict.cause else "",
            "evidence": self.evidence[node],
            "score": verdict.score,
            "rows": verdict.rows,
            "since": self.since[node],
            "ongoing": node in self._in_episode or verdict.reason == "ongoing",
            "offset": verdict.offset,
            "gain": verdict.gain,
            "shortfall": verdict.shortfall if self.has_costs else np.nan,
            "episodes": verdict.episodes,
            "quantity": self.grid.quantity,
            "device": self.grid.device(node),
            "group": self.group_name(node),
            "peers": [names[peer] for peer in self.diagnosis.peers[node]],
            "known": node in self.known,
            "change": self.change(node),
        }

    def group_name(self, node: int) -> str:
        learnt = f"group {self.diagnosis.groups[node] + 1}"
        return self.named_groups.get(self.grid.names[node], learnt)

    def episode_record(self, episode: Episode) -> dict[str, Any]:
        start, end = self.span(episode)
        return {
            "node": self.grid.names[episode.node],
            "start": start,
            "end": end,
            "kind": episode.fault.kind,
            "evidence": evidence.of_episode(episode, self.grid),
            "rows": len(episode.rounds),
            "severity": round(episode.severity, 1),
            "ongoing": episode.ongoing,
            "lost": episode.lost if self.has_costs else np.nan,
            "sure": episode.sure,
            "quantity": self.grid.quantity,
        }

    def span(self, episode: Episode) -> tuple[float, float]:
        """The times of its first and last row."""
        first, last = self.grid.times[episode.rounds[[0, -1]]].tolist()
        return first, last

    @property
    def replacements(self) -> Floats:
        """Rounds × nodes of the log: what is expected where a reading is surely wrong, else NaN."""
        grid, found = self.grid, self.diagnosis
        wrong = found.wrong & (not grid.increments)  # a total cannot take an increment's place
        replaced = np.where(wrong, found.expected, np.nan)[: len(grid.log.names)].T
        return replaced.repeat(grid.pooled, axis=0)[: len(grid.log.times)]

    @property
    def replaced(self) -> int:
        """How many of the log's rows have a replacement."""
        grid, wrong, ledger = self.grid, self.diagnosis.wrong, self.grid.log.ledger
        if grid.increments or not wrong.any():
            return 0
        readings = np.count_nonzero(grid.fleet.readings == grid.fleet.readings)
        # Where each reading is one row, finding every row's round would be wasted.
        if (
            readings == ledger.counts()["used"]
            and not ledger.time_grid
            and Cause.LOST not in ledger.causes
        ):
            return int(np.isfinite(self.diagnosis.expected[wrong]).sum())
        return int(np.isfinite(by_row(grid.log, self.replacements)).sum())

    def flags(self, start: int = 0, stop: int | None = None, written: bool = False) -> pd.DataFrame:
        """Every row read (or those from `start` to `stop`), in the files' order, with its flag."""
        log, ledger = self.grid.log, self.grid.log.ledger
        read = np.arange(*slice(start, stop).indices(len(ledger.reason)))
        source, number = ledger.origin.locate(read)
        files, distinct = pd.factorize(np.array(ledger.sources, dtype=object))
        cells, (codes, names) = self._cells[read], self._flagged
        used = ledger.reason[read] == 0
        expected = np.where(cells >= 0, self.diagnosis.expected.ravel()[cells], np.nan)
        columns = {"reading": np.where(used, self.grid.fleet.readings.ravel()[cells], np.nan)}
        if isinstance(log, Log):
            assert self.predicted is not None and self.grid.fleet.predicted is not None
            columns["reading"] = np.where(used, log.y[self._places[read]], np.nan)
            columns["predicted"] = np.where(used, self.predicted[self._places[read]], np.nan)
            # Rows that share a pooled round each keep their own prediction.
            expected += columns["predicted"] - self.grid.fleet.predicted.ravel()[cells]
        skips = np.array([0, *(names.index(f"skipped: {why}") for why in ledger.reasons[1:])])
        flag = np.where(used, codes.ravel()[cells], skips[ledger.reason[read]])
        return pd.DataFrame(
            {
                "file": pd.Categorical.from_codes(files[source], pd.Index(distinct)),
                "row": number,
                "node": ledger.nodes[read],
                "time": (self.clock.written if written else self.clock.column)(ledger.times[read]),
                **columns,
                "flag": pd.Categorical.from_codes(flag, pd.Index(names)),
                "expected": expected,
            }
        )

    @cached_property
    def _in_episode(self) -> set[int]:
        return {episode.node for episode in self.diagnosis.episodes if episode.ongoing}

    @cached_property
    def _cells(self) -> Ints:
        return self.grid.cells()

    @cached_property
    def _places(self) -> Ints:
        """For each row read, its place among those that a formula's log used."""
        log = self.grid.log
        assert isinstance(log, Log)
        places: Any = np.zeros(len(log.ledger.reason), dtype=np.int32)
        places[log.row] = np.arange(len(log.row))
        return np.asarray(places)

    @cached_property
    def _flagged(self) -> tuple[Any, list[str]]:
        """The flag of each of the grid's cells, and the flags' names."""
        names = ["ok", "faulty node", "outage", "outlier", *(f"episode: {kind}" for kind in KINDS)]
        names += [f"skipped: {reason}" for reason in self.grid.log.ledger.skipped]
        faulty = np.array([verdict == "faulty" for verdict in self.verdicts.values()], np.int8)
        codes = np.where(self.diagnosis.flagged, np.int8(names.index("outlier")), faulty[:, None])
        for outage in self.diagnosis.outages:
            frozen = (self.grid.times > outage.start) & (self.grid.times <= outage.end)
            codes[:, frozen & (outage.kind == "stuck")] = names.index("outage")
        # The longest first, so that an outage shows within a milder fault around it.
        for episode in sorted(self.diagnosis.episodes, key=lambda e: e.rounds[0] - e.rounds[-1]):
            inside = codes[episode.node, episode.rounds[0] : episode.rounds[-1] + 1]
            inside[inside >= names.index("outlier")] = names.index(f"episode: {episode.fault.kind}")
        return codes, names
