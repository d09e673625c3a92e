"""Each link's own factor, and their sum, against NumPy's least squares."""

import numpy as np
import pytest

import truefuse
from truefuse.maths import Factor, as_value, position, total
from truefuse.methods import Method


def pooled(node):
    """Fits each link apart, then pools the fits with the weights 1, 2, 3."""
    dim = node.x.size
    shapes = {"below": (dim, dim), "pivots": (dim,), "fit": (dim,)}
    below, pivots, fit = (node.remember(*pair, per_link=True) for pair in shapes.items())
    u, y, _, heard = node.readings
    factor, projected = Factor(below.value, pivots.value).updated(fit.value, u, y, heard)
    below.set(factor.below), pivots.set(factor.pivots), fit.set(projected)
    weight, evidence = position() + 1, factor.pivots * projected
    both = factor.merged(weight)
    pull = total(weight * (evidence + factor.below @ evidence))
    return both.restore(np.stack([both.decorrelate(pull) / both.pivots] * 2))[1]


@pytest.mark.parametrize("dim", [1, 3, 9])
def test_merged_fits_are_weighted_least_squares(dim):
    rng = np.random.default_rng(dim)
    u, y = rng.normal(size=(20, 3, dim)), rng.normal(size=(20, 3))
    node = truefuse.Node(0, [1, 2], dim, Method(pooled, lambda node, phi: phi.own))
    for t in range(20):
        found = node.adapt({j: (u[t, j], y[t, j]) for j in range(3)})
        node.combine({})
    roots = np.sqrt([1, 2, 3])
    wanted = np.linalg.lstsq((u * roots[:, None]).reshape(-1, dim), (y * roots).ravel())[0]
    np.testing.assert_allclose(found, wanted, atol=1e-12)


@pytest.mark.parametrize("dim", [1, 3, 9])
def test_a_ridge_and_the_diagonal_of_the_inverse(dim):
    rng = np.random.default_rng(dim)
    below, pivots = (
        np.tril(rng.normal(size=(dim, dim)), -1),
        rng.random(dim) * (np.arange(dim) != 1),
    )

    def adapt(node):
        factor = Factor(as_value(below), as_value(pivots)).ridged(0.3)
        return factor.inverse_diagonal(1 / factor.pivots)

    found = truefuse.Node(0, [], dim, Method(adapt, lambda node, phi: phi.own)).adapt({})
    lower = below + np.eye(dim)
    wanted = np.linalg.inv(lower * pivots @ lower.T + 0.3 * np.eye(dim))
    np.testing.assert_allclose(found, wanted.diagonal())
