"""A world of your own: a non-linear field, made linear in its coefficients by random features.

The features are those of Rahimi and Recht (2007), as used by Bouboulis, Chouvardas and Theodoridis
(2018), "Online distributed learning over networks in RKH spaces using random Fourier features",
IEEE Transactions on Signal Processing 66(7). Run `truefuse simulate examples/random-features.toml`.
"""

import numpy as np


def field(places):
    east, north = np.moveaxis(places, -1, 0)
    return np.sin(3 * east) * np.exp(-2 * north**2)


def random_features(rng, rounds, nodes, features=30, width=0.5, noise=0.1):
    frequencies = rng.standard_normal((2, features)) / width  # of a Gaussian kernel
    phases = rng.uniform(0, 2 * np.pi, features)

    def regressors(places):
        return np.sqrt(2 / features) * np.cos(places @ frequencies + phases)

    # The truth is the best fit of the features to the field, with a slight ridge to keep it small.
    survey = rng.uniform(-1, 1, (2000, 2))
    basis = regressors(survey)
    truth = np.linalg.solve(basis.T @ basis + 0.2 * np.eye(features), basis.T @ field(survey))
    places = rng.uniform(-1, 1, (rounds, nodes, 2))
    y = field(places) + noise * rng.standard_normal((rounds, nodes))
    return regressors(places), y, np.tile(truth, (rounds, 1))
