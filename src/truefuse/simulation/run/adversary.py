"""A scenario's attacks as stages: who lies when, and what then stands in the tables."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import Any, Literal

import numpy as np

from truefuse.common.arrays import Bools, Floats, Ints
from truefuse.common.errors import TruefuseError
from truefuse.common.plugins import users_error
from truefuse.engine.purity import has_users_code, require_pure
from truefuse.engine.round import Round
from truefuse.engine.tables import Stage, Table, Write, index
from truefuse.maths import Operand, Value, as_value, floor, position, where
from truefuse.methods import Memory
from truefuse.simulation.attacks import (
    ATTACKS,
    Attack,
    AttackerKnowledge,
    LyingSensor,
    Victim,
    attack_options,
    make_attack,
)
from truefuse.simulation.run.world import World, datum
from truefuse.simulation.scenario.hints import unknown_key
from truefuse.simulation.scenario.schema import AttackEntry, Faults, Scenario
from truefuse.simulation.scenario.setting import Setting


class Adversary:
    """After `schedules` and `stages`, `u` and `y` are as reported; `untampered` is y or NaN."""

    def __init__(self, scenario: Scenario, setting: Setting, world: World) -> None:
        self._world, self._setting = world, setting
        self.u, self.y, self.untampered = world.u, world.y, world.y
        self.schedules: Stage = []
        self.stages: list[Stage] = []
        self._attacks = scenario.attack
        self._forgeries: list[tuple[str, Value, Callable[[Victim], Operand]]] = []
        self._interceptions: list[tuple[str, Value, Callable[[LyingSensor], Any]]] = []
        self._chances: list[Floats] = []  # of a lie: by node, or by link for an attack on links
        # For each link: whether it brings a reading whatever the method says, and a forged φ.
        self.flooding = self.forging = as_value(False)
        forgers, forged = [], np.zeros(len(setting.topology.neighbours), dtype=bool)
        for number, entry in enumerate(scenario.attack):
            name, attack = f"attack {number + 1}", _build(entry)
            nodes, links = setting.captured[number], setting.attacked[number]
            lying = Table("node" if entry.links is None else "link")
            self.schedules.append(Write(lying, self._schedule(name, entry, nodes, links)))
            on_link = lying.across() & (position() > 0) if entry.links is None else lying.here() > 0
            if entry.flood:
                self.flooding = self.flooding | on_link
            if attack.reading and entry.links is None:
                self.stages.append(self._tamper(name, lying.here(), attack.reading))
            elif attack.reading:
                self._interceptions.append((name, on_link, attack.reading))
            if attack.estimate:
                self._forgeries.append((name, on_link, attack.estimate))
                self.forging = self.forging | on_link
                forgers.append(nodes)
                forged[links] = True
        self._gaps = bool(scenario.faults.missing) or not world.complete
        if scenario.faults.missing:
            self.stages.append(self._withhold(scenario.faults))
        self.is_forger: Bools = setting.among(forgers)
        self._forged = Table.fixed("link", forged | self.is_forger[setting.topology.neighbours])

    def reported(self, told: bool) -> tuple[Table, Table, bool]:
        """Each node's u and y as a method gets them, and whether they are always finite."""
        if told:
            return self._world.u, self.untampered, not (self._attacks or self._gaps)
        return self.u, self.y, _always_finite(self._attacks) and not self._gaps

    def forge(self, round: Round, sent: Value, told: bool) -> tuple[Value, list[Stage]]:
        """What each link carries in place of `sent`. One who is `told` gets NaN for a forgery."""
        stages, x, phi = [], round.x.here(), round.phi.here()
        for name, lying, lie in self._forgeries:
            carried = Table("link", sent.shape)
            with self._tracing(name, lying) as (known, stage):
                # A liar knows the φ even of a node that keeps it to itself.
                seen = where(sent == sent, sent, round.phi.across()) if round.message else sent
                honest = (position() == 0) | ~self._forged.here()
                victim = Victim(**known, x=x, phi=phi, sent=seen, honest=honest)
                forged = math.nan if told else _told(lie, victim, name)
                stage.append(Write(carried, _fitting(where(lying, forged, sent), sent)))
            stages.append(stage)
            sent = carried.here()
        return sent, stages

    def intercept(self, y: Value, u: Value, told: bool) -> tuple[list[Value], list[Stage]]:
        """The y and u that each link carries, after the attacks on links."""
        stages = []
        for name, lying, lie in self._interceptions:
            tables = Table("link"), Table("link", u.shape)
            with self._tracing(name, lying) as (known, stage):
                false_u, false_y = (
                    (u, math.nan) if told else _told(lie, LyingSensor(**known, u=u, y=y), name)
                )
                false_y = where(y == y, false_y, math.nan)  # silence cannot be altered
                for table, false, true in zip(tables, (false_y, false_u), (y, u), strict=True):
                    stage.append(Write(table, _fitting(where(lying, false, true), true)))
            stages.append(stage)
            y, u = (table.here() for table in tables)
        return [y, u], stages

    def holding(self) -> tuple[Value, Value]:
        """For each link: whether an attack holds it or its sender now, and whether one ever has."""
        held = touched = as_value(False)
        for entry, chance in zip(self._attacks, self._chances, strict=True):
            by_link = chance[self._setting.topology.neighbours] if entry.links is None else chance
            begun = (Table.fixed("link", by_link).here() > 0) & (
                index("round") >= datum(entry.start)
            )
            held, touched = held | (begun & _during(entry)), touched | begun
        return held, touched

    def _schedule(self, name: str, entry: AttackEntry, nodes: Ints, links: Ints) -> Value:
        """Equations (2) and (3): in each round, what is captured lies with its probability."""
        scope: Literal["node", "link"] = "node" if entry.links is None else "link"
        topology, captured = self._setting.topology, nodes if scope == "node" else links
        if isinstance(entry.probability, list) and len(entry.probability) != len(captured):
            raise TruefuseError(
                f"{name} has {len(entry.probability)} probabilities for {len(captured)} {scope}s"
            )
        probability = np.zeros(topology.nodes if scope == "node" else len(topology.neighbours))
        probability[captured] = entry.probability
        self._chances.append(probability)
        chance = self._world.draws(index(scope)).uniform(name)
        share = Table.fixed(scope, probability).here()
        return where(_during(entry) & (share > 0), chance < share, False)  # so that few draw

    def _tamper(self, name: str, lying: Value, lie: Callable[[LyingSensor], Any]) -> Stage:
        u, y = self.u.here(), self.y.here()
        with self._tracing(name, lying) as (known, stage):
            false_u, false_y = _told(lie, LyingSensor(**known, u=u, y=y), name)
            untampered = where(lying, math.nan, self.untampered.here())
            self.y, self.untampered = Table("node"), Table("node")
            stage.append(Write(self.y, _fitting(where(lying, false_y, y), y)))
            stage.append(Write(self.untampered, untampered))
            if false_u is not u:
                self.u = Table("node", u.shape)
                stage.append(Write(self.u, _fitting(where(lying, false_u, u), u)))
        return stage

    def _withhold(self, faults: Faults) -> Stage:
        """Gaps in the honest nodes' readings. Liars have none, so they report more often."""
        # Shifted by the node's number, so that the gaps do not all begin together.
        gap = floor((index("round") + index("node")) / datum(faults.missing_rounds))
        chance = self._world.draws(index("node"), gap).uniform("missing")
        missing = Table.fixed("node", ~self._setting.is_liar * faults.missing).here() > chance
        before = self.y.here(), self.untampered.here()
        self.y, self.untampered = after = Table("node"), Table("node")
        return [Write(t, where(missing, math.nan, y)) for t, y in zip(after, before, strict=True)]

    @contextmanager
    def _tracing(self, name: str, lying: Value) -> Iterator[tuple[dict[str, Any], Stage]]:
        """Gives the fields of `AttackerKnowledge`, and a stage to which it adds the memories."""
        memories: dict[str, tuple[Table, Memory]] = {}

        def remember(key: str, shape: tuple[int, ...] = ()) -> Memory:
            table = Table("link" if lying.per_link else "node", tuple(shape))
            return memories.setdefault(key, (table, Memory(table.here())))[1]

        world = self._world
        place = index("link" if lying.per_link else "node")
        draws = replace(world.draws(place), owner=f"{name}: ")
        direction = as_value(self._setting.direction)
        known = AttackerKnowledge(world.truth, direction, index("round"), lying, draws, remember)
        stage: Stage = []
        try:
            yield vars(known), stage
        except Exception as error:
            raise users_error(error, name) from error
        stage += [Write(table, memory.value) for table, memory in memories.values()]


