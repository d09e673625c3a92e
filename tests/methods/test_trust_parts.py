"""Single functions of `trust`, each run by itself on a few hand-made numbers."""

from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from pytest import approx

import truefuse
from truefuse.methods import NodeState
from truefuse.methods.base import Estimates, Method
from truefuse.methods.messages import Reading
from truefuse.methods.trust import (
    autocorrelation,
    bounds,
    forgetting,
    fusion,
    liveness,
    noise,
    own_fit,
    prior,
    reputation,
    subspace,
    traffic,
    votes,
)
from truefuse.methods.trust.state import recall, recall_inbox, recall_outbox


def part(rule, links=5, dim=2):
    """Makes `rule(node, state)` a function from memories to the memories after one call.

    Memories that are not given are zero, and one value stands for all links. Their names are
    written with underscores. The rule may return further values, by name.
    """

    def adapt(node):
        for name, value in (rule(node, recall(node, 2)) or {}).items():
            node.remember(name, value.shape, per_link=True).set(value)
        return node.x

    @cache
    def built():
        node = truefuse.Node(0, range(1, links), dim, Method(adapt, lambda _, phi: phi.own))
        return node, node.state()

    def call(**given):
        (node, blank), own, each = built(), {}, {str(link): {} for link in range(links)}
        for written, values in given.items():
            if (name := written.replace("_", " ")) in blank.memories:
                own[name] = np.broadcast_to(values, len(blank.memories[name])).tolist()
                continue
            size = len(blank.links["0"][name])
            rows = np.broadcast_to(values, (links, size) if size > 1 else links)
            for memories, row in zip(each.values(), rows, strict=True):
                memories[name] = np.ravel(row).tolist()
        node.restore(NodeState(blank.method, blank.estimate, own, each, blank.version))
        node.adapt({})
        node.combine({})
        after = node.state()
        found = after.memories | {n: [m[n] for m in after.links.values()] for n in after.links["0"]}
        return SimpleNamespace(
            **{name.replace(" ", "_"): np.squeeze(v).tolist() for name, v in found.items()}
        )

    return call


def of_node(node, name, *shape):
    return node.remember(name, shape).value


def of_links(node, name, *shape):
    return node.remember(name, shape, per_link=True).value


def status(node):
    """A round's status, with each field read from the memory of its name."""
    shared = {"anyone", "majority_absent", "tick", "review"}
    fields = {
        name: (of_node if name in shared else of_links)(node, name.replace("_", " "))
        for name in liveness.RoundStatus._fields[1:]
    }
    return liveness.RoundStatus(of_links(node, "u", node.x.size), **fields)


def errors(node):
    """Of readings that all have full weight."""
    heard = of_links(node, "heard")
    return noise.Errors(of_links(node, "y"), heard, heard, heard, heard)


def summary(node):
    low, high, seen, shares, intercept = (
        of_links(node, name, node.x.size) for name in ("low", "high", "seen", "shares", "intercept")
    )
    ends, zero = own_fit.Intervals(low, high), of_links(node, "zero")
    return own_fit.OwnSummary(ends, ends, seen, zero, zero, shares, intercept, intercept)


def first(values):
    """For each link, a value for the first coefficient and zero for the second."""
    return [[value, 0] for value in values]


@part
def bounded(node, state):
    bounds.update(state, status(node), summary(node), of_node(node, "drifting"))


NEW = {"known": 0, "present": 0, "seen": 0, "low": 0, "high": 0, "outside": 0}
UNSEEN = NEW | {"known": 1, "present": 1}
FIVE = UNSEEN | {"seen": 1, "low": 4, "high": 6}
ZERO = FIVE | {"low": -1, "high": 1}
SILENT, SUSPECT = {"present": 0}, {"outside": 1}


