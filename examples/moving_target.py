"""A world of your own: sensors measure a circling target along random bearings.

The measurements are those of Tu and Sayed (2011), "Mobile adaptive networks", IEEE Journal of
Selected Topics in Signal Processing 5(4). Run `truefuse simulate examples/moving-target.toml`.
"""

import numpy as np


def moving_target(rng, rounds, nodes, period=1000, noise=0.1):
    def towards(angle):
        return np.stack([np.cos(angle), np.sin(angle)], axis=-1)

    truth = towards(2 * np.pi * (np.arange(rounds) / period + rng.random()))
    u = towards(rng.uniform(0, 2 * np.pi, (rounds, nodes)))
    y = (u * truth[:, None]).sum(axis=2) + noise * rng.standard_normal((rounds, nodes))
    return u, y, truth
