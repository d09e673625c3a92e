"""The rules of `trust`, one at a time, as they show in what a node of five links remembers."""

from functools import cache
from pathlib import Path

import msgspec
import numpy as np
import pytest
from scipy.signal import lfilter

import truefuse
from truefuse.methods import NodeState

NAN, NOISE, TRUTH = np.nan, 0.1, np.array([1.0, -2.0])
RNG = np.random.default_rng(0)
U, ERRORS = RNG.normal(size=(300, 5, 2)), NOISE * RNG.normal(size=(300, 5))
Y = U @ TRUTH + ERRORS
SETTLED = 99  # rounds; the next is no review


@cache
def blank(**options):
    node = truefuse.Node(0, range(1, 5), 2, **options)
    return node, node.state()


def run(u, y, state=None, said=None, **options):
    """The state after these rounds. `said` maps a neighbour to the estimate that it sends."""
    node, start = blank(**options)
    node.restore(state or start)
    for row, values in zip(u, y, strict=True):
        node.adapt(dict(enumerate(zip(row, values, strict=False))))
        node.combine(said or {})
    return node.state()


def settled(u=U, y=Y, **options):
    return run(u[:SETTLED], y[:SETTLED], **options)


def alone(u, y, state=None):
    """With no link heard but the node's own, so that the bounds are that link's interval."""
    return run(np.asarray(u, dtype=float)[:, None], np.asarray(y, dtype=float)[:, None], state)


def of(state, name, link=None):
    values = np.array(state.memories[name] if link is None else state.links[str(link)][name])
    return values.item() if values.size == 1 else values


def edited(state, link=None, **values):
    """With other values in some memories, whose names are written with underscores."""
    values = {name.replace("_", " "): np.ravel(own).tolist() for name, own in values.items()}
    if link is None:
        return msgspec.structs.replace(state, memories=state.memories | values)
    links = {str(at): state.links[str(at)] | values for at in np.ravel(link).astype(int)}
    return msgspec.structs.replace(state, links=state.links | links)


def changed(before, after):
    """The names of the memories that differ by more than rounding."""
    return {name for name in before if not np.allclose(before[name], after[name], 1e-12, 0)}


def half_width(state):
    return (of(state, "highest") - of(state, "lowest")) / 2


def one_round(state, errors=0.0, u=U[SETTLED], **more):
    return run([u], [u @ TRUTH + ERRORS[SETTLED] + np.array(errors)], state, **more)


SILENT = [0, NAN, 0, 0, 0]


@pytest.mark.parametrize("last_error", [0, 3])
def test_a_link_that_is_not_heard_learns_nothing(last_error):
    before = one_round(settled(), [0, last_error, 0, 0, 0])
    before = edited(before, 1, impulses=1, lead=9, estimate_doubt=0.5)
    after = one_round(edited(before, unreviewed=0), SILENT)
    # These follow the node's rounds and its scale of the noise.
    passing = {"slow pivots", "slow mass", "slow spread", "slow fit", "quick fit", "quick spread"}
    found = changed(before.links["1"], after.links["1"]) - passing - {"dissent", "level"}
    assert found == {"silence", "own silence"}
    assert of(after, "level", 1) == pytest.approx(of(before, "level", 1))


@pytest.mark.parametrize(
    ("u", "y"),
    [([1, 1], NAN), ([0, 0], 0), ([1e-60, 0], 1), ([1e60, 1], 1), ([1, 1], 1e60), ([0, 0], 1e60)],
)
def test_a_round_without_a_usable_reading_changes_nothing(u, y):
    before = edited(settled(), unreviewed=8)
    after = run([[u] * 5], [[y] * 5], before)
    assert changed(before.memories, after.memories) <= {"unreviewed", "lags"}
    assert changed(before.links["1"], after.links["1"]) == {"own silence"}


def test_a_regressor_too_small_to_square_is_zero():
    assert of(alone([[1, 1e-60]], [1]), "last u", 0).tolist() == [1, 0]


def test_what_changes_slowly_is_worked_out_in_every_eighth_round():
    states = [run(U[:150], Y[:150])]
    for t in range(150, 166):
        states.append(run(U[t : t + 1], Y[t : t + 1], states[-1]))
    for name, link in ("pivots", None), ("moments", None), ("quick standing", 1):
        assert len({str(of(state, name, link)) for state in states}) == 3
    assert of(run(U[:3], Y[:3]), "unreviewed") == 0


