"""A world of your own: each node sees its regressor through noise, which biases least squares.

See Abdolee and Champagne (2016), "Diffusion LMS strategies in sensor networks with noisy input
data", IEEE/ACM Transactions on Networking 24(1).
Run `truefuse simulate examples/noisy-inputs.toml`.
"""

import numpy as np

from truefuse.methods import Method, combiners


def noisy_inputs(rng, rounds, nodes, noise=0.5):
    truth = np.array([0.6, 0.0, -0.8])
    clean = rng.standard_normal((rounds, nodes, 3))
    y = clean @ truth + 0.1 * rng.standard_normal((rounds, nodes))
    u = clean + noise * rng.standard_normal(clean.shape)
    return u, y, np.tile(truth, (rounds, 1))


def compensated(step=0.02, noise=0.5):
    """Their cure: the noise pulls the estimate towards zero by σ² x, so add that back."""

    def adapt(node):
        u, _y, error, heard = node.own
        return node.x + step * (error * u + heard * noise**2 * node.x)

    return Method(adapt, combiners.average())
