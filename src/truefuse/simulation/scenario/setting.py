"""What is drawn once for a seed, and shared by all its runs."""

import contextlib
import math
import zlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from msgspec import structs
from numpy.random import Generator

from truefuse.common.arrays import Bools, Floats, Ints
from truefuse.common.errors import TruefuseError
from truefuse.engine.topology import Topology
from truefuse.simulation.scenario.networks import Wiring, build_network
from truefuse.simulation.scenario.own_world import OwnWorld, inspect_world
from truefuse.simulation.scenario.placement import NoPlacement, capture, capture_links
from truefuse.simulation.scenario.recordings import RecordedRegressors, arrange, read_recording
from truefuse.simulation.scenario.schema import Noise, Regressors, Scenario, Truth
from truefuse.simulation.scenario.tails import without_tails

if TYPE_CHECKING:
    import networkx as nx

_LEAST_POWER = 1e-100  # of a node whose regressors are all zero, since others divide by it


@dataclass(frozen=True, eq=False)
class Setting:
    """What all runs share. Arrays with an entry for each node are in the order of `names`.

    It has each node's `regressor_variance` and `noise_variance`, the `truth`, the liars'
    `direction`, and with several truths each node's `group` and the `group_truths`. With a
    world of the user's own, the variances, truths and groups are those of its first run.
    """

    layout: Wiring
    captured: Sequence[Ints]  # for each attack, its nodes
    regressor_variance: Floats
    noise_variance: Floats
    truth: Floats  # at the start
    direction: Floats  # d, the unit vector that the liars share
    attacked: Sequence[Ints] = ()  # for each attack, its links' numbers in the topology
    group: Ints | None = None  # each node's, if their truths differ; `truth` is then group 0's
    group_truths: Floats | None = None
    recorded: RecordedRegressors | None = None  # recorded regressors
    own_world: OwnWorld | None = None

    @property
    def nodes(self) -> int:
        return len(self.layout.names)

    @property
    def names(self) -> Sequence[Hashable]:
        return self.layout.names

    @property
    def graph(self) -> "nx.Graph[int]":
        """The network on nodes 0 to V−1."""
        return self.layout.graph

    @property
    def topology(self) -> Topology:
        return self.layout.topology

    @property
    def positions(self) -> Floats | None:
        return self.layout.positions

    @property
    def liars(self) -> Ints:
        """The nodes that any attack captures."""
        return np.flatnonzero(self.is_liar)

    @property
    def is_liar(self) -> Bools:
        return self.among(self.captured)

    @property
    def truths(self) -> Floats:
        """(nodes, dim): each node's truth at the start."""
        if self.group_truths is None:
            return np.broadcast_to(self.truth, (self.nodes, len(self.truth)))
        return self.group_truths[self.group]

    @property
    def attacked_links(self) -> list[tuple[int, int]]:
        """(sender, receiver) of each link that an attack holds."""
        links = np.unique(np.concatenate([np.empty(0, dtype=np.int64), *self.attacked]))
        receivers = np.searchsorted(self.topology.starts, links, "right") - 1
        return list(zip(self.topology.neighbours[links].tolist(), receivers.tolist(), strict=True))

    @property
    def lying_links(self) -> Bools:
        """For each link, whether it is attacked or comes from a liar."""
        lying: Bools = self.is_liar[self.topology.neighbours]
        for links in self.attacked:
            lying[links] = True
        return lying

    @property
    def lying_neighbours(self) -> Ints:
        """For each node, the liars and attacked links in its neighbourhood, itself included."""
        return self._count(self.lying_links)

    @property
    def same_group(self) -> Bools:
        """For each link, whether its two ends have one truth."""
        if self.group is None:
            return np.ones(len(self.topology.neighbours), dtype=bool)
        return np.asarray(self.group[self.topology.neighbours] == self.group[self.topology.owners])

    @property
    def outvoted(self) -> Ints:
        """The nodes whose neighbourhood has no strict honest majority, in any of the graphs."""
        return self._without_majority(~self.lying_links)

    @property
    def outnumbered(self) -> Ints:
        """The nodes whose own group has no strict majority of their neighbourhood, likewise."""
        return self._without_majority(self.same_group)

    def among(self, groups: Sequence[Ints]) -> Bools:
        """For each node, whether it is in any of the groups."""
        mask = np.zeros(self.nodes, dtype=bool)
        for group in groups:
            mask[group] = True
        return mask

    def _without_majority(self, friendly: Bools) -> Ints:
        lacking = np.zeros(self.nodes, dtype=bool)
        for present in self.layout.presence.T:
            lacking |= 2 * self._count(friendly & present) <= self._count(present)
        return np.flatnonzero(lacking)

    def _count(self, links: Bools) -> Ints:
        return np.add.reduceat(links.astype(np.int64), self.topology.starts[:-1])