def test_a_row_of_zeros_shows_the_noise_but_a_zero_or_repeated_reading_does_not():
    before = alone(U[:30, 0], Y[:30, 0])

    def shows_noise(u, y):
        found = changed(before.links["0"], alone([u], [y], before).links["0"])
        about_noise = {"noise samples", "stable log noise", "similarity", "last residual"}
        assert about_noise <= found or not found & {*about_noise, "excess noise"}
        return about_noise <= found

    assert shows_noise([0, 0], 0.1) and shows_noise([1, 1], -1.1)
    assert not shows_noise([1, 1], 0) and not shows_noise([1, 1], Y[29, 0])


def test_a_reading_in_a_new_direction_does_not_show_the_noise():
    before = alone(U[:30, 0] * [1, 0], U[:30, 0, 0] + ERRORS[:30, 0])
    after = alone([[1, 1]], [1000], before)
    assert not changed(before.links["0"], after.links["0"]) & {"noise samples", "stable log noise"}


def test_the_first_guess_of_the_noise_has_the_size_of_the_first_reading():
    assert of(alone([[1, 1]], [1e6]), "stable log noise", 0) == pytest.approx(np.log(1e12), abs=2)


def test_a_regressor_that_is_off_forgets_nothing():
    before = alone(U[:30, 0], Y[:30, 0])
    after = alone([[1, 0]], [1.05], before)
    assert of(after, "reactive pivots", 0)[1] >= of(before, "reactive pivots", 0)[1]
    assert of(after, "reactive pivots", 0)[0] < of(before, "reactive pivots", 0)[0] + 0.9
    assert of(after, "excess noise", 0)[1] == of(before, "excess noise", 0)[1]


def test_one_residual_moves_a_links_fit_and_its_noise_only_a_little():
    before = alone(U[:60, 0], Y[:60, 0])
    impulse, exact = alone([[1, 0]], [1e6], before), alone([[0, 0]], [1e-12], before)
    assert of(impulse, "stable fit", 0) == pytest.approx(of(before, "stable fit", 0), abs=0.01)
    for after in impulse, exact:
        assert abs(of(after, "stable log noise", 0) - of(before, "stable log noise", 0)) < 0.61
    assert of(impulse, "stable mass", 0) < 60.01


def test_after_a_jump_a_links_fit_starts_again_from_its_last_readings():
    before = alone(U[:200, 0], Y[:200, 0])
    after = alone(U[200:206, 0], Y[200:206, 0] + 50 * U[200:206, 0, 0], before)
    assert of(before, "stable mass", 0) > 190 and of(after, "stable mass", 0) < 8
    assert of(after, "lead", 0) < 8
    assert np.all((of(after, "lowest") < [51, -2]) & (of(after, "highest") > [51, -2]))
    assert half_width(after).max() < 2


@pytest.mark.parametrize(
    ("reading", "impulses", "restarts"),
    [(([0, 1], 50), [], True), (([0, 1], -2), [], False), (([1, 0], 50), [], False)]
    + [(([0, 1], 50), at, restarts) for at, restarts in (([40], False), ([40, 41], True))],
)
def test_one_gross_reading_in_a_rare_direction_is_a_change_unless_impulses_are_known(
    reading, impulses, restarts
):
    u = np.column_stack([np.ones(80), np.arange(80) % 30 == 5])
    y = u @ TRUTH + ERRORS[:80, 0]
    y[impulses] += [9, -9][: len(impulses)]
    after = alone([reading[0]], [reading[1]], edited(alone(u, y), 0, stable_mass=80))
    assert (of(after, "stable mass", 0) < 8) == restarts


def test_a_link_keeps_the_range_of_each_regressor():
    state = alone([[4, -3], [2, -1], [0, 0], [3, -2]], [1, 2, NAN, 3])
    assert [*of(state, "least input", 0), *of(state, "most input", 0)] == [2, -3, 4, -1]


def test_an_interval_is_three_standard_errors_of_at_most_25_readings():
    def ratio(rows):
        state = alone(U[:rows, 0], Y[:rows, 0])
        inverse = np.diag(np.linalg.inv(U[:rows, 0].T @ U[:rows, 0])) * max(rows / 25, 1)
        return half_width(state) / np.sqrt(inverse * np.exp(of(state, "stable log noise", 0)))

    for rows in 12, 150:
        assert 2.95 < ratio(rows).min() <= ratio(rows).max() < 4.5


