"""The findings of every quantity of a log, as one set of tables."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from truefuse.common.arrays import Floats
from truefuse.diagnosis.findings import VERDICTS, Episode, Outage
from truefuse.fleet.findings.assessment import Assessment
from truefuse.fleet.findings.devices import Device, DeviceChannel, affected_devices
from truefuse.readings.clock import Clock

_DEVICE_COLUMNS = ["device", "verdict", "kind", "reason", "since", "ongoing", "known"]
_TIMES = ("since", "start", "end")


@dataclass(repr=False, eq=False)
class Overview:
    """Nodes, episodes and devices come most serious first."""

    parts: Sequence[Assessment]
    failed: Sequence[str] = ()  # the quantities that could not be checked

    @property
    def clock(self) -> Clock:
        return self.parts[0].clock

    @cached_property
    def channels(self) -> list[DeviceChannel]:
        every = [DeviceChannel(part, node) for part in self.parts for node in part.listed]
        return sorted(every, key=lambda c: (VERDICTS.index(c.verdict.verdict), -c.verdict.severity))

    @cached_property
    def devices(self) -> list[Device]:
        return affected_devices(self.channels)

    @cached_property
    def episodes(self) -> list[tuple[Assessment, Episode]]:
        every = [(part, episode) for part in self.parts for episode in part.diagnosis.episodes]
        return sorted(every, key=lambda pair: -pair[1].severity)

    @cached_property
    def outages(self) -> list[tuple[Assessment, Outage]]:
        return [(part, outage) for part in self.parts for outage in part.diagnosis.outages]

    @cached_property
    def shared_names(self) -> set[str]:
        """Those that stand for a sensor in more than one quantity."""
        return {name for name, count in Counter(c.name for c in self.channels).items() if count > 1}

    @cached_property
    def verdicts(self) -> dict[str, str]:
        """A name that several quantities share has the most serious of its verdicts."""
        worst = {channel.name: channel.verdict.verdict for channel in reversed(self.channels)}
        return {
            name: worst[name] for part in self.parts for name in part.grid.names if name in worst
        }

    @property
    def rows(self) -> dict[str, Any]:
        counts = [part.grid.log.ledger.counts() for part in self.parts]
        skipped: dict[str, int] = {}
        for own in counts:
            skipped |= {why: skipped.get(why, 0) + count for why, count in own["skipped"].items()}
        return {key: sum(own[key] for own in counts) for key in ("read", "used")} | {
            "skipped": skipped
        }

    def flags(self, start: int = 0, stop: int | None = None) -> pd.DataFrame:
        """Of the rows of one quantity after those of another."""
        start, stop, _ = slice(start, stop).indices(self.rows["read"])
        tables = []
        for part in self.parts:
            tables.append(self.flags_of(part, max(start, 0), max(stop, 0)))
            rows = len(part.grid.log.ledger.reason)
            start, stop = start - rows, stop - rows
        return pd.concat(tables, ignore_index=True) if tables[1:] else tables[0]

    def flags_of(
        self, part: Assessment, start: int, stop: int, written: bool = False
    ) -> pd.DataFrame:
        table = part.flags(start, stop, written)
        if self.parts[1:]:
            names = pd.Index([own.grid.quantity for own in self.parts])
            codes = np.full(len(table), names.get_loc(part.grid.quantity))
            table.insert(3, "quantity", pd.Series(pd.Categorical.from_codes(codes, names)))
        return table

    def frame(self, name: str) -> pd.DataFrame:
        """`nodes`, `episodes`, `outages` or `devices`."""
        table = self._tables[name]
        return table.assign(**{key: self.clock.column(at) for key, at in _times(table).items()})

    def written(self, name: str) -> pd.DataFrame:
        """The same, as a CSV file holds it."""
        table = self._tables[name]
        lists = {key: table[key].map("; ".join) for key in ("peers", "quantities") if key in table}
        times = {key: self.clock.written(at) for key, at in _times(table).items()}
        return table.assign(**lists, **times)

    def to_dict(self) -> dict[str, Any]:
        """The same, as the JSON has them."""
        return {
            name: [
                {key: self._json(key, value) for key, value in row.items()}
                for row in table.to_dict("records")
            ]
            for name, table in self._tables.items()
        }

    def _json(self, key: object, value: Any) -> Any:
        if value == "" or (isinstance(value, float) and not np.isfinite(value)):
            return None
        return self.clock.json(value) if key in _TIMES else value

    @cached_property
    def _tables(self) -> dict[str, pd.DataFrame]:
        """With times as plain numbers."""
        episodes = pd.DataFrame(
            [part.episode_record(episode) for part, episode in self.episodes],
            columns=list(Assessment.EPISODE_TYPES),
        )
        outages = pd.DataFrame(
            [(*outage, part.grid.quantity) for part, outage in self.outages],
            columns=[*Outage._fields, "quantity"],
        )
        devices = pd.DataFrame(
            [
                (
                    *(d.name, d.verdict, d.kind, "; ".join(d.reasons), d.since, d.ongoing, d.known),
                    list(dict.fromkeys(channel.findings.grid.quantity for channel in d.affected)),
                )
                for d in self.devices
            ],
            columns=[*_DEVICE_COLUMNS, "quantities"],
        )
        return {
            "nodes": pd.DataFrame([part.node_record(node) for part, node in self.channels]),
            "episodes": episodes.astype(Assessment.EPISODE_TYPES),
            "outages": outages.astype({"ongoing": bool}),
            "devices": devices.astype({"ongoing": bool, "known": bool}),
        }


def _times(table: pd.DataFrame) -> dict[str, Floats]:
    return {key: table[key].to_numpy(float) for key in _TIMES if key in table}
