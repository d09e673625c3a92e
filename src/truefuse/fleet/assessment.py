"""A diagnosis in the log's own names, times and rows. `fit` and `check` both return one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from truefuse.common.arrays import Floats, Ints
from truefuse.diagnosis.findings import KINDS, Episode, Outage
from truefuse.diagnosis.thresholds import DEFAULTS
from truefuse.diagnosis.whole import Diagnosis
from truefuse.fleet import evidence
from truefuse.fleet.costs import adds_up
from truefuse.fleet.grid import Grid
from truefuse.readings.clock import Clock
from truefuse.readings.reading import Log

MOST_CLOCKS = 10  # that are named


@dataclass(repr=False, eq=False)
class Assessment:
    """Verdicts and episodes, the most serious first."""

    grid: Grid
    diagnosis: Diagnosis
    doubt: str | None = None  # why no majority agrees, if the caller found so
    predicted: Floats | None = None  # by the formula, for each row that was used
    earlier: Mapping[str, float] = field(default_factory=dict)  # when open faults began

    @property
    def clock(self) -> Clock:
        return self.grid.log.clock

    @property
    def divided(self) -> bool:
        return self.doubt is not None or {v.reason for v in self.diagnosis.verdicts} == {
            "no majority"
        }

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
        return notes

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
                if np.count_nonzero(self.diagnosis.active[: verdict.since]) <= DEFAULTS.lull:
                    since[node] = min(since[node], self.earlier.get(self.grid.names[node], np.inf))
        return since

    @cached_property
    def nodes(self) -> pd.DataFrame:
        doubt = self.doubt or "the two nodes differ, and no third can say which is right"
        names = self.grid.names
        ongoing = {episode.node for episode in self.diagnosis.episodes if episode.ongoing}
        rows = []
        for node in self.diagnosis.ranking:
            verdict = self.diagnosis.verdicts[node]
            cause = evidence.of_episode(verdict.cause, self.grid) if verdict.cause else ""
            rows.append(
                {
                    "node": self.grid.names[node],
                    "verdict": verdict.verdict,
                    "kind": verdict.cause.fault.kind if verdict.cause else "",
                    "evidence": evidence.of_node(verdict, cause, doubt),
                    "score": verdict.score,
                    "rows": verdict.rows,
                    "since": np.nan,
                    "ongoing": node in ongoing or verdict.reason == "ongoing",
                    "offset": verdict.offset,
                    "gain": verdict.gain,
                    "shortfall": verdict.shortfall if self.has_costs else np.nan,
                    "episodes": verdict.episodes,
                    "quantity": self.grid.quantity,
                    "device": names[node],
                    "group": f"group {self.diagnosis.groups[node] + 1}",
                    "peers": [names[peer] for peer in self.diagnosis.peers[node]],
                }
            )
        since = self.clock.column(self.since[self.diagnosis.ranking])
        return pd.DataFrame(rows).assign(since=since)

    @cached_property
    def episodes(self) -> pd.DataFrame:
        found = self.diagnosis.episodes
        starts, ends = self._ends()
        return pd.DataFrame(
            {
                "node": [self.grid.names[episode.node] for episode in found],
                "start": self.clock.column(starts),
                "end": self.clock.column(ends),
                "kind": [episode.fault.kind for episode in found],
                "evidence": [evidence.of_episode(episode, self.grid) for episode in found],
                "rows": [len(episode.rounds) for episode in found],
                "severity": [round(episode.severity, 1) for episode in found],
                "ongoing": np.array([episode.ongoing for episode in found], dtype=bool),
                "lost": [episode.lost if self.has_costs else np.nan for episode in found],
                "sure": np.array([episode.sure for episode in found], dtype=bool),
                "quantity": self.grid.quantity,
            }
        )

    @cached_property
    def outages(self) -> pd.DataFrame:
        table = pd.DataFrame(self.diagnosis.outages, columns=list(Outage._fields))
        times = {end: self.clock.column(table[end].to_numpy(float)) for end in ("start", "end")}
        return table.assign(**times).astype({"ongoing": bool})

    def span(self, episode: Episode) -> tuple[float, float]:
        """The times of its first and last row."""
        first, last = self.grid.times[episode.rounds[[0, -1]]].tolist()
        return first, last

    def to_dict(self) -> dict[str, Any]:
        """`nodes`, `episodes` and `outages`, as in the JSON."""
        nodes, episodes = _records(self.nodes.drop(columns="since")), _records(self.episodes)
        for entry, since in zip(nodes, self.since[self.diagnosis.ranking].tolist(), strict=True):
            entry["since"] = self.clock.json(since) if since == since else None
        for entry, start, end in zip(episodes, *self._ends(), strict=True):
            entry["start"], entry["end"] = self.clock.json(start), self.clock.json(end)
        outages = [
            o._asdict() | {"start": self.clock.json(o.start), "end": self.clock.json(o.end)}
            for o in self.diagnosis.outages
        ]
        return {"nodes": nodes, "episodes": episodes, "outages": outages}

    def tables(self) -> dict[str, pd.DataFrame]:
        """`nodes` and `episodes`, with their times as a CSV file holds them."""
        starts, ends = map(self.clock.written, self._ends())
        since = self.clock.written(self.since[self.diagnosis.ranking])
        return {
            "nodes": self.nodes.assign(since=since, peers=self.nodes.peers.map("; ".join)),
            "episodes": self.episodes.assign(start=starts, end=ends),
        }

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

    def _ends(self) -> tuple[Floats, Floats]:
        starts, ends = np.reshape([*map(self.span, self.diagnosis.episodes)], (-1, 2)).T
        return starts, ends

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


def _records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    return [
        {
            name: None
            if value == "" or (isinstance(value, float) and not np.isfinite(value))
            else value
            for name, value in row.items()
        }
        for row in table.to_dict("records")
    ]
