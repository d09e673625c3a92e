"""Sending in a share of the rounds, with next to nothing lost.

Rotations turn any number of readings into dim rows that have the same noise and say as much about
x. Those rows are ordinary readings, so a receiver needs no other rule for them.
"""

from dataclasses import replace

import numpy as np

from truefuse.common.errors import TruefuseError
from truefuse.maths import Factor, as_value, maximum, minimum, sqrt, stack, where
from truefuse.methods.base import Estimates, View
from truefuse.methods.messages import Shared
from truefuse.methods.trust.liveness import NEGLIGIBLE, screened
from truefuse.methods.trust.noise import OUTLIER
from truefuse.methods.trust.state import Inbox, Outbox, TrustState

LEAST_BUDGET = 0.015  # below it, rows come too seldom to tell the truth's motion from noise
LONGEST_SWEEP = 500  # rounds for all dim rows; if slower, neighbours add little to a node's own
DEBT = 3  # sweeps that a node may send ahead of its budget after a change
STALE = 0.5  # an estimate's age times the fit's variance: older ones are from outside its memory


def share(node: View, state: TrustState, outbox: Outbox, budget: float) -> Shared:
    """The next row of the unsent readings, when it is due; or a surprising reading, at once."""
    dim, (u, y, heard) = node.x.size, screened(node.own)
    if budget < (least := max(LEAST_BUDGET, dim / LONGEST_SWEEP)):
        raise TruefuseError(
            f"traffic must be at least {least:g} in {dim} dimensions, not {budget:g}"
        )
    square, noise = (y - u @ state.fit.value) ** 2, maximum(state.noise.value, NEGLIGIBLE)
    lasting, credit = outbox.squares.value.min(), outbox.credit.value + budget
    outbox.squares.set(stack(square, outbox.squares.value[0]), when=heard)
    # One large error may be an impulse; three running show a change.
    surprised = (minimum(square, lasting) > OUTLIER * noise) | (state.rounds.value < dim)
    urgent = heard & surprised & (credit >= 1 - DEBT * dim)
    # A debt is paid off by sending at half the pace, since a long silence would cost the vote.
    quiet = outbox.quiet.set(where(outbox.sending.value, 0, outbox.quiet.value) + 1)
    sending = outbox.sending.set(urgent | (credit >= 1) | (quiet * budget >= 2))
    outbox.credit.set(credit - sending)

    # An impulse is screened here, since it would spoil the whole row that it went into.
    weight = heard * minimum(OUTLIER * maximum(noise, lasting) / maximum(square, NEGLIGIBLE), 1)
    (below, pivots), fit = outbox.factor.value.updated(outbox.projected.value, u, y, weight)
    place = as_value(np.arange(dim))
    wait = where(pivots > 0, place + dim * (place < outbox.turn.value), np.inf)
    chosen = (wait == wait.min()) & (pivots > 0)
    outbox.turn.set(chosen @ (place + 1.0), when=sending)
    # What was gathered before a change is of a truth that is gone.
    outbox.factor.set(Factor(below, where(urgent | (sending & chosen), 0, pivots)))
    outbox.projected.set(fit)
    root = chosen * sqrt(pivots)
    row = where(urgent, u, root + below @ root), where(urgent, y, root @ fit)
    return Shared(*row, when=urgent | (sending & chosen.any()))


def last_heard(state: TrustState, inbox: Inbox, phi: Estimates) -> Estimates:
    """A quiet neighbour's last estimate stands, while the fit still looks back that far."""
    last, age = inbox.estimate, inbox.age
    rounds = age.set(where(phi.heard, 1, age.value + (age.value > 0)))
    fresh = phi.heard | ((rounds > 0) & (rounds * state.variance.value < STALE))
    return replace(phi, received=last.set(phi.received, when=phi.heard), heard=fresh)
