"""The `trust` estimator."""

from truefuse.maths import Value, maximum, where
from truefuse.methods.base import Estimates, Method, Traits, View, running_rate
from truefuse.methods.checks import memory_in_rounds, number
from truefuse.methods.messages import Message, Shared
from truefuse.methods.trust import (
    autocorrelation,
    bounds,
    forgetting,
    fusion,
    liveness,
    migration,
    noise,
    own_fit,
    prior,
    reputation,
    subspace,
    votes,
)
from truefuse.methods.trust.state import TrustState, recall, recall_inbox, recall_outbox
from truefuse.methods.trust.traffic import last_heard, share
from truefuse.methods.trust.votes import closeness


def trust(memory: float | str = "auto", traffic: float = 1.0) -> Method:
    """Least squares on the readings of the links that agree, then a robust mean of such fits.

    Each link has one fit and one vote, so it needs no setting in the data's units and no count of
    the liars. The estimate stays within the median of the intervals that the links' own readings
    give, so with a sound majority it is never much worse than the worst sound link alone.

    Args:
        memory: A number of rounds, `math.inf`, or `"auto"`: whichever predicts best.
        traffic: The share of the full traffic that a node may send, in the long run.
    """
    candidates, budget = (
        forgetting.candidate_rates(memory_in_rounds(memory)),
        number("traffic", traffic, at_most=1),
    )
    limited = budget < 1

    def state_of(node: View) -> TrustState:
        return recall(node, len(candidates.rates))

    def choose_reading(node: View) -> Shared:
        return share(node, state_of(node), recall_outbox(node), budget)

    def adapt(node: View) -> Value | Message:
        state = state_of(node)
        learn(node, state, candidates, budget)
        phi = fusion.offer(node, state)
        return Message(phi, when=recall_outbox(node).sending.value) if limited else phi

    def combine(node: View, phi: Estimates) -> Value:
        state = state_of(node)
        return fusion.combine(
            node, state, last_heard(state, recall_inbox(node), phi) if limited else phi
        )

    def standard_errors(node: View) -> Value:
        state = state_of(node)
        variance = state.variance.value * state.noise.value
        by_chance = subspace.standard_errors(state.information.value, variance)
        # The readings do not support what the estimate takes from the neighbours.
        taken = abs(prior.deferred(state, node.x - state.fit.value))
        return maximum(taken, by_chance)

    return Method(
        adapt,
        combine,
        trust=lambda node: reputation.reported(state_of(node).link),
        share=choose_reading if limited else None,
        outputs={"standard_errors": standard_errors},
        traits=Traits(unit_free=True, stable=True, one_truth=True),
        version=migration.VERSION,
        migrate=lambda old: migration.migrate(old, len(candidates.rates)),
    )


def learn(
    node: View, state: TrustState, candidates: forgetting.CandidateRates, budget: float
) -> None:
    """One round's readings: bound the estimate, weigh the links, and select the best memory."""
    link, last_noise, quick_rate = state.link, state.noise.value, votes.quick_rate(node.x.size)
    first = last_noise == 0
    state.candidates.fits.set(state.fit.set(node.x, when=first), when=first)
    now = liveness.update(node.readings, state, budget)
    summary = own_fit.learn(link.own, node.readings, link.last_y.value)
    inside = bounds.update(state, now, summary, autocorrelation.drifting(state))
    errors = noise.weigh(state, now)

    # The quick window counts a link's own readings, so that a quiet link is judged as well as any.
    fall, slow_rate = last_noise / state.noise.value, forgetting.slow_rate(state, candidates)
    votes.convert(link.quick, fall, quick_rate * errors.noisiness)
    votes.convert(link.slow, fall, slow_rate)
    # In its quick fit, a link that has grown noisy is not hidden by its own better past.
    votes.learn(link.quick, now, errors, quick_rate, now.heard, errors.noisiness)
    votes.learn(link.slow, now, errors, slow_rate, now.tick)
    basis, weak = state.regularised.value, state.weak.size.value
    quick, slow = (votes.judge(fit, now.voters, basis, weak) for fit in (link.quick, link.slow))
    before = link.slow_agreement.value
    settling = running_rate(state.calls.value, votes.SETTLING)
    lasting = inside * link.slow_agreement.average(slow.agreement, settling, now.review)
    agreement = lasting * link.quick_agreement.set(quick.agreement, now.review)
    liveness.record_disagreement(
        link, now, 1 - agreement * closeness(errors.noisiness, noise.OUTLIER)
    )
    reputation.track(state, now, errors, lasting * quick.agreement, quick.misfit)

    # R is made anew from the links' own, so a liar's part in it goes when its weight does.
    share = votes.fair_share(link.slow, now.voters, weak)
    link_weight = agreement * link.share.set(share, now.review)
    link_weight *= closeness(errors.noisiness, noise.USELESS)
    state.information.set(link.slow.factor.value.merged(link_weight), now.review)
    prior.review(state, now, summary, link_weight)
    autocorrelation.observe(state, now, link_weight, quick, slow)
    evidence = forgetting.Evidence(
        link_weight,
        where(now.review, votes.reweighting(state, before, link_weight), 0),
        autocorrelation.penalties(state, now, link_weight * errors.weight, candidates.rates)
        if candidates.adaptive
        else autocorrelation.NO_PENALTIES,
    )
    forgetting.run(state, candidates, now, errors, evidence)
    state.rounds.set(state.rounds.value + now.tick)
    link.last_u.set(now.u, when=now.heard)
    link.last_y.set(now.y, when=now.heard)