def _told(lie: Callable[[Any], Any], liar: AttackerKnowledge, name: str) -> Any:
    """The lie, once it is known to depend on nothing but what the liar knows."""

    def record() -> Any:
        memory = cache(lambda key, shape: Memory(Table("node", shape).here()))
        return lie(replace(liar, remember=lambda key, shape=(): memory(key, tuple(shape))))

    told = lie(liar)
    if isinstance(liar, LyingSensor) and not (isinstance(told, tuple | list) and len(told) == 2):
        raise TruefuseError("reading must return the pair (u, y), even if it changes only one")
    if has_users_code(lie):
        require_pure(record(), record, name)
    return told


def _build(entry: AttackEntry) -> Attack:
    keys = [*attack_options(entry.kind), *(k for k in entry.__struct_fields__ if k != "options")]
    for key, value in entry.options.items():
        if key not in keys:
            kind = getattr(entry.kind, "__name__", entry.kind)
            raise unknown_key(f"{kind} attack", key, value, "attack", keys)
    return make_attack(entry.kind, entry.options)


def _during(entry: AttackEntry) -> Value:
    return (index("round") >= datum(entry.start)) & (index("round") < datum(entry.end or math.inf))


def _always_finite(attacks: list[AttackEntry]) -> bool:
    """Whether no reading can be NaN or overflow. Nothing is known of a user's own attack."""
    if any(attack.kind not in ATTACKS for attack in attacks):
        return False
    sizes = [size for a in attacks for size in (attack_options(a.kind) | a.options).values()]
    return bool(math.prod(1.0 + abs(size) for size in sizes) < 1e30)


def _fitting(lie: Value, truthful: Value) -> Value:
    if (lie.shape, lie.per_link) != (truthful.shape, truthful.per_link):
        raise TruefuseError(f"the lie is {lie}, where shape {truthful.shape} is needed")
    return lie
