"""The diagnosis of a log, or of a stream's record."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from truefuse.common.arrays import Bools, Floats, Ints
from truefuse.diagnosis.apart import find_apart
from truefuse.diagnosis.baseline import Baseline, GroupBaseline
from truefuse.diagnosis.certainty import attributed
from truefuse.diagnosis.changes import find_changes
from truefuse.diagnosis.clocks import clock_errors
from truefuse.diagnosis.conclusion import conclude
from truefuse.diagnosis.dead import find_dead
from truefuse.diagnosis.departures import find_departures
from truefuse.diagnosis.findings import VERDICTS, Episode, NodeVerdict, Outage
from truefuse.diagnosis.fleet import Fleet
from truefuse.diagnosis.groups import learn_groups
from truefuse.diagnosis.impossible import find_impossible
from truefuse.diagnosis.inspection import Detector, Inspection
from truefuse.diagnosis.noisy import find_noisy
from truefuse.diagnosis.outages import find_outages
from truefuse.diagnosis.owner import NOTHING_KNOWN, Owner
from truefuse.diagnosis.silent import find_silent
from truefuse.diagnosis.stuck import find_stuck
from truefuse.diagnosis.thresholds import DEFAULTS, Thresholds

# What needs no majority comes first, so that the last sound sensor of three is not outvoted.
FAILURE_DETECTORS: Sequence[Detector] = find_impossible, find_dead, find_stuck, find_silent
DETECTORS: Sequence[Detector] = (
    *FAILURE_DETECTORS,
    find_noisy,
    find_changes,
    find_departures,
    find_apart,
)


@dataclass(frozen=True)
class Diagnosis:
    """Arrays are (nodes, rounds)."""

    verdicts: list[NodeVerdict]
    episodes: list[Episode]  # the most serious first
    unlisted: int  # episodes beyond the most that are listed
    outages: list[Outage]
    clock_errors: Floats  # by node
    groups: Ints  # by node
    peers: list[list[int]]  # by node
    expected: Floats
    flagged: Bools  # readings in an episode, and outliers
    wrong: Bools  # those of them that are surely wrong
    active: Bools  # by round
    baseline: Baseline | None  # None if there was too little to learn from

    @property
    def ranking(self) -> list[int]:
        """The nodes, the most serious first."""
        keys = [(VERDICTS.index(v.verdict), -v.severity) for v in self.verdicts]
        return sorted(range(len(keys)), key=keys.__getitem__)


@np.errstate(all="ignore")
def diagnose(
    fleet: Fleet,
    baseline: Baseline | None = None,
    divided: bool = False,
    settings: Thresholds = DEFAULTS,
    detectors: Sequence[Detector] = DETECTORS,
    owner: Owner = NOTHING_KNOWN,
) -> Diagnosis:
    """Judge each node against its peers, and against `baseline` or else its own past.

    `divided` says that the caller knows of no majority that follows the formula.
    """
    outages, reporting = find_outages(fleet, settings)
    # Rounds that only a wrong clock has made are no rounds of the fleet's.
    present = fleet.readings == fleet.readings
    errors = clock_errors(present, fleet.clock, settings) * (fleet.kept is None)
    if errors.any():
        reporting &= present[errors == 0].any(axis=0)
    del present
    groups, given = _groups(fleet, baseline, settings)
    members = [np.flatnonzero(groups == group) for group in range(groups.max() + 1)]
    found = []
    for nodes, known in zip(members, given, strict=True):
        inspection = Inspection(fleet.of(nodes), known, reporting, settings)
        least = settings.episode_rows if known else settings.least_rows
        for detector in detectors:
            comparable = detector in FAILURE_DETECTORS or len(inspection.sample) >= least
            if comparable and (spans := list(detector(inspection))):
                inspection.take(inspection.spans + attributed(inspection, spans))
        found.append(conclude(inspection, divided).renumbered(nodes))
    order = np.argsort(np.concatenate(members))

    def joined(tables: list[Any]) -> Any:
        return tables[0] if len(tables) == 1 else np.vstack(tables)[order]

    verdicts = [verdict for part in found for verdict in part.verdicts]
    peers = [own for part in found for own in part.peers]
    episodes = sorted((e for part in found for e in part.episodes), key=lambda e: -e.severity)
    learnt = [group for group, part in enumerate(found) if part.baseline]
    numbers = np.where(np.isin(groups, learnt), np.searchsorted(learnt, groups), -1)
    return Diagnosis(
        verdicts=[verdicts[at] for at in order],
        episodes=episodes[: settings.most_episodes],
        unlisted=max(len(episodes) - settings.most_episodes, 0),
        outages=outages,
        clock_errors=errors,
        groups=groups,
        peers=[peers[at] for at in order],
        expected=joined([part.expected for part in found]),
        flagged=joined([part.flagged for part in found]),
        wrong=joined([part.wrong for part in found]),
        active=np.any([part.active for part in found], axis=0),
        baseline=Baseline(numbers, [p.baseline for p in found if p.baseline]) if learnt else None,
    )


def _groups(
    fleet: Fleet, baseline: Baseline | None, settings: Thresholds
) -> tuple[Ints, list[GroupBaseline | None]]:
    """Each node's group, and each group's baseline. A new node joins the one that it is like."""
    if baseline and (baseline.groups >= 0).all():
        return baseline.groups, list(baseline.parts)
    learnt = learn_groups(fleet, settings)
    if not baseline:
        return learnt, [None] * (learnt.max() + 1)
    joining = np.full(len(learnt), -1)
    for group in np.unique(learnt[baseline.groups >= 0]):
        old = baseline.groups[(learnt == group) & (baseline.groups >= 0)]
        joining[learnt == group] = np.bincount(old).argmax()
    baseline = baseline.select(np.arange(len(learnt)), joining)
    groups, new = baseline.groups.copy(), baseline.groups < 0
    distinct, which = np.unique(learnt[new], return_inverse=True)
    groups[new] = len(baseline.parts) + which
    return groups, [*baseline.parts, *[None] * len(distinct)]
