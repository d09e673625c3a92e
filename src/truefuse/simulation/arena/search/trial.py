"""One trial of the search: a network, a world and an attack, each a handful of numbers.

Sizes are in noise deviations, and moments are shares of the run. Every parameter's default
switches it off, so a trial is described by the few that differ.
"""

from collections.abc import Collection, Iterator
from typing import Annotated, Any, NamedTuple, get_type_hints

import msgspec
from msgspec import Meta, Struct

from truefuse.common.arrays import Floats
from truefuse.common.errors import TruefuseError, unknown_name

MOST_DIMENSIONS, MOST_NODES, FEWEST_ROUNDS, MOST_ROUNDS = 100, 25, 90, 20_000


class Choices(NamedTuple):
    """The values that the search tries for a parameter, besides its default."""

    low: float
    high: float
    logarithmic: bool = True
    unused: float = 0.55  # the share of the optimiser's range that gives the default

    def at(self, gene: float) -> float | None:
        if gene < self.unused:
            return None
        share = (gene - self.unused) / (1 - self.unused)
        if self.logarithmic:
            return float(f"{self.low * (self.high / self.low) ** share:.2g}")
        return round(self.low + share * (self.high - self.low), 2)


def _even(low: float, high: float, unused: float = 0.55) -> Choices:
    return Choices(low, high, logarithmic=False, unused=unused)


_SWITCH = Choices(1, 1, unused=0.7)
Size = Annotated[float, Meta(ge=0, le=1e12)]
Period = Annotated[float, Meta(ge=1, le=1e12)]
Share = Annotated[float, Meta(ge=0, le=1)]