def test_an_interval_widens_with_autocorrelation_and_with_a_regressors_own_noise():
    before = alone(U[:60, 0], Y[:60, 0])

    def width(**values):
        return half_width(alone([[0, 0]], [NAN], edited(before, 0, **values)))[0]

    white = width(similarity=0, excess_noise=[0, 0])
    assert width(similarity=-0.5, excess_noise=[-2, 0]) == white
    assert width(similarity=0, excess_noise=[2, 0]) == pytest.approx(np.e * white)
    assert width(similarity=0.99, excess_noise=[0, 0]) == pytest.approx(white * 1.45 / 0.55)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_interval_of_a_faint_coefficient_takes_in_zero_until_it_is_established(sign):
    def takes_in_zero(coefficient, rows=40):
        u = U[:rows, 0] * [1, 1e-6]
        state = alone(u, u @ [1, sign * coefficient] + ERRORS[:rows, 0])
        assert of(state, "lowest")[1] <= sign * coefficient <= of(state, "highest")[1]
        return of(state, "lowest")[1] <= 0 <= of(state, "highest")[1]

    assert takes_in_zero(8e4) and not takes_in_zero(1e6)
    assert takes_in_zero(1e7, rows=8)


def test_an_interval_takes_in_zero_while_its_variances_are_out_of_date():
    state = edited(alone(U[:40, 0], Y[:40, 0]), 0, outdated=1)
    assert of(alone([[0, 0]], [NAN], state), "lowest")[0] < 0
    assert of(alone(U[40:41, 0], Y[40:41, 0], state), "lowest")[0] > 0


def test_a_coefficient_that_no_link_has_seen_has_no_bounds():
    state = run(U[:20] * [1, 0], Y[:20])
    assert (of(state, "lowest")[1], of(state, "highest")[1]) == (-np.inf, np.inf)


def test_links_that_have_not_seen_a_coefficient_do_not_vote_on_it():
    u = U.copy()
    u[:, 2:, 1] = 0
    state = settled(u, u @ TRUTH + ERRORS)
    assert -2.3 < of(state, "lowest")[1] < of(state, "highest")[1] < -1.7
    assert [of(state, "outside", link) for link in range(5)] == [0] * 5


@pytest.mark.parametrize("sign", [1, -1])
def test_a_link_whose_interval_misses_the_bounds_loses_its_weight_at_once(sign):
    state = run(U[:14], Y[:14] + sign * 5 * U[:14, :, 0] * (np.arange(5) == 4))
    assert [of(state, "outside", link) for link in range(5)] == [0, 0, 0, 0, 1]
    # Its fits of the node's residuals are made to look sound, so that only the bounds tell.
    sound = {name: values for name, values in state.links["3"].items() if "stable" not in name}
    after = one_round(edited(edited(state, unreviewed=0), 4, **sound), [0, 0, 0, 0, 0])
    assert of(after, "dissent", 4) > 0.99 > of(after, "dissent", 3)


def test_known_liars_cannot_force_what_most_links_have_never_seen():
    u = U.copy()
    u[:, :3, 1] = 0

    def lowest(lie):
        y = u @ [1, 5] + ERRORS + lie * u[..., 0] * (np.arange(5) > 2)
        return of(settled(u, y), "lowest")[1]

    assert lowest(lie=0) > 4 and lowest(lie=9) <= 0


def test_silent_links_hold_the_bounds_until_their_votes_expire():
    moved = Y + 5 * U[..., 0] * (np.arange(5) >= 3) * (np.arange(300) > 49)[:, None]
    moved[50:, :3] = NAN
    state = settled(U, moved)
    assert of(state, "lowest")[0] < 1 and of(state, "highest")[0] > 6
    expired = edited(state, [0, 1, 2], silence=600, own_silence=600)
    assert of(run(U[99:100], moved[99:100], expired), "lowest")[0] > 5


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("inputs", "errors", "widened"), [(1, 1, True), (1, 0, False), (0, 1, False)]
)
def test_under_autocorrelated_inputs_and_errors_the_bounds_take_in_the_long_run(
    sign, inputs, errors, widened
):
    state = settled(U, Y + sign * 5 * U[..., 0] * (np.arange(300) > 70)[:, None])
    state = edited(state, slow_inputs=inputs, slow_errors=errors)
    after = one_round(state, NAN)
    assert (half_width(after)[0] > 1) == widened
    assert of(after, "lowest")[0] < 1 + sign * 5 < of(after, "highest")[0]


def test_a_links_usual_gap_is_the_longest_of_its_recent_ones():
    y = Y.copy()
    y[90:96, 1] = NAN
    assert of(settled(U, y), "habit", 1) == pytest.approx(7 * 0.9**2)