@pytest.mark.parametrize(
    ("links", "interval"),
    [
        ([FIVE, FIVE | SUSPECT, NEW, NEW, NEW], (4, 6)),
        ([FIVE, FIVE | SUSPECT, FIVE | SUSPECT, UNSEEN, NEW], (4, 6)),
        ([ZERO, FIVE | SUSPECT, FIVE | SUSPECT, UNSEEN, NEW], (0, 6)),
        ([FIVE, FIVE, *[UNSEEN | SUSPECT] * 3], (4, 6)),
        ([*[ZERO | SILENT] * 3, FIVE, UNSEEN], (-1, 6)),
    ],
    ids=[
        "links never heard are no majority for zero",
        "nor do they complete one",
        "an interval around zero counts for zero",
        "only voters make the vote suspect",
        "only a voter speaks against silent links",
    ],
)
def test_the_bounds(links, interval):
    given = {name: [link[name] for link in links] for name in NEW}
    after = bounded(**given | {name: np.c_[given[name]] for name in ("seen", "low", "high")})
    assert (after.lowest[0], after.highest[0]) == interval


@part
def enforced(node, state):
    return {"x": bounds.enforce(state, state.fit.value)}


def test_without_information_an_estimate_is_only_clamped():
    assert enforced(fit=[9, 0.5], lowest=-1, highest=1).x[0] == [1, 0.5]


@part
def shared(node, state):
    y = of_node(node, "y")
    own = Reading(of_node(node, "u", 2), y, y, of_node(node, "heard"))
    row = traffic.share(SimpleNamespace(x=node.x, own=own), state, recall_outbox(node), 0.1)
    return {"row": row.u, "sent": row.when}


def offered(**given):
    return shared(**{"u": [1, 0], "heard": 1, "noise": 1, "rounds": 9} | given)


@pytest.mark.parametrize(
    ("given", "urgent"),
    [
        ({"y": 9, "own_squares": 81}, True),
        ({"y": 1, "own_squares": 81}, False),
        ({"y": 9, "own_squares": 81, "credit": -6}, False),
        ({"rounds": 1}, True),
        ({"rounds": 1, "heard": 0}, False),
    ],
    ids=["a change", "it is over", "too deep in debt", "the start", "no reading"],
)
def test_an_urgent_reading_goes_at_once_and_clears_what_was_gathered(given, urgent):
    after = offered(unsent_pivots=1, **given)
    assert after.sent[0] == urgent and (after.unsent_pivots == [0, 0]) == urgent


@pytest.mark.parametrize(
    ("given", "weight"),
    [({"y": 30}, 0.01), ({"y": 30, "own_squares": 4}, 0.04), ({"y": 1}, 1), ({"noise": 0}, 1)],
)
def test_an_impulse_is_gathered_with_little_weight(given, weight):
    assert offered(**given).unsent_pivots == approx([weight, 0])


def test_only_a_row_that_holds_something_is_sent():
    assert offered(heard=0, credit=1, unsent_pivots=[0, 4]).row[0] == [0, 2]
    assert not offered(heard=0, credit=1).sent[0]


def test_a_round_with_nothing_read_or_sent_keeps_the_turn_and_the_last_errors():
    after = offered(heard=0, unsent_pivots=1, own_squares=[3, 4])
    assert (after.turn, after.own_squares) == (0, [3, 4])


def estimates(node):
    received, heard = of_links(node, "received", 2), of_links(node, "heard")
    return Estimates(node.x, received, heard, heard, {})


@part
def recalled(node, state):
    phi = traffic.last_heard(state, recall_inbox(node), estimates(node))
    return {"stands": phi.heard, "phi": phi.received}


def test_a_quiet_neighbours_estimate_stands_for_half_of_the_fits_memory():
    given = {"heard": [0, 0, 0, 1, 1], "estimate_age": [0, 3, 60, 60, 0]}
    after = recalled(**given, last_estimate=7, received=8, variance=0.01)
    assert (after.estimate_age, after.stands) == ([0, 4, 61, 1, 1], [0, 1, 0, 1, 1])
    assert (after.phi[1], after.phi[3]) == ([7, 7], [8, 8])
    assert recalled(**given, variance=1).stands == given["heard"]


