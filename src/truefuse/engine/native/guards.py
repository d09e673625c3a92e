"""Which work can be skipped: that which only serves a side of a `where` that no lane takes.

Skipping changes no result, since the skipped values would not have been chosen.
"""

from collections import Counter
from math import prod
from typing import NamedTuple, TypeAlias

from truefuse.engine.native.plan import Instruction, Plan
from truefuse.maths.ops import REDUCTIONS, Op

WORTH_A_BRANCH = 60  # operations; a branch that the processor mispredicts costs about half that
_USUAL_LINKS = 7
_FREE = {Op.LITERAL, Op.CONSTANT, Op.READ, Op.INDEX, Op.STRIDED, Op.JOIN}
_OPERATIONS_AN_ENTRY = {
    **dict.fromkeys(
        [Op.DIVIDE, Op.SQRT, Op.DOT, Op.FOLD, Op.SUBSTITUTE, Op.TRIANGULAR, Op.ASCENDING], 5
    ),
    **dict.fromkeys([Op.SOLVE, Op.CHOLESKY, Op.ROTATE, Op.RIDGE, Op.ABSORB, Op.MERGE], 10),
    **dict.fromkeys([Op.UNIFORM, Op.LIBRARY], 50),
}


class Guard(NamedTuple):
    """A step is needed only where the step numbered `condition` holds, or only where it fails."""

    condition: int
    holds: bool


Guards: TypeAlias = tuple[Guard, ...]  # outermost first: each may be needed to compute the next


def find_guards(plan: Plan, passes: list[list[int]]) -> list[Guards]:
    """For each step, the guards that all its uses share, and that are known before it runs."""
    steps = plan.steps
    home = {number: turn for turn, members in enumerate(passes) for number in members}

    def known_in_time(condition: int, number: int) -> bool:
        test, step = steps[condition], steps[number]
        if not test.per_link:
            return test.passes <= home.get(number, step.passes)
        beside = number in home and step.op not in REDUCTIONS
        return beside and test.op not in REDUCTIONS and home.get(condition) == home[number]

    shared: dict[int, set[Guard]] = {number: set() for _, number in plan.writes}
    saving: Counter[Guard] = Counter()
    for number, step in reversed(list(enumerate(steps))):
        usable = {g for g in shared[number] if g.condition < number}
        shared[number] = usable = {g for g in usable if known_in_time(g.condition, number)}
        for guard in usable:
            repeated = number in home and not steps[guard.condition].per_link
            saving[guard] += _operations(step) * (_USUAL_LINKS if repeated else 1)
        for place, arg in enumerate(step.args):
            chosen = step.op is Op.WHERE and place > 0
            needs = usable | (_implied(steps, step.args[0], place == 1) if chosen else set())
            shared[arg] = shared.get(arg, needs) & needs
    return [
        tuple(sorted(guard for guard in shared[number] if saving[guard] >= WORTH_A_BRANCH))
        for number in range(len(steps))
    ]


def _implied(steps: list[Instruction], condition: int, holds: bool) -> set[Guard]:
    """Where `a & b` holds, so do both; where `a | b` fails, so do both."""
    found, pending = set(), [condition] * (not steps[condition].shape)
    while pending:
        if (guard := Guard(pending.pop(), holds)) not in found:
            found.add(guard)
            step = steps[guard.condition]
            pending += step.args if step.op is (Op.AND if holds else Op.OR) else ()
    return found


def _operations(step: Instruction) -> int:
    return 0 if step.op in _FREE else prod(step.shape) * _OPERATIONS_AN_ENTRY.get(step.op, 1)
