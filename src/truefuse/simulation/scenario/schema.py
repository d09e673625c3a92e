"""What an experiment is made of. Whatever it leaves out is the standard setting."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

FORMAT_VERSION = 1
ORACLE = "oracle"
MOST_NODES = 10_000_000
MOST_ROUNDS = MOST_RUNS = 100_000_000  # each is a 32-bit word of the generator's counter

Probability = Annotated[float, Meta(ge=0, le=1)]
Correlation = Annotated[float, Meta(gt=-1, lt=1)]
Size = Annotated[float, Meta(ge=0, le=1e100)]
Positive = Annotated[float, Meta(gt=0, le=1e100)]
Number = Annotated[float, Meta(ge=-1e100, le=1e100)]
Vector = Annotated[list[Number], Meta(min_length=1)]
Elapsed = Annotated[int, Meta(ge=0, le=MOST_ROUNDS)]
Rounds = Annotated[int, Meta(ge=1, le=MOST_ROUNDS)]
Count = Annotated[int, Meta(ge=1, le=MOST_NODES)]
# For a list: msgspec 0.23 crashes on a union of a bounded number and a tuple.
_PAIR = Meta(min_length=2, max_length=2)


class Section(Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    pass


class Network(Section, frozen=True):
    """Either a `kind` with its sizes, or given `links`, or a `sequence` of them."""

    kind: Literal["standard", "ring", "grid", "complete", "small-world"] | None = None
    nodes: Count | None = None  # 30
    radius: Positive | None = None  # standard
    degree: Positive | None = None  # standard, ring, small-world: the mean number of neighbours
    columns: Count | None = None  # grid
    rewire: Probability | None = None  # small-world
    links: Any = None  # a links file, a list of pairs, or a NetworkX graph
    sequence: Annotated[list[Any], Meta(min_length=1, max_length=200)] | None = None  # of links
    period: Rounds | None = None  # 1: the rounds for which each graph of the sequence stands
    directed: bool | None = None  # ring, links, sequence


class Truth(Section, frozen=True):
    """x°: a `value`, or a random direction of length `norm`."""

    dim: Annotated[int, Meta(ge=1, le=1000)] | None = None  # 3
    norm: Size | None = None  # 1
    value: Vector | None = None
    jump: Elapsed | None = None  # after this many rounds it becomes `jump_to`, or else −x°
    jump_to: Vector | None = None
    drift: Size = 0  # the deviation of each coordinate's random step in a round
    groups: Count | list[int | str] | None = None  # how many, or each node's
    values: Annotated[list[Vector], Meta(min_length=1)] | None = None  # each group's truth
    spread: Size | None = None  # 1: how far the other groups' truths lie from the first's


class Regressors(Section, frozen=True):
    kind: Literal["gaussian", "delay-line"] = "gaussian"
    variance: Positive | Annotated[list[Positive], _PAIR] = field(
        default_factory=lambda: [0.8, 1.2]
    )
    variances: list[Positive] | None = None  # one for each node, in place of the range
    correlation: Correlation = 0  # ρ^|i−j| between entries i and j
    persistence: Correlation = 0  # between one round and the next
    mean: Number | Vector | None = None
    file: Any = None  # a table, or an array (rows, dim)
    columns: list[str] | None = None  # of the file
    node_column: str | None = None  # of the file: it says whose row it is


class Noise(Section, frozen=True):
    variance: Size | Annotated[list[Size], _PAIR] = field(default_factory=lambda: [0.01, 0.05])
    variances: list[Size] | None = None
    kind: Literal["gaussian", "student", "stable"] = "gaussian"
    freedom: Annotated[float, Meta(ge=0.5, le=1e6)] = 3  # student
    alpha: Annotated[float, Meta(ge=0.5, le=2)] = 1.5  # stable
    impulses: Probability = 0  # the share of readings that carry one
    impulse_size: Size = 100  # in deviations of the node's noise


class Faults(Section, frozen=True):
    lost: Probability = 0
    late: Probability = 0
    delay: Annotated[int, Meta(ge=1, le=50)] = 1
    sleep: Probability = 0
    sleep_rounds: Rounds = 1
    missing: Probability = 0  # the share of time that an honest node has no reading
    missing_rounds: Rounds = 1
    down: Probability = 0  # the share of time that a link is broken, both ways
    down_rounds: Rounds = 1
    noise: Size = 0  # the variance added to each number that crosses a link
    bits: Annotated[int, Meta(ge=2, le=52)] | None = None  # to which each is rounded first
    full_scale: Positive = 4  # of the quantiser, either side of zero
    on: Literal["both", "readings", "estimates"] = "both"  # what the noise and the bits apply to


class Radio(Section, frozen=True):
    """The first-order radio model of Heinzelman, Chandrakasan and Balakrishnan (2000)."""

    electronics: Size = 50e-9  # joules to send or receive a bit
    amplifier: Size = 100e-12  # joules to send a bit, for each square metre of distance
    battery: Positive = 0.5  # joules
    side: Positive = 100  # metres: the side of the square in which the nodes lie
    distance: Positive | None = None  # metres for every link; 30 if the nodes have no positions
    header: Elapsed = 0  # bits added to each message


class Detection(Section, frozen=True):
    threshold: Annotated[float, Meta(gt=0, le=1)] = 0.5  # a trust below it is an alarm


class Trace(Section, frozen=True):
    runs: Annotated[list[Elapsed], Meta(min_length=1, max_length=100)] = field(
        default_factory=lambda: [0]
    )
    every: Rounds = 1


class AttackEntry(Section, frozen=True):
    """In a file or a dict, `options` such as `size` stand beside the other keys."""

    kind: Any = "inject"  # a name, "file.py:function", or a function
    nodes: Annotated[int, Meta(ge=0)] | list[int | str] = 5
    links: Annotated[int, Meta(ge=0)] | list[Annotated[list[int | str], _PAIR]] | None = None
    placement: Literal["majority", "random"] = "majority"
    separate: bool = False  # take nodes that no earlier attack has
    probability: Probability | list[Probability] = 1.0
    start: Elapsed = 0
    end: Elapsed | None = None
    flood: bool = False  # send a reading in every round of the attack, whatever the method says
    options: dict[str, Any] = {}


class MethodEntry(Section, frozen=True):
    """In a file or a dict, `options` such as `step` stand beside the other keys."""

    name: Any = "trust"  # a name, "oracle", "file.py:function", a function, or a Method
    label: Annotated[str, Meta(min_length=1, max_length=200)] | None = None
    maths: bool | None = None  # whether the label has maths between dollar signs
    options: dict[str, Any] = {}


class WorldEntry(Section, frozen=True):
    """In a file or a dict, the function's `options` stand beside its name."""

    name: Any = None  # "file.py:function", or a function
    options: dict[str, Any] = {}