@part
def judged(node, state):
    fit, voters, weak = state.link.slow, of_links(node, "voters"), state.weak.size.value
    judgement = votes.judge(fit, voters, state.regularised.value, weak)
    return judgement._asdict() | {"fair": votes.fair_share(fit, voters, weak)}


def vote(**given):
    return judged(**{"voters": 1, "slow_pivots": 1, "slow_mass": 1, "slow_spread": 0.01} | given)


def test_the_centre_is_the_median_of_the_voters_that_have_seen_the_coefficient():
    assert vote(slow_fit=first([1, 1, 9, 9, 9]), voters=[1, 1, 0, 0, 0]).scatter[0] == 1
    seen_by_two = first([1, 1, 0, 0, 0])
    assert vote(slow_fit=seen_by_two, slow_pivots=seen_by_two).agreement[0] == 1


def test_one_precise_link_has_one_vote_for_moving_the_centre():
    after = vote(slow_fit=first([0, 0, 1, 1, 1]), slow_spread=[0.01, 0.01, 100, 100, 0.01])
    assert after.agreement[0] == 1 and after.agreement[4] < 0.01


def test_a_link_without_readings_has_a_finite_misfit():
    assert np.isfinite(judged(voters=1).misfit).all()


@pytest.mark.parametrize(
    ("given", "share"),
    [
        ({"slow_pivots": [[1, 1]] * 2 + [[99, 1]] * 3, "voters": [1, 1, 0, 0, 0]}, 4 * 2 / 100),
        ({"slow_pivots": first([1, 1, 1, 1, 100])}, 4 / 100),
        ({"slow_pivots": first([0, 0, 0, 1, 100])}, 1),
        ({"slow_pivots": [[1, 1e-9]] * 4 + [[1, 99.5]], "weak": 5}, 4 * 0.5 / 100),
    ],
    ids=["by the voters", "an unseen regressor", "most have no readings", "a faint regressor"],
)
def test_a_link_has_at_most_four_times_the_median_information(given, share):
    assert vote(**given).fair[4] == approx(share)


@part
def reweighed(node, state):
    link = state.link
    step = votes.reweighting(state, link.slow_agreement.value, link.share.value)
    votes.convert(link.quick, of_node(node, "fall"), 0.01)
    return {"step": step, "inverses": subspace.precisions(state.information.value)}


def test_a_fit_does_not_shrink_unless_the_noise_has_risen():
    assert reweighed(fall=1, quick_mass=1, quick_spread=1, quick_fit=3).quick_fit[0] == [3, 3]


def test_what_is_still_zero_is_not_divided_by():
    after = reweighed(pivots=[2, 0])
    assert (after.step[0], after.inverses[0]) == ([0, 0], [0.5, 0])


@part
def attended(node, state):
    y = of_links(node, "y")
    reading = Reading(of_links(node, "u", 2), y, y, of_links(node, "heard"))
    now = liveness.update(reading, state, budget=0.1)
    liveness.record_disagreement(state.link, now, y)
    return {"overdue": now.overdue, "counts": now.rate_weight}


def test_a_link_is_not_overdue_for_keeping_to_the_budget():
    assert attended(readings=1, habit=1, silence=20, own_silence=99).overdue == [2] * 5


def test_a_reading_of_a_link_that_seldom_sends_counts_only_once():
    assert attended(u=1, heard=1, habit=[1, 1, 1, 1, 50]).counts == [1] * 5


def test_a_silent_round_changes_no_disagreement():
    assert attended(readings=1, dissent=0.5).dissent == [0.5] * 5


@part
def weighed(node, state):
    noise.weigh(state, status(node))


def test_without_voters_the_noise_stays_as_it_was():
    assert weighed(noise=7, scale=1).noise == 7