def test_a_link_that_has_long_been_silent_keeps_its_disagreement():
    state = edited(settled(), 1, silence=50, own_silence=50, dissent=0.5)
    assert of(one_round(state, SILENT), "dissent", 1) == 0.5


def test_while_the_majority_is_absent_a_link_may_be_cleared_but_not_outvoted():
    state = edited(settled(), [0, 1], silence=50, own_silence=50)
    state = edited(edited(state, [3, 4], dissent=1), 2, quick_standing=0.0, dissent=0.0)
    after = one_round(state, [NAN, NAN, 0, 0, 0])
    assert of(after, "dissent", 2) == 0 and of(after, "dissent", 3) < 0.9
    assert of(one_round(edited(settled(), 2, level=1000, dissent=0)), "dissent", 2) > 0.9


def test_time_passes_by_one_round_if_a_trusted_link_is_heard():
    state = settled()
    assert of(state, "rounds") == pytest.approx(SETTLED)
    liar_alone = one_round(edited(state, 4, dissent=1), [NAN] * 4 + [0])
    assert of(liar_alone, "rounds") == of(state, "rounds")


def test_a_links_noise_level_grows_by_steps_and_is_bounded():
    state, wild = settled(), Y + 1e6 * ERRORS * (np.arange(5) == 4)
    assert of(one_round(state, [0, 0, 0, 0, 1e6]), "level", 4) < 2 * of(state, "level", 4)
    assert of(settled(U, wild), "level", 4) == 1000
    quiet = edited(state, 4, level=1e-9)
    assert of(one_round(quiet, [0, 0, 0, 0, 1]), "level", 4) > 0.3


@pytest.mark.parametrize(("level", "ratio"), [(0.01, 1), (100, 6)])
def test_the_noise_is_one_to_six_times_the_majoritys_scale(level, ratio):
    after = one_round(edited(settled(), range(5), level=level))
    assert of(after, "noise") / of(after, "scale") == pytest.approx(ratio)


def test_a_reading_weighs_at_most_one_and_an_outlier_far_less():
    def weight(error, **values):
        state = edited(settled(), 4, slow_mass=0, **values)
        return of(one_round(state, [0, 0, 0, 0, error]), "slow mass", 4)

    usual = weight(-ERRORS[SETTLED, 4], level=0.01)
    assert usual == pytest.approx(1.5 / (SETTLED + 1.5))
    assert weight(30) < usual / 1000 and weight(0, level=300) < usual / 50


def test_a_link_with_large_regressors_has_its_share_cut_and_no_other_has():
    u = U * np.c_[[1, 1, 1, 1, 10]]
    state = settled(u, u @ TRUTH + ERRORS)
    *others, large = (of(state, "share", link) for link in range(5))
    assert others == [1] * 4 and large < 0.25


def test_a_noisy_link_is_trusted_and_one_with_an_offset_is_not():
    u = np.dstack([np.ones((300, 5)), U[..., 1]])
    y = u @ TRUTH + ERRORS * [1, 1, 1, 6, 1] + [0, 0, 0, 0, 0.4]
    state = run(u, y)
    assert of(state, "reading doubt", 3) < 0.1 and of(state, "reading doubt", 4) > 0.9
    assert min(of(state, "reading doubt", link) for link in range(5)) >= 0


def test_the_resolution_is_the_least_change_of_most_links_that_have_changed():
    y = np.array([[0.001, 2, 3, 4, 4], [5, 2.5, 3.5, 4, 4], [7, 4.5, 3.5, 4, 4], [NAN, 0, 5, 4, 4]])
    state = run(np.ones((4, 5, 2)), y)
    assert [of(state, "resolution", link) for link in range(5)] == [2, 0.5, 0.5, 0, 0]
    assert of(state, "resolution of all") == 0.5


def test_a_node_keeps_its_start_in_the_directions_that_it_has_not_seen():
    state = msgspec.structs.replace(blank()[1], estimate=[0.0, 7.0])
    assert of(run(U[:20] * [1, 0], Y[:20], state), "fit")[1] == 7


def test_a_candidate_that_is_outperformed_starts_again_from_the_best():
    marks = np.arange(1.0, 8)
    state = edited(
        settled(),
        lags=[30, 30, 0, 30, 5, 5, 30],
        fits=TRUTH + 1e-3 * marks[:, None],
        whitened_excess=marks * 1e-6,
    )
    after = one_round(state, NAN)
    from_best = [False, False, True, True, False, False, True]
    for name in "fits", "variances", "log loss":
        values = of(after, name).reshape(7, -1)
        assert (values == values[2]).all(axis=1).tolist() == from_best
    assert (of(after, "moments")[:7] == of(after, "moments")[2]).tolist() == from_best
    assert (of(after, "ages") < 1).tolist() == [False, False, False, True, False, False, True]
    assert of(after, "lags").tolist() == [10, 10, 0, 5, 5, 5, 5]
    assert not of(after, "whitened excess").any()


