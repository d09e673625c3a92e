"""Which readings count in this round, and which links have a vote."""

from typing import NamedTuple

from truefuse.maths import Value, lower_median, maximum, minimum, total, where
from truefuse.methods.base import Memory
from truefuse.methods.messages import Reading
from truefuse.methods.trust.state import LinkState, TrustState

LARGEST = 1e50  # beyond this or below its inverse, squares and their ratios could overflow
NEGLIGIBLE = LARGEST**-2  # a square that stands for zero
PATIENCE = 10  # of its usual silences: lost messages hardly ever keep a link silent so long
OUTVOTED = 0.99  # the dissent of a link three times as far out as the bar
REVIEW_EVERY = 8  # rounds, at least; the links' fits move little in that time
EARLY_REVIEWS = 32  # over the dimension: how many there are in each e-fold of a node's youth


class Attendance(NamedTuple):
    """The usable readings of a round; u and y are zero where there is none."""

    u: Value
    y: Value
    heard: Value
    known: Value  # it has ever been heard
    overdue: Value  # for how many of its usual silences it has not
    present: Value  # it has been heard about as lately as it usually is
    voters: Value
    anyone: Value  # whether any link is heard
    turns: Value  # what a reading counts for: below 1 if its link speaks more often than most
    packed: Value  # whether absence would hand the vote to outvoted links
    tick: Value  # 1 if a believed link is heard, so that liars alone cannot make time pass
    review: Value  # whether what changes slowly is worked out anew in this round


def screened(reading: Reading) -> tuple[Value, Value, Value]:
    """(u, y, heard), without absurd sizes and all-zero rows, which say nothing of x."""
    u, y, _, arrived = reading
    size = abs(u).sum()
    heard = arrived & (size > 1 / LARGEST) & (size < LARGEST) & (abs(y) < LARGEST)
    return where(heard & (abs(u) > 1 / LARGEST), u, 0), where(heard, y, 0), heard


def review_period(dim: int) -> int:
    """A review costs dim³ for each link, so this keeps the mean cost of a round to dim²."""
    return max(REVIEW_EVERY, dim // 2)


def take(readings: Reading, state: TrustState, budget: float) -> Attendance:
    """A link votes while it is about as quiet as it usually is, or as its `budget` makes it."""
    link, (u, y, heard) = state.link, screened(readings)
    known = link.readings.set(link.readings.value + heard) > 0
    # Rounds in which all are silent count against none.
    anyone = total(heard) > 0
    silence, calls = link.silence.value + anyone, state.calls.set(state.calls.value + anyone)
    waited = state.unreviewed.value + anyone
    early = (calls - waited) * min(u.size / EARLY_REVIEWS, 1)
    due = waited >= minimum(early, review_period(u.size))
    state.unreviewed.set(where(due, 0, waited))
    # Liars can add to those rounds, so a link must also be overdue by the rounds of the clock.
    overdue = minimum(
        _overdue(link.silence, link.habit, silence, heard, budget),
        _overdue(link.own.silence, link.own.habit, link.own.silence.value + 1, heard, budget),
    )
    present = known & (overdue < PATIENCE)

    # Absence must not hand the vote to links that the whole neighbourhood outvotes.
    believed = link.dissent.value < OUTVOTED
    side = where(believed, 1, -1)
    packed = (total(side, present) <= 0) & (total(side, known) > 0)
    voters = present & (believed | ~packed)
    # Squared, so that a talkative link's many rounds count for less than the one in which the
    # others all speak together.
    review = anyone & due
    usual_habit = maximum(state.usual_habit.set(lower_median(link.habit.value, voters), review), 1)
    turns = heard * minimum(link.habit.value * (1 / usual_habit), 1) ** 2
    tick = minimum(total((1 - link.dissent.value) * heard), 1)
    return Attendance(
        u, y, heard, known, overdue, present, voters, anyone, turns, packed, tick, review
    )


def _overdue(silence: Memory, habit: Memory, rounds: Value, heard: Value, budget: float) -> Value:
    """A link's silence of so many `rounds`, over the longest of its recent ones."""
    usual = habit.set(maximum(rounds, habit.value * (1 - 1 / PATIENCE)), when=heard)
    return silence.set(where(heard, 0, rounds)) / maximum(usual, 1 / budget)


def record_dissent(link: LinkState, roll: Attendance, dissent: Value) -> None:
    """The few voters of a packed round may clear a link, but are too few to outvote one."""
    link.dissent.set(
        where(roll.packed, minimum(dissent, link.dissent.value), dissent),
        when=roll.anyone & roll.present,
    )