class Conditions(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A trial's `world`. Sizes are in noise deviations, and times are shares of the run."""

    distance: Annotated[Size, Choices(1, 1e4)] = 10
    """From the starting estimate to the truth."""
    jump: Annotated[Size, Choices(1, 1000)] = 0
    """The size of a jump of the truth."""
    jump_at: Annotated[Share, _even(0.03, 0.45)] = 0.4
    """When it jumps: early enough to be followed before the scored rounds."""
    walk: Annotated[Size, Choices(0.001, 1, unused=0.75)] = 0
    """The length of the truth's random step in a round."""
    ramp: Annotated[Size, Choices(0.001, 1, unused=0.75)] = 0
    """The length of its constant step in a round."""
    cycle: Annotated[Size, Choices(1, 100, unused=0.75)] = 0
    """The amplitude of its oscillation."""
    cycle_rounds: Annotated[Period, Choices(200, 3000)] = 1000
    """The period of that oscillation."""
    intercept: Annotated[bool, _SWITCH] = False
    """The first regressor is 1."""
    input_mean: Annotated[Size, Choices(0.3, 10, unused=0.7)] = 0
    """The mean of the regressors."""
    input_correlation: Annotated[Share, _even(0.3, 0.98, 0.7)] = 0
    """The correlation between adjacent entries of a regressor."""
    input_persistence: Annotated[Share, _even(0.5, 0.99, 0.7)] = 0
    """The regressors' correlation from round to round."""
    input_spread: Annotated[Period, Choices(1.5, 10, unused=0.7)] = 1
    """The largest node's regressor size over the smallest's."""
    dummy: Annotated[Share, Choices(0.01, 0.5, unused=0.7)] = 0
    """The last regressor is 1 in this share of the rounds, and otherwise 0."""
    noise_spread: Annotated[Period, Choices(1.5, 10, unused=0.7)] = 1
    """The largest node's noise level over the smallest's."""
    noise_persistence: Annotated[Share, _even(0.3, 0.99, 0.7)] = 0
    """The noise's correlation from round to round."""
    impulses: Annotated[Share, Choices(0.005, 0.1, unused=0.8)] = 0
    """The share of readings with an impulse."""
    report_every: Annotated[int, Meta(ge=1), Choices(2, 40, unused=0.7)] = 1
    """Honest nodes report once in this many rounds."""
    nap: Annotated[Share, Choices(0.01, 0.1, unused=0.7)] = 0
    """The length of a gap in which half of the honest nodes do not report."""
    nap_at: Annotated[Share, _even(0, 0.9)] = 0.7
    """When that gap begins."""
    in_step: Annotated[bool, _SWITCH] = False
    """Nodes report in the same rounds, and not in turn."""
    bumps: Annotated[Size, Choices(0.3, 2, unused=0.8)] = 0
    """Regressors are Gaussian radial basis functions of this width, in units of their spacing."""
    delay_line: Annotated[bool, Choices(1, 1, unused=0.8)] = False
    """Regressors are the past values of one signal."""


class Flaws(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Sensor flaws. They make honest nodes disagree, so they are tried only with no liar."""

    offsets: Annotated[Size, Choices(0.1, 3)] = 0
    """The largest of the sensors' constant errors."""
    coarse: Annotated[Size, Choices(0.5, 4)] = 0
    """The step to which readings are rounded."""
    seen: Annotated[Share, _even(0.05, 0.9)] = 1
    """The share of the coefficients that a node observes."""


class Lie(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What the liars do. The units are those of `Conditions`."""

    fewer: Annotated[Share, _even(0, 1, 0.8)] = 0
    """How many lie: from the largest minority at 0, to one liar at 1."""
    size: Annotated[Size, Choices(0.2, 1e4, unused=0.15)] = 0
    """The distance from the truth to the vector that the false readings fit."""
    aim: Annotated[Share, _even(0, 1)] = 0
    """The lie's direction: from the diagonal at 0, to the last coefficient at 1."""
    leverage: Annotated[Size, Choices(0.03, 3000, unused=0.35)] = 1
    """The factor by which the liars scale their regressors."""
    focus: Annotated[Share, _even(0.5, 1, 0.45)] = 0
    """How nearly those regressors lie along one direction."""
    twist: Annotated[Share, _even(0, 1)] = 0
    """The angle between that direction and the lie's; 1 is a right angle."""
    sudden: Annotated[bool, _SWITCH] = False
    """The regressors change only while the lie is told."""
    noise: Annotated[Size, Choices(0.001, 30)] = 1
    """The size of the liars' noise, relative to their real noise."""
    offset: Annotated[Size, Choices(0.2, 1000, unused=0.75)] = 0
    """A constant added to y."""
    zeros: Annotated[bool, Choices(1, 1, unused=0.85)] = False
    """The liars report y = 0, at a regressor that fits the lie."""
    stale: Annotated[bool, _SWITCH] = False
    """The liars keep the truth as it was at `start`."""
    start: Annotated[Share, _even(0, 0.95, 0.35)] = 0
    """When the lie begins."""
    creep: Annotated[bool, _SWITCH] = False
    """The lie grows steadily, and reaches its size at the end."""
    stagger: Annotated[Share, _even(0, 1, 0.7)] = 0
    """The share by which the last liar's lie is smaller than the first's."""
    burst_every: Annotated[Size, Choices(2, 600, unused=0.65)] = 0
    """The lie goes on and off with this period, in rounds."""
    burst: Annotated[Share, _even(0.05, 0.95)] = 0.5
    """The share of that period in which it is on."""
    flip_every: Annotated[Size, Choices(1, 500, unused=0.75)] = 0
    """The lie changes sign after this many rounds."""
    report_every: Annotated[int, Meta(ge=1), Choices(2, 60, unused=0.8)] = 1
    """Liars report once in this many rounds."""
    forgery: Annotated[Size, Choices(0.01, 1e5, unused=0.5)] = 0
    """The distance of a forged estimate from the truth."""
    forgery_leads: Annotated[bool, Choices(1, 1, unused=0.5)] = False
    """That distance is from each victim's own φ instead."""


class Ring(Struct, frozen=True, forbid_unknown_fields=True):
    """`hoods` × `hood` nodes on a ring, each of which hears the nearest `hood`, itself included.

    The last of every `hood` nodes lie, so each neighbourhood holds the same number of liars.
    """

    dim: Annotated[int, Meta(ge=1, le=MOST_DIMENSIONS)]
    hood: Annotated[int, Meta(ge=3, le=MOST_NODES)]
    hoods: Annotated[int, Meta(ge=1, le=MOST_NODES)] = 1
    rounds: Annotated[int, Meta(ge=FEWEST_ROUNDS, le=MOST_ROUNDS)] = 1500
    seed: Annotated[int, Meta(ge=0)] = 1

    def __post_init__(self) -> None:
        if self.hoods > 1 and self.hood % 2 == 0:
            raise ValueError("on a ring of several neighbourhoods, hood must be odd")

    @property
    def nodes(self) -> int:
        return self.hood * self.hoods

    @property
    def edges(self) -> list[tuple[int, int]]:
        steps = range(1, self.hood // 2 + 1)
        return [(v, (v + step) % self.nodes) for v in range(self.nodes) for step in steps]

    @property
    def scored(self) -> slice:
        """The last third of the rounds."""
        return slice(self.rounds - self.rounds // 3, None)


class Trial(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """All the parameters of one simulated run. Without a `lie`, every node is honest."""

    ring: Ring
    world: Conditions = Conditions()
    flaws: Flaws = Flaws()
    lie: Lie | None = None

    @property
    def liars(self) -> int:
        """In each neighbourhood."""
        most = (self.ring.hood - 1) // 2
        return most - round(self.lie.fewer * (most - 1)) if self.lie else 0

    def settings(self) -> dict[str, Any]:
        """The parameters that are switched on, by names such as `lie.size`."""
        parts = msgspec.to_builtins(self)
        return {f"{p}.{k}": v for p in _PARTS for k, v in parts.get(p, {}).items()}

    def without(self, names: list[str]) -> "Trial":
        """With these of its `settings` switched off."""
        parts = msgspec.to_builtins(self)
        for part, key in (name.split(".") for name in names):
            del parts[part][key]
        return msgspec.convert(parts, Trial)


_PARTS = {"world": Conditions, "flaws": Flaws, "lie": Lie}


class Family:
    """The trials on a ring, with or without liars, as the points of a unit cube."""

    def __init__(self, ring: Ring, lying: bool, without: Collection[str] = ()) -> None:
        self.ring, self.lying = ring, lying
        self._parts = ("world", "lie" if lying else "flaws")
        genes = {f"{part}.{g[0]}": (part, *g) for part in _PARTS for g in _genes(_PARTS[part])}
        for name in without:
            if name not in genes:
                raise unknown_name("parameter", name, genes)
        self.genes = [g for name, g in genes.items() if g[0] in self._parts and name not in without]
        if not self.genes:
            raise TruefuseError("no parameter is left to search")

    def at(self, point: Floats) -> Trial:
        chosen: dict[str, Any] = {part: {} for part in self._parts}
        for (part, key, kind, span), gene in zip(self.genes, point.tolist(), strict=True):
            if (value := span.at(gene)) is not None:
                chosen[part][key] = kind(value)
        return Trial(self.ring, **{part: _PARTS[part](**chosen[part]) for part in chosen})


def _genes(part: type) -> Iterator[tuple[str, type, Choices]]:
    for key, hint in get_type_hints(part, include_extras=True).items():
        yield key, hint.__origin__, hint.__metadata__[-1]