def test_a_fit_far_outside_the_bounds_is_moved_to_them_and_a_near_one_is_not():
    state = settled()
    near, far = (of(state, "highest")[0] + share * half_width(state)[0] for share in (1, 3))
    fits = of(one_round(edited(state, fits=[[near, -2], [far, -2]] * 3 + [TRUTH]), NAN), "fits")
    assert (fits[0], fits[2]) == (near, of(state, "highest")[0])


def test_a_forged_estimate_is_distrusted_and_one_near_the_nodes_own_is_used():
    state = settled()
    near = np.add(state.estimate, [0.003, 0])
    after = one_round(state, said={1: near, 2: near + 0.05, 3: near + 1, 4: [1e200, 0]})
    distrusted = [of(after, "estimate doubt", link) > 0.05 for link in range(1, 5)]
    assert distrusted == [False, False, True, True]
    assert 0 < of(after, "borrowed")[0] < 0.003


def test_autocorrelated_errors_are_told_from_white_ones_and_from_offsets():
    red = lfilter([0.3], [1, -0.95], ERRORS, axis=0)
    offsets = ERRORS + U[..., 0] * np.linspace(-0.2, 0.2, 5)
    states = [run(U, U @ TRUTH + errors) for errors in (ERRORS, offsets)]
    u = np.dstack([np.ones((300, 5)), U[..., 1]])
    states.append(run(u, u @ TRUTH + red))
    white, offset, red = (
        [of(state, name) for name in ("slow errors", "redness")] for state in states
    )
    assert 0 <= min(white) <= max(white) < 0.1
    assert offset[1] < offset[0] / 2 and red[1] > 0.2


@pytest.mark.parametrize(
    ("said", "step"),
    [
        ([100] * 4, 50.04),
        ([0, 0, 100, 100], 0.02),
        ([0, 0, -100, -100], -0.02),
        ([3, 3, 100, 100], 1.54),
        ([-3, -3, 100, 100], 0),
        ([3, 3, -100, -100], 0),
        ([-3, -3, -100, -100], -1.54),
        ([0, 0, 0, 1e6], 0),
    ],
)
def test_in_an_unseen_direction_a_majority_leads_and_each_neighbour_pulls_a_little(said, step):
    """Half of the step is the majority's. Each of five links pulls by a tenth of |x| at most."""
    u = U * [1, 0]
    state = settled(u, u @ TRUTH + ERRORS)
    estimates = {link: [state.estimate[0], value] for link, value in enumerate(said, 1)}
    assert one_round(state, NAN, said=estimates).estimate[1] == pytest.approx(step, abs=1e-3)


def test_a_neighbour_whose_estimate_contradicts_its_own_readings_does_not_pull():
    u = U * [1, 0]
    state = one_round(settled(u, u @ TRUTH + ERRORS), NAN, said={1: [5, 1]})
    assert state.estimate[1] == pytest.approx(0, abs=1e-6)


def test_a_node_without_readings_moves_half_way_to_the_median_of_its_neighbours():
    said = {link: [value, 0] for link, value in enumerate([1, 2, 8, 9], 1)}
    assert one_round(None, NAN, said=said).estimate == pytest.approx([2.5, 0])


def test_a_coefficient_is_learnt_from_one_neighbour_though_those_seen_here_are_zero():
    state = edited(settled(U * [1, 0], ERRORS), fit=[0, 0], fits=[0] * 14)
    state = msgspec.structs.replace(state, estimate=[0.0, 0.0])
    assert one_round(state, NAN, said={1: [0, 1]}).estimate[1] > 0


SMALL = U[..., 1] / 1000


@pytest.mark.parametrize(
    ("small", "relaxed"),
    [
        (SMALL, True),
        (np.abs(SMALL), False),
        (-np.abs(SMALL), False),
        (SMALL * [1, 3, 9, 27, 81] / 81, False),
        (SMALL / 100 + U[..., 0] / 1000, False),
        (0 * SMALL + 1e-3, True),
        ((SMALL > 0) * 1e-3, False),
        (1e-3 + (SMALL > 0) * 1e-3, False),
    ],
    ids=["signed", "positive", "negative", "local", "collinear", "intercept", "0 or 1", "1 or 2"],
)
def test_which_small_regressor_shows_that_the_units_differ(small, relaxed):
    u = 1000 * np.dstack([U[..., 0], small])
    state = run(u[:60], U[:60, :, 0] + ERRORS[:60])
    assert (of(state, "weak") < 1e-3 * of(state, "pivots")[0]) == relaxed