class Scenario(Section, frozen=True):
    version: Annotated[int, Meta(ge=1)] = FORMAT_VERSION
    title: str = ""
    seed: Annotated[int, Meta(ge=0)] = 1
    runs: Annotated[int, Meta(ge=1, le=MOST_RUNS)] = 150
    rounds: Rounds = 1500
    steady: Rounds | None = None  # the last rounds, over which the errors are averaged
    average: Literal["mean", "median"] | None = None  # over runs: the mean, if it exists
    quantiles: Annotated[list[Probability], Meta(max_length=20)] | None = None  # of the curves
    start: Annotated[list[Number | Vector], Meta(min_length=1)] | None = None  # x, or each node's
    network: Network = field(default_factory=Network)
    world: WorldEntry | None = None  # in place of the next three
    truth: Truth = field(default_factory=Truth)
    regressors: Regressors = field(default_factory=Regressors)
    noise: Noise = field(default_factory=Noise)
    faults: Faults = field(default_factory=Faults)
    radio: Radio | None = None  # these three measures are taken only if their table is given
    detection: Detection | None = None
    trace: Trace | None = None
    attack: Annotated[list[AttackEntry], Meta(max_length=100)] = field(default_factory=list)
    method: Annotated[list[MethodEntry], Meta(min_length=1, max_length=1000)] = field(
        default_factory=lambda: [MethodEntry(name="trust"), MethodEntry(name=ORACLE)]
    )

    @property
    def steady_rounds(self) -> int:
        return self.steady or max(1, min(500, self.rounds // 3))


WORLD_TABLES = ("truth", "regressors", "noise")  # what a world of the user's own replaces
TABLES: dict[str, type[Section]] = {
    "network": Network,
    "truth": Truth,
    "regressors": Regressors,
    "noise": Noise,
    "faults": Faults,
    "radio": Radio,
    "detection": Detection,
    "trace": Trace,
    "attack": AttackEntry,
    "method": MethodEntry,
}
