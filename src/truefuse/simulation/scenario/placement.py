"""Which nodes and links each attack captures."""

from collections import deque
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from truefuse.common.arrays import Bools, Ints
from truefuse.common.errors import TruefuseError, unknown_name
from truefuse.engine.topology import Topology
from truefuse.simulation.scenario.networks import Wiring
from truefuse.simulation.scenario.schema import AttackEntry

_DETOUR = 200  # nodes searched for a way round a liar; a longer way counts as none


class NoPlacement(TruefuseError):
    """No set of liars was found that leaves every neighbourhood an honest majority."""


def capture(
    attacks: Sequence[AttackEntry], layout: Wiring, rng: Generator, connected: bool
) -> list[Ints]:
    """Each attack's nodes. One that gives a number takes those of earlier attacks first.

    With `connected`, placing by majority must not cut honest nodes off from each other.
    """
    nodes = len(layout.names)
    taken: list[int] = []
    captured = []
    for number, attack in enumerate(attacks, 1):
        if isinstance(attack.nodes, list):
            chosen = _named(attack.nodes, layout)
        else:
            chosen = [] if attack.separate else taken[: attack.nodes]
            more = attack.nodes - len(chosen)
            if len(taken) + more > nodes:
                raise TruefuseError(
                    f"attack {number} makes {len(taken) + more} liars, more than the {nodes} "
                    "nodes; capture fewer"
                )
            if attack.placement == "random":
                order = rng.permutation(nodes)
                chosen += order[~np.isin(order, taken)][:more].tolist()
            elif more:
                chosen += _keeping_majority(layout, taken, more, rng, connected)
        taken = list(dict.fromkeys([*taken, *chosen]))
        captured.append(np.array(chosen, dtype=np.int64))
    return captured


def capture_links(
    attacks: Sequence[AttackEntry], layout: Wiring, is_liar: Bools, rng: Generator
) -> list[Ints]:
    """Each attack's links, by their numbers in the topology. A link is attacked in one direction.

    One that gives a number takes those of earlier attacks first, then links between honest nodes.
    """
    taken: list[int] = []
    captured = []
    for attack in attacks:
        if isinstance(attack.links, list):
            chosen = [_named_link(pair, layout) for pair in attack.links]
            if len(set(chosen)) < len(chosen):
                raise TruefuseError(f"an attack names a link twice: {attack.links!r:.80}")
        else:
            chosen = [] if attack.separate else taken[: attack.links or 0]
            if more := (attack.links or 0) - len(chosen):
                by_majority = attack.placement == "majority"
                chosen += _free_links(layout.topology, is_liar, taken, more, by_majority, rng)
        taken = list(dict.fromkeys([*taken, *chosen]))
        captured.append(np.array(chosen, dtype=np.int64))
    return captured


def _named_link(pair: list[int | str], layout: Wiring) -> int:
    (sender,), (receiver,) = (_named([name], layout) for name in pair)
    first, last = layout.topology.starts[receiver : receiver + 2]
    found = np.flatnonzero(layout.topology.neighbours[first + 1 : last] == sender)
    if not len(found):
        raise TruefuseError(f"there is no link from {pair[0]!r} to {pair[1]!r} to attack")
    return int(first + 1 + found[0])


def _free_links(
    topology: Topology,
    is_liar: Bools,
    taken: list[int],
    count: int,
    by_majority: bool,
    rng: Generator,
) -> list[int]:
    senders, receivers = topology.neighbours, topology.owners
    lying = is_liar[senders]
    lying[taken] = True
    room = (topology.sizes - 1) // 2 - np.bincount(receivers, lying)
    chosen = []
    for link in rng.permutation(
        np.flatnonzero(~lying & ~is_liar[receivers] & (senders != receivers))
    ):
        if room[receivers[link]] >= 1 or not by_majority:
            room[receivers[link]] -= 1
            chosen.append(int(link))
            if len(chosen) == count:
                return chosen
    rule = ' while every neighbourhood keeps an honest majority; or give placement = "random"'
    raise TruefuseError(
        f"only {len(chosen):,} more links between honest nodes can be attacked, not {count:,}"
        + rule * by_majority
    )


def _named(names: Sequence[int | str], layout: Wiring) -> list[int]:
    number = {str(name): n for n, name in enumerate(layout.names)}
    for name in map(str, names):
        if name not in number and isinstance(layout.names, range):
            raise TruefuseError(
                f"there is no node {name} to capture: they are 0 to {len(number) - 1}"
            )
        if name not in number:
            raise unknown_name("node to capture", name, number)
    chosen = [number[str(name)] for name in names]
    if len(set(chosen)) < len(chosen):
        raise TruefuseError(f"an attack names a node twice: {names!r:.80}")
    return chosen


def _keeping_majority(
    layout: Wiring, taken: list[int], count: int, rng: Generator, connected: bool
) -> list[int]:
    """Go through the nodes in random order, and capture each that leaves the rules intact."""
    topology = layout.topology
    hears = heard_by = linked = _neighbourhoods(topology)
    if layout.directed:
        heard_by = _neighbourhoods(Topology.from_edges(topology.nodes, layout.edges[:, ::-1], True))
        linked = _neighbourhoods(Topology.from_edges(topology.nodes, layout.edges))
    most = 0
    for _ in range(max(1, min(20, 20_000 // len(topology.neighbours)))):
        liars, chosen = set(taken), []
        room = [(len(near) - 1) // 2 - len(liars.intersection(near)) for near in hears]
        for node in rng.permutation(topology.nodes).tolist():
            if node in liars or any(room[other] < 1 for other in heard_by[node]):
                continue
            if connected and not _has_way_round(node, linked, liars):
                continue
            liars.add(node)
            chosen.append(node)
            if len(chosen) == count:
                return chosen
            for other in heard_by[node]:
                room[other] -= 1
        most = max(most, len(liars))
    raise NoPlacement(
        f"no placement of {len(taken) + count:,} liars among {topology.nodes:,} nodes was found "
        f"that leaves every neighbourhood an honest majority (at most {most:,} were placed); "
        'capture fewer, or give the attack placement = "random"'
    )


def _neighbourhoods(topology: Topology) -> list[list[int]]:
    flat = topology.neighbours.tolist()
    return [flat[first:last] for first, last in pairwise(topology.starts.tolist())]


def _has_way_round(node: int, hears: list[list[int]], liars: set[int]) -> bool:
    """Whether the node's honest neighbours still reach each other without it."""
    wanted = [other for other in hears[node][1:] if other not in liars]
    queue, seen, missing = deque(wanted[:1]), {node, *wanted[:1]}, set(wanted[1:])
    while queue and missing and len(seen) < _DETOUR:
        found = [n for n in hears[queue.popleft()] if n not in seen and n not in liars]
        seen.update(found)
        missing.difference_update(found)
        queue.extend(found)
    return not missing