def test_a_node_that_sees_all_of_x_leaves_nothing_to_its_neighbours():
    state = settled()
    assert (of(state, "whole view"), of(state, "weak")) == (1, 0)
    after = one_round(msgspec.structs.replace(state, estimate=[1.05, -2.05]), NAN)
    assert after.estimate == pytest.approx(state.estimate, abs=1e-3)


def test_the_first_reading_of_one_link_among_several_is_not_fitted():
    assert not of(alone(U[:1, 0], Y[:1, 0]), "precisions").any()
    assert of(alone(U[:5, 0], Y[:5, 0]), "precisions").all()
    assert of(run(U[:1], Y[:1]), "precisions").all()


@pytest.mark.parametrize("silences", [{"silence": 50}, {"own_silence": 50}])
def test_a_link_is_absent_only_by_both_counts_of_its_silence(silences):
    state = edited(settled(), 1, dissent=0.5, **silences)
    assert of(one_round(state, SILENT), "dissent", 1) < 0.5


@pytest.mark.parametrize(
    ("absent", "outvoted", "median"), [([], [3, 4], 2), ([0, 1], [], 3), ([0, 1], [3, 4], 2)]
)
def test_who_votes(absent, outvoted, median):
    """The median of the links' usual gaps shows it."""
    state = edited(edited(settled(), unreviewed=8), outvoted, dissent=1)
    for link in range(5):
        state = edited(state, link, habit=100 * (link + 1))
    state = edited(state, absent, silence=1e5, own_silence=1e5)
    after = one_round(state, np.where(np.isin(range(5), absent), NAN, 0))
    assert of(after, "usual habit") == of(after, "habit", median)


def test_a_link_that_sends_ten_times_as_often_counts_for_a_hundredth_in_each_round():
    state = edited(settled(), usual_habit=10, unreviewed=0)
    after = one_round(state, [0, NAN, NAN, NAN, NAN])
    assert 0 < of(after, "scored") - of(state, "scored") <= 0.01
    assert of(one_round(settled()), "scored") == pytest.approx(of(state, "scored") + 1)


def test_a_zero_counts_for_the_noise_only_if_its_error_is_larger_than_the_last():
    state = edited(settled(), range(5), last_square=1)
    at_rest, wrong = (run([[u] * 5], [[0] * 5], state) for u in ([2, 1], [2, 0]))
    assert (of(at_rest, "last square", 1), of(at_rest, "scale")) == (1, of(state, "scale"))
    assert of(wrong, "last square", 1) == pytest.approx(4, abs=0.1)


def test_an_error_is_studentised_unless_most_links_see_all_of_x():
    def square(whole_view):
        state = edited(settled(), whole_view=whole_view, variance=100)
        return of(one_round(state, 10, u=np.ones((5, 2))), "last square", 1)

    assert square(1) == pytest.approx(100, rel=0.1) and square(0) < 10


def test_a_very_noisy_link_adds_no_information():
    state = edited(settled(), unreviewed=8)
    full, less = (of(one_round(s), "pivots") for s in (state, edited(state, 4, level=1000)))
    assert less / full == pytest.approx(0.8, abs=0.1)


def test_a_row_of_zeros_makes_no_fit_forget():
    before = alone(U[:30, 0], Y[:30, 0])
    assert "reactive pivots" not in changed(
        before.links["0"], alone([[0, 0]], [50], before).links["0"]
    )


@pytest.mark.parametrize("sign", [1, -1])
def test_a_range_that_ends_at_zero_is_kept(sign):
    state = alone(sign * np.array([[2, 0], [0, 2], [1, 1]]), [1, 2, 3])
    assert sorted([of(state, "least input", 0)[0], of(state, "most input", 0)[0]], key=abs) == [
        0,
        2 * sign,
    ]


def test_an_interval_is_wider_while_the_noise_has_few_samples():
    before = alone(U[:60, 0], Y[:60, 0])
    few, many = (alone([[0, 0]], [NAN], edited(before, 0, noise_samples=n)) for n in (1, 1000))
    assert half_width(few) / half_width(many) == pytest.approx(5**0.5, rel=1e-3)
    assert of(before, "lead", 0) >= 0


