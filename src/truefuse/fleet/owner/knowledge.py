"""What the owner knows of one quantity, as it is typed, and as the diagnosis takes it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from msgspec import Struct

from truefuse.common.errors import TruefuseError, unknown_name
from truefuse.diagnosis.findings import FAILURES
from truefuse.diagnosis.owner import WHOLE_FLEET, Limits, Owner, Pause, Renewal, Tolerance
from truefuse.fleet.owner.notes import EVERY_NODE, Note
from truefuse.readings.clock import parse_every
from truefuse.readings.tables.layout import matching

MOST_PATTERNS, LONGEST_PATTERN = 50_000, 1000
MOST_WILDCARDS = 1000  # patterns that are no plain name; each is tried on every node


class Knowledge(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """A quantity's tolerance, limits, hold and groups, validated when it is made or decoded.

    >>> Knowledge.of(limits=":8", group=["cold=F*", "cold=K1"]).groups
    {'cold': ['F*', 'K1']}
    """

    tolerance: str | float | None = None
    limits: str | None = None
    hold: str | float | None = None
    groups: dict[str, list[str]] = {}

    def __post_init__(self) -> None:
        _tolerance(self.tolerance), _limits(self.limits), _hold(self.hold)
        patterns = [pattern for own in self.groups.values() for pattern in own]
        if len(patterns) > MOST_PATTERNS or any(len(p) > LONGEST_PATTERN for p in patterns):
            raise TruefuseError(
                f"groups take at most {MOST_PATTERNS:,} patterns of {LONGEST_PATTERN:,} characters"
            )

    @classmethod
    def of(
        cls,
        tolerance: str | float | None = None,
        limits: str | tuple[float | None, float | None] | None = None,
        hold: str | float | None = None,
        group: str | Iterable[str] | Mapping[str, str | Iterable[str]] | None = None,
    ) -> "Knowledge":
        """From the command's options, or the keywords of the same names."""
        if isinstance(limits, tuple | list):
            limits = ":".join("" if end is None else str(end) for end in limits)
        groups: dict[str, list[str]] = {}
        if isinstance(group, Mapping):
            groups = {name: [p] if isinstance(p, str) else list(p) for name, p in group.items()}
        else:
            for pair in [group] if isinstance(group, str) else group or ():
                name, _, pattern = (part.strip() for part in pair.partition("="))
                if not (name and pattern):
                    raise TruefuseError(
                        f"--group takes NAME=PATTERN, such as cold=F*, not {pair!r}"
                    )
                groups.setdefault(name, []).append(pattern)
        return cls(tolerance=tolerance, limits=limits, hold=hold, groups=groups)

    def over(self, earlier: "Knowledge") -> "Knowledge":
        """These settings, with those of `earlier` wherever they are unset."""
        return Knowledge(
            tolerance=earlier.tolerance if self.tolerance is None else self.tolerance,
            limits=earlier.limits if self.limits is None else self.limits,
            hold=earlier.hold if self.hold is None else self.hold,
            groups=self.groups or earlier.groups,
        )

    def group_names(self, names: Sequence[str]) -> list[str | None]:
        """The given group of each node. Of several that match it, the first counts."""
        found: list[str | None] = [None] * len(names)
        for group, _, nodes in self._matches(names):
            for node in nodes:
                found[node] = group if found[node] is None else found[node]
        return found

    def require_matches(self, names: Sequence[str]) -> None:
        """Refuse a pattern that matches none of these nodes."""
        for group, pattern, nodes in self._matches(names):
            if not nodes:
                raise TruefuseError(f"group {group!r}: {unknown_name('node', pattern, names)}")

    def _matches(self, names: Sequence[str]) -> Iterable[tuple[str, str, list[int]]]:
        places = {name: place for place, name in enumerate(names)}
        pairs = [(group, pattern) for group, own in self.groups.items() for pattern in own]
        if sum(pattern not in places for _, pattern in pairs) > MOST_WILDCARDS:
            raise TruefuseError(f"groups take at most {MOST_WILDCARDS:,} patterns with wildcards")
        for group, pattern in pairs:
            yield (
                group,
                pattern,
                [places[pattern]] if pattern in places else matching(pattern, names),
            )