def draw_setting(scenario: Scenario) -> Setting:
    def stream(purpose: str) -> Generator:
        # One for each purpose, so that a change to one part leaves the others as they were.
        return np.random.default_rng([scenario.seed, zlib.crc32(purpose.encode())])

    given, regressors = scenario.truth, scenario.regressors
    _check_regressors(regressors)
    delay_line = regressors.kind == "delay-line"
    recording = None if regressors.file is None else read_recording(regressors)
    columns = recording.rows.shape[1] if recording and not delay_line else None
    truth = _truth(given, columns or 3, stream("truth"))
    for name, count in {"file": columns, "mean": _length(regressors.mean)}.items():
        if count not in (None, len(truth)):
            raise TruefuseError(
                f"the regressors' {name} has {count} dimensions, but the truth has {len(truth)}"
            )
    layout, captured = _network_with_liars(scenario, stream("network"), stream("liars"))
    nodes = len(layout.names)
    recorded = arrange(recording, layout.names, len(truth) * delay_line) if recording else None
    variance = _variances("regressors", regressors, nodes, stream("regressors"))
    setting = Setting(
        layout,
        captured,
        recorded.power if recorded else variance,
        _variances("noise", scenario.noise, nodes, stream("noise")),
        truth,
        _unit_vector(len(truth), stream("direction")),
        recorded=recorded,
    )
    attacked = capture_links(scenario.attack, layout, setting.is_liar, stream("links"))
    group = _groups(given, layout)
    truths = None if group is None else _group_truths(given, truth, group, stream("groups"))
    setting = replace(setting, attacked=attacked, group=group, group_truths=truths)
    return _in_own_world(setting, scenario, stream("direction"))


def _in_own_world(setting: Setting, scenario: Scenario, for_direction: Generator) -> Setting:
    if scenario.world is None:
        return setting
    world, first = inspect_world(scenario.world, scenario.seed, scenario.rounds, setting.nodes)
    paths: dict[bytes, int] = {}
    group = np.array(
        [paths.setdefault(x.tobytes(), len(paths)) for x in first.truth.swapaxes(0, 1)]
    )
    noise = first.y - first.noiseless
    noise = without_tails(noise) if world.heavy_tails else noise
    return replace(
        setting,
        regressor_variance=np.maximum((first.u**2).mean(axis=(0, 2)), _LEAST_POWER),
        noise_variance=np.ma.masked_invalid(noise**2).mean(axis=0).filled(0),
        truth=first.truth[0, 0].copy(),
        direction=_unit_vector(world.dim, for_direction),
        group=group if group.any() else None,
        group_truths=first.truth[0, np.unique(group, return_index=True)[1]]
        if group.any()
        else None,
        own_world=world,
    )


def _length(value: float | list[float] | None) -> int | None:
    return len(value) if isinstance(value, list) else None


def _check_regressors(given: Regressors) -> None:
    usual = Regressors()
    changed = {key for key in given.__struct_fields__ if getattr(given, key) != getattr(usual, key)}
    if given.file is not None:
        if extra := changed - {"file", "columns", "node_column", "kind"}:
            raise TruefuseError(f"regressors from a file take no {min(extra)}")
    elif extra := changed & {"columns", "node_column"}:
        raise TruefuseError(f"regressors {min(extra)} needs a file")
    if given.kind == "delay-line" and given.correlation:
        raise TruefuseError(
            "a delay line takes no correlation; set persistence, the correlation of its signal"
        )


