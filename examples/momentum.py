"""A method of your own: Huber's gain on the shared readings, with momentum, then the median.

Name it as `examples/momentum.py:momentum` in a scenario, in `--method`, or in `Node` and `replay`.
"""

from truefuse.maths import clip, mean
from truefuse.methods import Method, combiners


def momentum(step=0.05, a=1.0, inertia=0.5):
    def adapt(node):
        u, _y, error, heard = node.readings  # one of each for every link
        pull = mean(clip(error, -a, a) * u, weights=heard)
        velocity = node.remember("velocity", shape=node.x.shape)
        return node.x + step * velocity.average(pull, rate=1 - inertia)

    return Method(adapt, combiners.median())