def test_variances_are_renewed_in_every_second_reading_of_four_coefficients():
    node, rows = (
        truefuse.Node(0, [], 4),
        np.vstack([U[:8, :2].reshape(8, 4) * [1, 1, 1, 0], np.eye(4)]),
    )
    inverses, outdated = [], []
    for u in rows[[*range(8), 11, 10]]:
        node.adapt({0: (u, u.sum() + ERRORS[len(inverses), 0])})
        node.combine({})
        inverses.append(of(node.state(), "stable inverse", 0)[3])
        outdated.append(of(node.state(), "outdated", 0))
    assert (np.sign(inverses[-3:]).tolist(), outdated[-3:]) == ([0, 0, 1], [0, 1, 0])


def test_correlated_coefficients_make_up_for_one_that_the_bounds_move():
    u = U @ [[1, 0.9], [0, 0.44]]
    state = settled(u, u @ TRUTH + ERRORS)
    beyond = [of(state, "highest")[0] + 0.05, -2]
    after = one_round(edited(state, fits=beyond * 7), NAN)
    assert after.estimate == pytest.approx([beyond[0] - 0.05, -2 + 0.045], abs=0.01)


def test_a_regressor_that_only_one_link_has_seen_does_not_set_the_others_share():
    u = U.copy()
    u[:, 1:, 1] = 0
    state = settled(u, u @ TRUTH + ERRORS)
    assert of(state, "share", 0) == 1


def test_a_reading_within_a_step_of_the_resolution_raises_no_distrust():
    def distrust(resolution):
        state = edited(settled(), unreviewed=0, resolution_of_all=resolution)
        return of(one_round(edited(state, 4, level=1000), [0, 0, 0, 0, 1]), "reading doubt", 4)

    assert distrust(1) < 0.01 < distrust(0.1)


def test_the_large_errors_after_a_jump_are_not_taken_for_autocorrelation():
    state = edited(settled(), unreviewed=8, scale=100, slow_errors=0.5)
    assert of(one_round(state, 10), "slow errors") == 0.5


def test_the_slow_fits_stay_slow_when_the_longest_memory_has_started_again():
    def rate(age):
        state = edited(edited(settled(), ages=[age] * 7, rounds=1e6), 4, slow_mass=0, level=0.01)
        return of(one_round(state, -ERRORS[SETTLED]), "slow mass", 4)

    assert (rate(1), rate(1498.5)) == pytest.approx((0.004, 0.001))


def test_one_round_moves_a_long_memory_little_and_no_memory_beyond_its_readings():
    state = edited(settled(), lowest=[-99, -99], ages=[0.01] * 2 + [99] * 5)
    state = edited(edited(state, scale=100), range(5), stable_log_noise=20, last_square=100)
    u = 10 * U[SETTLED]
    fits = of(one_round(state, u[:, 0], u=u), "fits").reshape(7, 2)
    assert 1.3 < fits[1, 0] <= 2.05 and fits[-1, 0] < 1.1


@pytest.mark.parametrize("sign", [1, -1])
def test_the_estimate_ends_within_the_bounds_wherever_the_fit_lies(sign):
    state = settled()
    after = one_round(edited(state, borrowed=[sign * 9, 0]), NAN)
    assert after.estimate[0] == of(after, "highest" if sign > 0 else "lowest")[0]


def test_the_bounds_take_in_zero_only_if_most_links_allow_it():
    u = U.copy()
    u[:, 0, 1] = 0
    y = u @ [1, 5] + ERRORS + 9 * u[..., 0] * (np.arange(5) > 2)
    assert of(settled(u, y), "lowest")[1] > 4


def test_links_that_were_never_heard_change_no_bound():
    few = run(U[:SETTLED, :3], Y[:SETTLED, :3] + 9 * U[:SETTLED, :3, 0] * [0, 0, 1])
    assert half_width(few).max() < 0.2 and of(few, "lowest")[0] > 0.5


def test_absent_links_do_not_vote_on_the_centre_or_the_resolution():
    state = edited(settled(), [0, 1], silence=50, own_silence=50, slow_fit=[9, 9], resolution=1e-9)
    state = edited(edited(state, 2, slow_fit=[9, 9]), [2, 3, 4], resolution=1e-4)
    after = one_round(edited(state, unreviewed=8), [NAN, NAN, 0, 0, 0])
    assert of(after, "slow standing", 2) < 0.6 < of(after, "slow standing", 3)
    assert of(edited(after, unreviewed=8), "resolution of all") == 1e-4