@part
def tracked(node, state):
    agreement, misfit = state.link.slow_agreement.value, of_links(node, "misfit")
    reputation.track(state, status(node), errors(node), agreement, misfit)


def test_a_misfit_below_chance_raises_no_distrust():
    assert tracked(heard=1, misfit=[-9, -9, 9, 9, 9]).reading_doubt[1:3] == approx(
        [0, 0.1], 0.01, 1e-6
    )


def test_the_resolution_comes_from_readings_that_arrived_and_from_voters():
    after = tracked(last_y=0.5, resolution=[1, 1, 1, 2, 2], voters=[0, 0, 0, 1, 1], review=1)
    assert (after.resolution, after.resolution_of_all) == ([1, 1, 1, 2, 2], 2)


@part
def concluded(node, state):
    one = of_links(node, "one")
    found = own_fit._conclude(state.link.own, one, one, one, of_links(node, "due"))
    return {"largest": found.largest, "whole": found.whole_view, "shares": found.shares}


def conclusion(**given):
    return concluded(**{"one": 1, "noise_samples": 12, "stable_trace": 1} | given)


@pytest.mark.parametrize(
    ("size", "variance", "established"), [(1e9, 1e60, 0), (1e9, 1e40, 1), (1, 1e60, 1)]
)
def test_a_huge_coefficient_left_open_by_rounding_spoils_the_others(size, variance, established):
    given = {"stable_fit": [size, 1], "stable_inverse": [variance, 1e-6]}
    assert conclusion(**given, stable_pivots=[1e-30, 1]).largest[0] == established


def test_a_coefficient_is_clear_if_its_error_is_small_beside_an_established_one():
    given = {"stable_pivots": [1e-6, 1], "stable_inverse": 1}
    assert [conclusion(**given, stable_fit=[size, 1]).whole[0] for size in (100, 5)] == [1, 0]


def test_the_variances_and_their_trace_are_renewed_together():
    after = conclusion(stable_pivots=4, lasting_inverse=3)
    assert (after.stable_trace[0], after.lasting_inverse[0], after.shares[0]) == (1, [3, 3], [0, 0])


def test_the_variance_is_zero_for_an_unseen_coefficient_and_huge_for_a_collinear_one():
    given = {"due": 1, "stable_below": [0, 0, 1, 0]}
    assert conclusion(**given, stable_pivots=[0, 1]).stable_inverse[0] == [0, 1]
    assert min(conclusion(**given, stable_pivots=[1, 0]).stable_inverse[0]) > 1e50


@part
def compared(node, state):
    zero, one, raw, due = (of_links(node, name) for name in ("zero", "one", "raw", "due"))
    stable, reactive = (own_fit._Residual(e, e * e, zero, zero, one) for e in (raw, zero))
    own_fit._replace_if_outperformed(state.link.own, stable, reactive, zero, one, due)


def test_the_reactive_fits_lead_is_bounded_and_an_outlier_that_it_explains_is_no_impulse():
    after = compared(one=1, raw=1e9, ordinary=1, due=[0, 1, 1, 1, 1])
    assert (after.lead[:2], after.lone_outlier[:2]) == ([16, 0], [1, 0])


@part
def penalised(node, state):
    weight, rates = of_links(node, "weight"), np.array([1, 0.01])
    return {"losses": autocorrelation.penalties(state, status(node), weight, rates).losses}


def test_a_whitened_excess_counts_only_as_far_as_the_links_disagree():
    assert penalised(whitened_excess=[9, 0.1], slow_errors=0.5).losses[0] == approx(
        [np.log(16), 0.4]
    )


def test_the_moments_of_the_residuals_are_free_of_units():
    after = penalised(y=200, last_y=100, weight=1, review=1)
    assert after.moments[::2] == approx([0.08, 0.04, 0.02])


