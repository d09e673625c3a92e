"""Which readings count in this round, and which links have a vote."""

from typing import NamedTuple

from truefuse.maths import Value, lower_median, maximum, minimum, total, where
from truefuse.methods.base import Memory
from truefuse.methods.messages import Reading
from truefuse.methods.trust.state import LinkState, TrustState

LARGEST = 1e50  # beyond this or below its inverse, squares and their ratios could overflow
NEGLIGIBLE = LARGEST**-2  # a square that stands for zero
TIMEOUT = 10  # of its usual silences: lost messages hardly ever keep a link silent so long
OUTVOTED = 0.99  # the disagreement of a link three times as far out as the bar
REVIEW_EVERY = 8  # rounds, at least; the links' fits move little in that time
EARLY_REVIEWS = 32  # over the dimension: how many there are at first, as the rounds grow e-fold


class RoundStatus(NamedTuple):
    """The usable readings of a round; u and y are zero where there is none."""

    u: Value
    y: Value
    heard: Value
    known: Value  # it has ever been heard
    overdue: Value  # for how many of its usual silences it has not
    present: Value  # it has been heard about as lately as it usually is
    voters: Value
    anyone: Value  # whether any link is heard
    rate_weight: Value  # what a reading counts for: below 1 if its link speaks more often than most
    majority_absent: Value  # so that outvoted links would decide the vote
    tick: Value  # 1 if a trusted link is heard, so that liars alone cannot make time pass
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


def update(readings: Reading, state: TrustState, budget: float) -> RoundStatus:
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
        _overdue(link.silence, link.usual_gap, silence, heard, budget),
        _overdue(link.own.silence, link.own.usual_gap, link.own.silence.value + 1, heard, budget),
    )
    present = known & (overdue < TIMEOUT)

    # Absence must not hand the vote to links that the whole neighbourhood outvotes.
    trusted = link.disagreement.value < OUTVOTED
    side = where(trusted, 1, -1)
    majority_absent = (total(side, present) <= 0) & (total(side, known) > 0)
    voters = present & (trusted | ~majority_absent)
    review = anyone & due
    median_gap = maximum(
        state.median_gap.set(lower_median(link.usual_gap.value, voters), review), 1
    )
    # Squared, so that a frequent sender's many rounds count for less than the one in which the
    # others all speak together.
    rate_weight = heard * minimum(link.usual_gap.value * (1 / median_gap), 1) ** 2
    tick = minimum(total((1 - link.disagreement.value) * heard), 1)
    return RoundStatus(
        u,
        y,
        heard,
        known,
        overdue,
        present,
        voters,
        anyone,
        rate_weight,
        majority_absent,
        tick,
        review,
    )


def _overdue(
    silence: Memory, usual_gap: Memory, rounds: Value, heard: Value, budget: float
) -> Value:
    """A link's silence of so many `rounds`, over the longest of its recent ones."""
    usual = usual_gap.set(maximum(rounds, usual_gap.value * (1 - 1 / TIMEOUT)), when=heard)
    return silence.set(where(heard, 0, rounds)) / maximum(usual, 1 / budget)


def record_disagreement(link: LinkState, now: RoundStatus, disagreement: Value) -> None:
    """While the majority is absent, the few voters may clear a link, but not outvote one."""
    link.disagreement.set(
        where(now.majority_absent, minimum(disagreement, link.disagreement.value), disagreement),
        when=now.anyone & now.present,
    )