def for_diagnosis(
    knowledge: Knowledge,
    notes: Iterable[Note],
    quantity: str,
    names: Sequence[str],
    dated: bool,
    until: float,
) -> Owner:
    """For the nodes of one quantity. `dated` is whether times are seconds, and `until` is the last
    of them: a note that begins later waits. Notes and patterns for other nodes are passed over."""
    if knowledge.hold is not None and knowledge.limits is None:
        raise TruefuseError("--hold needs --limits: it is how long readings may stay outside them")
    hold, in_seconds = _hold(knowledge.hold)
    if hold and in_seconds != dated:
        raise TruefuseError(
            f"--hold {knowledge.hold} needs a unit, such as 30min"
            if dated
            else "the log has no dates, so --hold takes a plain number, in the units of its times"
        )
    places = {name: place for place, name in enumerate(names)}
    pauses, renewals = list[Pause](), dict[int, Renewal]()
    harmless, retired = set[tuple[int, str]](), set[int]()
    for note in notes:
        start = -math.inf if note.start is None else note.start
        if note.quantity not in (None, quantity) or start > until:
            continue
        own = [places[note.node]] if note.node in places else []
        nodes = range(len(names)) if note.node == EVERY_NODE else own
        if note.kind == "maintenance":
            end = math.inf if note.end is None else note.end
            whole = len(nodes) == len(names)
            pauses += [Pause(node, start, end) for node in ([WHOLE_FLEET] if whole else nodes)]
        elif note.kind == "retired":
            retired.update(nodes)
        elif note.kind != "known":
            renewals |= dict.fromkeys(nodes, Renewal(start, note.made))
            harmless |= {
                (places[fault.node], fault.kind)
                for fault in note.faults
                if fault.kind in FAILURES and fault.quantity == quantity and fault.node in places
            }
    numbers = {name: number for number, name in enumerate(knowledge.groups)}
    given = enumerate(knowledge.group_names(names))
    return Owner(
        tolerance=_tolerance(knowledge.tolerance),
        limits=_limits(knowledge.limits),
        hold=hold,
        groups={node: numbers[name] for node, name in given if name is not None},
        pauses=tuple(pauses),
        renewals=renewals,
        harmless=frozenset(harmless),
        retired=frozenset(retired),
    )


def _number(text: str) -> float:
    with suppress(ValueError):
        return float(text.replace("−", "-"))
    return math.nan


def _tolerance(given: str | float | None) -> Tolerance | None:
    if given is None:
        return None
    text = str(given).strip()
    size, relative = _number(text.removesuffix("%")), text.endswith("%")
    if not 0 < size < math.inf:
        raise TruefuseError(f"--tolerance takes a size above 0, such as 0.5 or 2%, not {text!r}")
    return Tolerance(size / 100 if relative else size, relative)


def _limits(text: str | None) -> Limits | None:
    if text is None:
        return None
    low, colon, high = (part.strip() for part in str(text).partition(":"))
    limits = Limits(_number(low or "-inf"), _number(high or "inf"))
    if not (colon and (low or high)) or any(map(math.isnan, limits)):
        raise TruefuseError(f"--limits takes LOW:HIGH, such as 2:8, :8 or -25:, not {text!r}")
    if limits.low >= limits.high:
        raise TruefuseError(f"--limits {text} has its lower end last; it takes LOW:HIGH")
    return limits


def _hold(given: str | float | None) -> tuple[float | None, bool]:
    """Its length, and whether that is in seconds rather than the time column's own units."""
    if given is None:
        return None, False
    if _number(str(given).rstrip("smindh ")) == 0:
        return 0.0, False
    with suppress(TruefuseError):
        if length := parse_every(str(given)):
            return length
    raise TruefuseError(f"--hold takes a length of time such as 90s, 30min or 2h, not {given!r}")