@pytest.mark.parametrize(
    ("moments", "left"), [((4, 0.5, 1), 3.75), ((10, 3, 1), 5), ((10, -3, 1), 5), ((4, 0, 0), 4)]
)
def test_whitening_takes_away_at_most_the_whole_last_residual(moments, left):
    """The longest memory's residuals are white, of variance 1."""
    after = penalised(moments=np.c_[moments, (1, 0, 1)].ravel(), review=1)
    assert after.whitened_excess == approx([np.log(left / 1.3), 0])


def test_the_excess_over_a_perfect_fit_is_finite():
    assert 0 < penalised(moments=[1, 0, 0, 0, 1, 0], review=1).whitened_excess[0] < 300


@part
def varied(node, state):
    return {"slow": autocorrelation._shared_variation(state, status(node), state.link.share.value)}


@pytest.mark.parametrize(
    ("shifts", "share"),
    [([1] * 5, 1), ([99] * 5, 9), ([-99, -99, 0, 99, 99], -9), (range(5), 4 - np.pi / 0.91 / 5)],
)
def test_the_shared_shift_of_the_inputs_is_bounded_and_leaves_out_chance(shifts, share):
    given = {"inputs": first(shifts), "known": 1, "share": 1, "slow_mass": 0.2, "precisions": 1}
    assert varied(**given, pivots=1).slow[0] == approx(share / 2)
    assert varied().slow[0] == 0


@part
def raced(node, state):
    rates = forgetting.CandidateRates(np.array([1, 0.01]), np.zeros(2), adaptive=True)
    evidence = forgetting.Evidence(of_links(node, "heard"), node.x, autocorrelation.NO_PENALTIES)
    forgetting.run(state, rates, status(node), errors(node), evidence)


def test_one_round_of_two_settled_candidates():
    settled = {"ages": 1e9, "scored": 1e9, "lowest": -9, "highest": 9, "precisions": 0.01}
    after = raced(**settled, whitened_excess=0.5, heard=1, rate_weight=1, u=[1, 0], y=np.e)
    assert after.log_loss == approx([2 * 0.15, 2 * 0.01], rel=1e-3)
    assert after.fits[0] == approx(np.e)  # the memory of one round fits that round exactly
    assert after.whitened_excess == [0.5, 0.5]


@part
def combined(node, state):
    fusion.combine(node, state, estimates(node))


def test_an_estimate_is_near_by_the_median_distance_or_by_chance():
    given = {"heard": 1, "pivots": 1, "noise": 1, "variance": 0.01}
    assert max(combined(**given, received=first([0, 10, 10, 10, 10])).estimate_doubt) < 0.01
    assert combined(**given, received=first([0, 0, 0, 0, 0.05])).borrowed == approx([0.01, 0], 0.01)


def test_a_node_without_neighbours_takes_no_step_toward_them():
    def step(node, state):
        gap = of_links(node, "gap", 2)
        return {"step": fusion.consensus_step(node, state, gap, of_node(node, "informed"))}

    assert part(step, links=1)().step == [0, 0]


def test_a_single_coefficient_is_fitted_from_the_first_reading():
    def review(node, state):
        prior.review(state, status(node), summary(node), state.link.share.value)

    assert part(review, dim=1)(pivots=4, review=1, known=[1, 0, 0, 0, 0]).precisions == 0.25


@part
def left_to_neighbours(node, state):
    spread = prior._unit_spread(status(node), summary(node))
    return {"change": prior.deferred(state, of_node(node, "wanted", 2)), "spread": spread}


def test_neighbours_change_the_predictions_by_at_most_one_deviation():
    given = {"weak": 1, "weak_pivots": 1, "unknown_pivots": 1, "wanted": [10, 0]}
    assert left_to_neighbours(**given, pivots=1, noise=4, slow_mass=0.2).change[0] == approx([2, 0])
    assert left_to_neighbours(**given).change[0] == [0, 0]


def test_the_spread_of_the_units_can_be_squared():
    assert left_to_neighbours(known=1, intercept=1).spread[0] < 1e100
