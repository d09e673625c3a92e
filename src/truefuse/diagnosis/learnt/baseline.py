"""What sound nodes were seen to do: all that it takes to judge new readings."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from truefuse.common.arrays import Bools, Floats, Ints
from truefuse.diagnosis.learnt.peers import Peers
from truefuse.diagnosis.learnt.profile import Profile
from truefuse.diagnosis.statistics import quantile
from truefuse.diagnosis.thresholds import Thresholds

TABLE = 1024
RANGES = [0.01, 0.1, 0.9, 0.99]  # quantiles of the readings
# What is assumed of a node that was not seen.
_UNSEEN = {"known": False, "capacity": 1, "offset": 0, "gain": 1, "own_noise": 1}


@dataclass(frozen=True)
class GroupBaseline:
    """A sound node reads `capacity × (offset + gain × typical)`.

    All else is of the readings over the capacity. A node's *deviation* is its distance from that
    line. Arrays have an entry for each node, unless they say otherwise.
    """

    profile: Profile
    peers: Peers
    known: Bools  # whether the node has a past in which it agreed with its peers
    renewed: Floats  # when the note was made by which it was last learnt afresh; or NaN
    capacity: Floats
    offset: Floats
    gain: Floats
    own_noise: Floats  # of its residual, times the group's
    jitter: Floats  # of its deviation, from row to row
    ranges: Floats  # (nodes, RANGES)
    history: Floats  # (nodes, blocks): the medians of its deviations
    block_length: float  # in rounds
    duration: float  # in seconds; infinite where the log has no dates
    levels: Floats  # of the signal, rising; the first and last are the extremes that were seen
    noise: Floats  # at each of them
    tail: float  # how much wider the z-scores are in their tails than Gaussian ones
    extreme: float  # a z-score that sound rows hardly ever reach
    spread: float  # the signal's deviation

    @cached_property
    def usual_noise(self) -> float:
        return float(np.median(self.noise))

    def noise_at(self, level: Floats, settings: Thresholds) -> Floats:
        """Beyond the levels that it has seen, a baseline is less sure."""
        low, high = self.levels[0], self.levels[-1]
        within = np.fmin(np.fmax(level, low), high)
        # A table is several times as fast as `np.interp`.
        noise = self._noise_table[((within - low) * (TABLE / ((high - low) or 1))).astype(np.intp)]
        return np.asarray(noise + settings.extrapolation * np.abs(level - within))

    @cached_property
    def _noise_table(self) -> Floats:
        levels = np.linspace(self.levels[0], self.levels[-1], TABLE + 1)
        return np.asarray(np.interp(levels, self.levels, self.noise))

    def select(self, nodes: Ints) -> "GroupBaseline":
        """For these of its nodes, in their order; −1 stands for one that it has not seen."""
        seen = nodes >= 0

        def take(values: NDArray[Any], default: Any) -> Any:
            return np.where(seen.reshape(-1, *[1] * (values.ndim - 1)), values[nodes], default)

        place = np.full(len(self.known) + 1, -1)
        place[nodes[seen]] = np.flatnonzero(seen)
        profile = {name: take(own, quantile(own)) for name, own in _by_node(self.profile).items()}
        return replace(
            self,
            profile=replace(self.profile, **profile),
            peers=Peers(take(place[self.peers.index], -1), take(self.peers.covariance, 0)),
            **{name: take(own, _UNSEEN.get(name, np.nan)) for name, own in _by_node(self).items()},
        )

    def completed(self, newer: "GroupBaseline") -> "GroupBaseline":
        """With what `newer` has learnt of the nodes that had no sound past."""
        taken = {
            name: np.where(self.known, getattr(self, name).T, own.T).T
            for name, own in _by_node(newer).items()
            if name not in ("history", "renewed")
        }
        return replace(self, **taken)

    def without(self, nodes: Bools) -> "GroupBaseline":
        """With no past for these nodes: each is held to the typical one, and is nobody's peer."""
        if not nodes.any():
            return self
        kept = self.select(np.where(nodes, -1, np.arange(len(nodes))))
        return replace(kept, profile=self.profile, capacity=self.capacity)


def _by_node(record: Profile | GroupBaseline) -> dict[str, Any]:
    named = ((field.name, getattr(record, field.name)) for field in fields(record))
    arrays = {name: value for name, value in named if isinstance(value, np.ndarray)}
    return {name: array for name, array in arrays.items() if name not in ("levels", "noise")}


@dataclass(frozen=True)
class Baseline:
    groups: Ints  # each node's; −1 for one that it has not seen
    parts: list[GroupBaseline]  # each group's, with its nodes in their order

    def members(self, group: int) -> Ints:
        return np.flatnonzero(self.groups == group)

    @property
    def offset(self) -> Floats:
        """Each node's, in its own group."""
        offsets = np.zeros(len(self.groups))
        for group, part in enumerate(self.parts):
            offsets[self.members(group)] = part.offset
        return offsets

    def only_for(self, nodes: list[int]) -> "Baseline":
        """With the past of these nodes alone. The rest of their groups are to be learnt anew."""
        chosen = np.isin(np.arange(len(self.groups)), nodes)
        parts = [
            replace(part, known=part.known & chosen[self.members(group)])
            for group, part in enumerate(self.parts)
        ]
        kept = np.where(np.isin(self.groups, self.groups[chosen]), np.arange(len(chosen)), -1)
        return Baseline(self.groups, parts).select(kept)

    def select(self, nodes: Ints, joining: Ints | None = None) -> "Baseline":
        """For these of its nodes, in their order; −1 stands for one that it has not seen.

        `joining` gives such nodes a group.
        """
        old = np.where(nodes >= 0, self.groups[nodes], -1)
        groups = old if joining is None else np.where(old < 0, joining, old)
        numbers, parts = np.full(len(self.parts) + 1, -1), list[GroupBaseline]()
        for group in np.unique(groups[groups >= 0]).tolist():
            chosen = groups == group
            places = np.searchsorted(self.members(group), nodes[chosen])
            numbers[group] = len(parts)
            parts.append(self.parts[group].select(np.where(old[chosen] < 0, -1, places)))
        return Baseline(numbers[groups], parts)
