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
    """What the honest nodes live in."""

    distance: Annotated[Size, Choices(1, 1e4)] = 10  # of the truth from the starting estimate
    jump: Annotated[Size, Choices(1, 1000)] = 0
    jump_at: Annotated[Share, _even(0.03, 0.45)] = 0.4  # it leaves time to follow before scoring
    walk: Annotated[Size, Choices(0.001, 1, unused=0.75)] = 0  # the length of a round's random step
    ramp: Annotated[Size, Choices(0.001, 1, unused=0.75)] = 0  # and of its steady one
    cycle: Annotated[Size, Choices(1, 100, unused=0.75)] = 0
    cycle_rounds: Annotated[Period, Choices(200, 3000)] = 1000
    intercept: Annotated[bool, _SWITCH] = False  # the first regressor is 1
    input_mean: Annotated[Size, Choices(0.3, 10, unused=0.7)] = 0
    input_correlation: Annotated[Share, _even(0.3, 0.98, 0.7)] = 0
    input_persistence: Annotated[Share, _even(0.5, 0.99, 0.7)] = 0
    input_spread: Annotated[Period, Choices(1.5, 10, unused=0.7)] = 1  # largest node's over least
    dummy: Annotated[Share, Choices(0.01, 0.5, unused=0.7)] = (
        0  # the last regressor is 1 this often
    )
    noise_spread: Annotated[Period, Choices(1.5, 10, unused=0.7)] = 1
    noise_persistence: Annotated[Share, _even(0.3, 0.99, 0.7)] = 0
    impulses: Annotated[Share, Choices(0.005, 0.1, unused=0.8)] = 0
    report_every: Annotated[int, Meta(ge=1), Choices(2, 40, unused=0.7)] = 1
    nap: Annotated[Share, Choices(0.01, 0.1, unused=0.7)] = 0  # half of the honest nodes sleep
    nap_at: Annotated[Share, _even(0, 0.9)] = 0.7
    in_step: Annotated[bool, _SWITCH] = False  # nodes report in the same rounds, and not in turn
    # Regressors are Gaussian bumps along the ring, with this deviation in their own spacings.
    bumps: Annotated[Size, Choices(0.3, 2, unused=0.8)] = 0
    delay_line: Annotated[bool, Choices(1, 1, unused=0.8)] = False  # they are one signal's past


class Flaws(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What is tried only where nobody lies: with these, honest nodes are no agreeing majority."""

    offsets: Annotated[Size, Choices(0.1, 3)] = 0  # the largest of the sensors' constant errors
    coarse: Annotated[Size, Choices(0.5, 4)] = 0  # the step to which readings are rounded
    seen: Annotated[Share, _even(0.05, 0.9)] = 1  # the share of the coefficients that a node sees


class Lie(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What the liars do. Their regressors have their shape from round 0, unless `sudden`."""

    fewer: Annotated[Share, _even(0, 1, 0.8)] = 0  # from the largest minority, 0, to one liar, 1
    size: Annotated[Size, Choices(0.2, 1e4, unused=0.15)] = 0  # from the truth to what readings fit
    aim: Annotated[Share, _even(0, 1)] = 0  # from the diagonal, 0, to the last coefficient, 1
    leverage: Annotated[Size, Choices(0.03, 3000, unused=0.35)] = 1  # the size of the regressors
    focus: Annotated[Share, _even(0.5, 1, 0.45)] = 0  # how nearly they lie along one direction
    twist: Annotated[Share, _even(0, 1)] = 0  # between that direction and the lie; 1 is square
    sudden: Annotated[bool, _SWITCH] = False
    noise: Annotated[Size, Choices(0.001, 30)] = 1
    offset: Annotated[Size, Choices(0.2, 1000, unused=0.75)] = 0
    zeros: Annotated[bool, Choices(1, 1, unused=0.85)] = False  # y = 0, at a u that fits the lie
    stale: Annotated[bool, _SWITCH] = False  # they hold the truth as it was at `start`
    start: Annotated[Share, _even(0, 0.95, 0.35)] = 0
    creep: Annotated[bool, _SWITCH] = False  # the lie grows steadily, to its size at the end
    stagger: Annotated[Share, _even(0, 1, 0.7)] = 0  # how much smaller the last liar's is
    burst_every: Annotated[Size, Choices(2, 600, unused=0.65)] = 0  # rounds; on and off
    burst: Annotated[Share, _even(0.05, 0.95)] = 0.5  # the share of those rounds that is on
    flip_every: Annotated[Size, Choices(1, 500, unused=0.75)] = 0  # rounds; the lie changes sign
    report_every: Annotated[int, Meta(ge=1), Choices(2, 60, unused=0.8)] = 1
    forgery: Annotated[Size, Choices(0.01, 1e5, unused=0.5)] = 0  # a forged estimate's distance
    forgery_leads: Annotated[bool, Choices(1, 1, unused=0.5)] = False  # from the victim's own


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
    """All that decides a stream. Without a `lie`, every node is honest."""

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