def _groups(truth: Truth, layout: Wiring) -> Ints | None:
    """A number of groups cuts the network into equal strips, or else the nodes in their order."""
    nodes, groups = len(layout.names), truth.groups or len(truth.values or ())
    if isinstance(groups, list):
        if len(groups) != nodes:
            raise TruefuseError(f"the truth has {len(groups)} entries in groups for {nodes} nodes")
        numbered = all(isinstance(label, int) for label in groups)
        order = sorted(set(groups)) if numbered else list(dict.fromkeys(groups))
        number = {label: n for n, label in enumerate(order)}
        group = np.array([number[label] for label in groups])
    elif groups > nodes:
        raise TruefuseError(f"the truth has {groups} groups, more than the {nodes} nodes")
    elif not groups and truth.spread is not None:
        raise TruefuseError("the truth's spread needs groups")
    else:
        across = np.arange(nodes) if layout.positions is None else layout.positions[:, 0]
        group = (
            across.argsort(kind="stable").argsort() * groups // nodes
            if groups
            else np.zeros(1, int)
        )
    if truth.values and len(truth.values) != group.max() + 1:
        raise TruefuseError(
            f"the truth has {len(truth.values)} values for {group.max() + 1} groups"
        )
    return group if group.any() else None


def _group_truths(given: Truth, first: Floats, group: Ints, rng: Generator) -> Floats:
    if given.values:
        return np.array(given.values)
    spread = 1 if given.spread is None else given.spread
    return np.array(
        [first, *(first + spread * _unit_vector(len(first), rng) for _ in range(group.max()))]
    )


def _network_with_liars(
    scenario: Scenario, for_network: Generator, for_liars: Generator
) -> tuple[Wiring, list[Ints]]:
    """A small standard network that cannot hold the liars is drawn again."""
    network = scenario.network
    first = layout = build_network(network, for_network)
    standard = network.links is None and not network.sequence and network.kind in (None, "standard")
    for _ in range(20 if standard and len(first.names) <= 100 else 0):
        with contextlib.suppress(NoPlacement):
            return layout, capture(scenario.attack, layout, for_liars, connected=True)
        layout = build_network(network, for_network)
    with contextlib.suppress(NoPlacement):
        return first, capture(scenario.attack, first, for_liars, connected=True)
    # Any two liars cut a ring, for example. The result's notes say so.
    return first, capture(scenario.attack, first, for_liars, connected=False)


def _truth(truth: Truth, usual_dim: int, rng: Generator) -> Floats:
    if truth.values:
        if (truth.value, truth.norm, truth.spread) != (None, None, None):
            raise TruefuseError("with the groups' values, the truth takes no value, norm or spread")
        if len(set(map(len, truth.values))) > 1:
            raise TruefuseError("the truth's values differ in length")
        truth = structs.replace(truth, value=truth.values[0])
    if truth.value is None:
        value = _unit_vector(truth.dim or usual_dim, rng) * (
            1 if truth.norm is None else truth.norm
        )
    elif truth.norm is not None:
        raise TruefuseError("give the truth a value or a norm, not both")
    elif len(value := np.array(truth.value)) != (truth.dim or len(value)):
        raise TruefuseError(f"the truth's value has {len(value)} numbers, but dim is {truth.dim}")
    if truth.jump_to is not None and len(truth.jump_to) != len(value):
        raise TruefuseError(f"jump_to has {len(truth.jump_to)} numbers, not {len(value)}")
    if truth.jump_to is not None and truth.jump is None:
        raise TruefuseError("jump_to needs jump: the number of rounds before it happens")
    return value


def _variances(name: str, given: Regressors | Noise, nodes: int, rng: Generator) -> Floats:
    if given.variances is not None:
        if len(given.variances) != nodes:
            raise TruefuseError(f"{name} has {len(given.variances)} variances for {nodes} nodes")
        return np.array(given.variances)
    low, high = np.broadcast_to(given.variance, 2)
    if low > high:
        raise TruefuseError(f"the {name} variance runs from {low:g} down to {high:g}; swap them")
    return rng.uniform(low, high, nodes)


def _unit_vector(dim: int, rng: Generator) -> Floats:
    vector = rng.standard_normal(dim)
    return vector / math.hypot(*vector)  # BLAS would round differently on another processor
