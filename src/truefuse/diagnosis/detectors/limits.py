"""`out of range`: a node's readings stay outside its owner's limits. It needs no peers.

This is the gross range test of IOOS's QARTOD manuals, with the on-delay and off-delay of an alarm
(ANSI/ISA-18.2). A log goes through `follow_limits` as one block, and a stream round by round.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from truefuse.common.arrays import Bools, Floats
from truefuse.diagnosis.findings import OUT_OF_RANGE, Episode, Fault, NodeVerdict
from truefuse.diagnosis.fleet import Fleet
from truefuse.diagnosis.owner import Owner
from truefuse.diagnosis.statistics import quantile
from truefuse.diagnosis.thresholds import Thresholds


class RangeState(NamedTuple):
    """Arrays are (nodes, rounds)."""

    left: Floats  # when its readings left the limits; NaN while they are within
    since: Floats  # when it went out of range; NaN until that has held, and once it has ended
    within: Floats  # readings since the last that was outside

    @classmethod
    def at_first(cls, nodes: int) -> "RangeState":
        return cls(*(np.full((nodes, 1), value) for value in (np.nan, np.nan, 0.0)))


def hold_of(owner: Owner, times: Floats, settings: Thresholds) -> float:
    """By default, as long as the readings of an episode take at the pace of the latest `times`."""
    if owner.hold is not None:
        return owner.hold
    interval = quantile(np.diff(times[-settings.recent_rounds :]), default=np.inf)
    return (settings.episode_rows - 1.5) * interval  # half a round less, for clocks that jitter


def follow_limits(
    before: RangeState, excess: Floats, times: Floats, hold: float, settings: Thresholds
) -> RangeState:
    """The state after each round, from that in the last one `before`. See `Limits.excess`."""
    outside, inside = excess > 0, excess <= 0
    left = _earliest(before.left, np.where(outside, times, np.nan), inside)
    count = np.cumsum(inside, axis=1)
    within = count - _latest(-before.within, count, outside)
    held = outside & (times - left >= hold)
    since = _earliest(before.since, np.where(held, left, np.nan), within >= settings.episode_rows)
    return RangeState(left, since, within)


def _latest(before: Floats, values: Floats | Bools, marked: Bools) -> Floats:
    """In each round, the value of the latest one that is `marked`."""
    at = np.maximum.accumulate(marked * np.arange(1, marked.shape[1] + 1), axis=1)
    return np.take_along_axis(np.hstack([before, values]), at, axis=1)


def _earliest(before: Floats, values: Floats, reset: Bools) -> Floats:
    """In each round, the first value that is not NaN since the last `reset`."""
    given = values == values
    running = _latest(before == before, given, given | reset)
    first = given & ~np.hstack([before == before, running[:, :-1]])
    return _latest(before, values, first | reset)


def find_excursions(
    fleet: Fleet, owner: Owner, paused: Bools, settings: Thresholds
) -> Iterator[Episode]:
    """By node and time. A pause ends one, as if the readings had come back."""
    if owner.limits is None:
        return
    hold = hold_of(owner, fleet.clock, settings)
    for node, readings in enumerate(fleet.readings):
        excess = np.where(paused[node], -1, owner.limits.excess(readings))
        if not (outside := excess > 0).any():
            continue
        (since,) = follow_limits(
            RangeState.at_first(1), excess[None], fleet.clock, hold, settings
        ).since
        held = np.flatnonzero(outside & (since == since))
        for last in held[np.diff(since[held], append=np.inf) > 0].tolist():
            start = int(np.searchsorted(fleet.clock, since[last]))
            rounds = start + np.flatnonzero(outside[start : last + 1])
            furthest = float(readings[rounds[excess[rounds].argmax()]])
            fault = Fault(OUT_OF_RANGE, furthest, float(np.clip(furthest, *owner.limits)))
            severity = settings.largest * len(rounds)
            yield Episode(node, rounds, bool(since[last] == since[-1]), fault, severity, np.nan)


def with_excursions(verdict: NodeVerdict, excursions: list[Episode]) -> NodeVerdict:
    """Limits are the owner's own rule, so a node that broke them is faulty even if it came back.

    Another sure fault that goes on is named in the place of one that has ended, and a silence in
    the place of any.
    """
    if not excursions:
        return verdict
    last, rows = excursions[-1], sum(len(episode.rounds) for episode in excursions)
    verdict = verdict._replace(
        episodes=verdict.episodes + len(excursions),
        share=(verdict.share * verdict.rows + rows) / (verdict.rows + rows),
        rows=verdict.rows + rows,
        severity=verdict.severity + sum(episode.severity for episode in excursions),
    )
    other = verdict.cause if verdict[:2] == ("faulty", "ongoing") else None
    if other and (not last.ongoing or other.fault.kind == "silent"):
        return verdict
    reason = "ongoing" if last.ongoing else "breached"
    return verdict._replace(verdict="faulty", reason=reason, cause=last, since=int(last.rounds[0]))
