"""Which nodes are judged together: as the owner says, or else as the baseline or the log shows."""

from typing import NamedTuple

import numpy as np

from truefuse.common.arrays import Ints
from truefuse.diagnosis.fleet import Fleet
from truefuse.diagnosis.learnt.baseline import Baseline, GroupBaseline
from truefuse.diagnosis.learnt.capacities import meter_sizes
from truefuse.diagnosis.learnt.groups import learn_groups
from truefuse.diagnosis.owner import Owner
from truefuse.diagnosis.thresholds import Thresholds


class Group(NamedTuple):
    nodes: Ints
    baseline: GroupBaseline | None


def form_groups(
    fleet: Fleet, baseline: Baseline | None, owner: Owner, settings: Thresholds
) -> list[Group]:
    """The retired nodes come last, as a group without a past."""
    free, retired = -1, -2
    labels = np.array([owner.groups.get(node, free) for node in range(len(fleet.readings))])
    labels[list(owner.retired)] = retired
    groups = []
    for label in np.unique(labels[labels >= 0]):
        nodes = np.flatnonzero(labels == label)
        groups.append(Group(nodes, _past_of_most(baseline.select(nodes)) if baseline else None))
    if len(rest := np.flatnonzero(labels == free)):
        own = baseline.select(rest) if baseline and len(rest) < len(labels) else baseline
        groups += [
            Group(rest[nodes], past)
            for nodes, past in _learnt(fleet.of(rest), own, owner, settings)
        ]
    return groups + [Group(np.flatnonzero(labels == retired), None)] * bool(owner.retired)


def _past_of_most(baseline: Baseline) -> GroupBaseline | None:
    """Nodes that were in another group then are learnt anew."""
    if not baseline.parts:
        return None
    groups = baseline.groups
    most = np.bincount(groups[groups >= 0]).argmax()
    nodes = np.where(groups == most, np.arange(len(groups)), -1)
    return baseline.select(nodes, np.full(len(groups), most)).parts[0]


def _learnt(
    fleet: Fleet, baseline: Baseline | None, owner: Owner, settings: Thresholds
) -> list[Group]:
    """A node that the baseline lacks joins the group that it is like."""
    baseline = baseline or Baseline(np.full(len(fleet.readings), -1), [])
    new = []
    if (baseline.groups < 0).any():
        fleet = fleet.per(meter_sizes(fleet, settings)) if fleet.metered else fleet
        learnt, seen = learn_groups(fleet, settings, owner.tolerance), baseline.groups >= 0
        joining = np.full(len(learnt), -1)
        for group in np.unique(learnt[seen]):
            joining[learnt == group] = np.bincount(
                baseline.groups[(learnt == group) & seen]
            ).argmax()
        baseline = baseline.select(np.arange(len(learnt)), joining)
        left = baseline.groups < 0
        new = [Group(np.flatnonzero(learnt == n), None) for n in np.unique(learnt[left])]
    return [Group(baseline.members(n), part) for n, part in enumerate(baseline.parts)] + new