def test_the_bar_rises_with_the_scatter_of_the_majority():
    offsets = U[..., 0] * np.linspace(-0.2, 0.2, 5)
    assert min(of(run(U, Y + offsets), "slow standing", link) for link in (1, 2, 3)) > 0.9


def test_a_fit_is_not_blown_up_in_full_when_the_noise_has_fallen():
    state = edited(settled(), noise=1e6)
    growth = of(one_round(state), "quick spread", 1) / of(state, "quick spread", 1)
    assert 2 < growth < 20


def test_a_slight_misfit_raises_no_distrust_though_it_is_outvoted():
    state = edited(settled(), 4, slow_standing=0, reading_doubt=0, quick_fit=[0, 0], level=1)
    after = one_round(edited(state, unreviewed=0, resolution_of_all=0))
    assert of(after, "reading doubt", 4) < 1e-3


def test_a_short_memory_is_penalised_only_for_inputs_that_move_together():
    def regrets(slow_inputs):
        state = edited(settled(), slow_errors=0.5, slow_inputs=slow_inputs, unreviewed=0)
        return of(one_round(edited(state, lags=[5] * 6 + [0])), "lags")

    assert (regrets(-1) == regrets(0)).all() and regrets(1)[1] > regrets(0)[1] + 1


def test_standard_errors_cover_what_the_estimate_takes_from_the_neighbours():
    node, u = blank()[0], U * [1, 1e-3]
    state = settled(np.abs(u), np.abs(U[..., 0]) + ERRORS)
    node.restore(msgspec.structs.replace(state, estimate=[1.0, 1e4]))
    assert node.standard_errors[1] == pytest.approx(1e4, rel=0.05)


def released(version):
    """Its links 0, 1 and 2 are sound, and 4 lies."""
    path = Path(__file__).parents[1] / "engine" / "samples" / f"trust-state-v{version}.json"
    return msgspec.json.decode(path.read_bytes(), type=NodeState)


@pytest.mark.parametrize("version", [1, 2])
def test_a_migrated_state_has_bounds_before_any_reading(version):
    old = released(version)
    after = one_round(msgspec.structs.replace(old, links=old.links | {"3": {}}), NAN)
    assert after.estimate == pytest.approx(old.estimate, abs=1e-3)
    assert 0.002 < half_width(after).min() <= half_width(after).max() < 0.05
    assert [of(after, "own readings", link) for link in (1, 3)] == [{1: 20, 2: 25}[version], 0]
    assert (of(after, "outside", 1), of(after, "reactive mass", 1)) == (0, 2)


def test_a_migrated_state_leaves_to_its_neighbours_only_what_it_had_not_seen():
    old = released(2)
    old = msgspec.structs.replace(old, estimate=np.add(old.estimate, 5).tolist())
    node = blank()[0]
    node.restore(old)
    assert node.standard_errors.max() < 0.01


def test_a_released_state_that_had_learnt_nothing_opens():
    for version in 1, 2:
        empty = NodeState("trust", [0.0, 0.0], {}, {}, version)
        assert run(U[:50], Y[:50], empty).estimate == pytest.approx(TRUTH, abs=0.03)


def test_until_the_noise_has_a_sample_even_a_repeated_reading_gives_a_first_guess():
    state = edited(blank()[1], 0, last_y=1e6)
    assert of(alone([[1, 1]], [1e6], state), "stable log noise", 0) > 20


def test_an_interval_is_finite_before_the_noise_has_a_sample():
    state = edited(alone(U[:30, 0], Y[:30, 0]), 0, noise_samples=0)
    assert half_width(alone([[0, 0]], [NAN], state)).max() < 9


def test_the_reactive_fit_brings_its_own_noise_in_the_round_in_which_it_takes_over():
    state = edited(alone(U[:30, 0], Y[:30, 0]), 0, lead=16, reactive_log_noise=5)
    assert half_width(alone(U[30:31, 0], Y[30:31, 0], state)).min() > 5


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("constant", [0, 1, 273.15])
def test_a_migrated_state_keeps_what_neighbours_said_of_a_constant_regressor(version, constant):
    """The readings of u = (1, constant) decide only the sum, which the fit has put in x[0]."""
    memories = {"fit": [1 + 2 * constant, 0], "below": [0, 0, constant, 0], "pivots": [3, 0]}
    memories |= {"fits": memories["fit"] * 7, "noise": [1]}
    old = NodeState("trust", [1.0, 2.0], memories, {}, version)
    assert run(U[:5], NAN * Y[:5], old).estimate == pytest.approx([1, 2])
