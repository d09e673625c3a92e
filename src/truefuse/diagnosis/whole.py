"""The diagnosis of a log, or of a stream's record."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from truefuse.common.arrays import Bools, Floats, Ints
from truefuse.diagnosis.certainty import attributed
from truefuse.diagnosis.conclusion import conclude
from truefuse.diagnosis.detectors.apart import find_apart
from truefuse.diagnosis.detectors.changes import find_changes
from truefuse.diagnosis.detectors.clocks import clock_errors
from truefuse.diagnosis.detectors.dead import find_dead
from truefuse.diagnosis.detectors.departures import find_departures
from truefuse.diagnosis.detectors.impossible import find_impossible
from truefuse.diagnosis.detectors.inspection import Detector, Inspection
from truefuse.diagnosis.detectors.limits import find_excursions, with_excursions
from truefuse.diagnosis.detectors.noisy import find_noisy
from truefuse.diagnosis.detectors.outages import find_outages
from truefuse.diagnosis.detectors.silent import find_silent
from truefuse.diagnosis.detectors.stuck import find_frozen, find_stuck
from truefuse.diagnosis.detectors.tolerance import find_out_of_tolerance
from truefuse.diagnosis.findings import VERDICTS, Episode, NodeVerdict, Outage
from truefuse.diagnosis.fleet import Fleet
from truefuse.diagnosis.learnt.baseline import Baseline
from truefuse.diagnosis.learnt.membership import form_groups
from truefuse.diagnosis.owner import NOTHING_KNOWN, WHOLE_FLEET, Owner
from truefuse.diagnosis.statistics import quantile
from truefuse.diagnosis.thresholds import DEFAULTS, Thresholds

# What needs no majority comes first, so that the last sound sensor of three is not outvoted.
FAILURE_DETECTORS: Sequence[Detector] = (
    find_impossible,
    find_dead,
    find_stuck,
    find_frozen,
    find_silent,
)
DETECTORS: Sequence[Detector] = (
    *FAILURE_DETECTORS,
    find_noisy,
    find_changes,
    find_departures,
    find_apart,
    find_out_of_tolerance,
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
    outages, reporting = find_outages(fleet, bool(baseline) and fleet.kept is None, settings)
    outages = [outage for outage in outages if not _is_planned(outage, fleet, owner, settings)]
    # Rounds that only a wrong clock has made are no rounds of the fleet's.
    present = fleet.readings == fleet.readings
    errors = clock_errors(present, fleet.clock, settings) * (fleet.kept is None)
    if errors.any():
        reporting &= present[errors == 0].any(axis=0)
    del present
    paused = owner.paused(len(fleet.readings), fleet.clock)
    excursions = list(find_excursions(fleet, owner, paused, settings))
    reasons = np.where(paused.any(axis=1), "maintenance", "few rows")
    reasons[list(owner.retired)] = "retired"
    fleet = fleet.without(_left_out(fleet, owner, paused, excursions, settings))
    del paused
    formed = form_groups(fleet, baseline, owner, settings)
    found = []
    for nodes, given in formed:
        group = Inspection(fleet.of(nodes), given, reporting, owner.of(nodes), settings)
        _inspect(group, detectors)
        found.append(conclude(group, divided).renumbered(nodes))
    order = np.argsort(np.concatenate([group.nodes for group in formed]))
    groups = np.repeat(np.arange(len(formed)), [len(group.nodes) for group in formed])[order]

    def joined(tables: list[Any]) -> Any:
        return tables[0] if len(tables) == 1 else np.vstack(tables)[order]

    listed = [verdict for part in found for verdict in part.verdicts]
    verdicts = [
        own._replace(reason=reason) if own.reason == "few rows" else own
        for own, reason in zip((listed[at] for at in order), reasons.tolist(), strict=True)
    ]
    flagged = joined([part.flagged for part in found])
    for node, own in groupby(excursions, lambda episode: episode.node):
        verdicts[node] = with_excursions(verdicts[node], list(own))
    for episode in excursions:
        flagged[episode.node, episode.rounds] = True
    peers = [own for part in found for own in part.peers]
    episodes = [e for part in found for e in part.episodes] + excursions
    episodes.sort(key=lambda episode: -episode.severity)
    learnt = [group for group, part in enumerate(found) if part.baseline]
    numbers = np.where(np.isin(groups, learnt), np.searchsorted(learnt, groups), -1)
    return Diagnosis(
        verdicts=verdicts,
        episodes=episodes[: settings.most_episodes],
        unlisted=max(len(episodes) - settings.most_episodes, 0),
        outages=outages,
        clock_errors=errors,
        groups=groups,
        peers=[peers[at] for at in order],
        expected=joined([part.expected for part in found]),
        flagged=flagged,
        wrong=joined([part.wrong for part in found]),
        active=np.any([part.active for part in found], axis=0),
        baseline=Baseline(numbers, [p.baseline for p in found if p.baseline]) if learnt else None,
    )


def _inspect(group: Inspection, detectors: Sequence[Detector]) -> None:
    least = group.settings.episode_rows if group.given else group.settings.least_rows
    for detector in detectors:
        if detector in FAILURE_DETECTORS or len(group.sample) >= least:
            spans = [s for s in detector(group) if not (s.from_start and group.renewed[s.node])]
            if spans:
                group.take(group.spans + attributed(group, spans))


def _is_planned(outage: Outage, fleet: Fleet, owner: Owner, settings: Thresholds) -> bool:
    """Whether the whole fleet's maintenance leaves too little of it to be an outage."""
    pauses = [pause for pause in owner.pauses if pause.node == WHOLE_FLEET]
    covered = sum(max(min(outage.end, p.end) - max(outage.start, p.start), 0) for p in pauses)
    if not covered:
        return False
    interval = quantile(np.diff(fleet.clock[fleet.unbroken :]))
    return outage.end - outage.start - covered <= settings.silent_rounds * interval


def _left_out(
    fleet: Fleet, owner: Owner, paused: Bools, excursions: list[Episode], settings: Thresholds
) -> Bools:
    """The readings that are neither compared nor learnt from. It adds them to `paused`."""
    for episode in excursions:
        paused[episode.node, episode.rounds[0] : episode.rounds[-1] + 1] = True
    for node, renewal in owner.renewals.items():
        before = fleet.clock < renewal.start
        paused[node] |= before | (np.count_nonzero(~before) < settings.least_rows)
    return paused
