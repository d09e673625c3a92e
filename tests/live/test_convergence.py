import numpy as np
import pytest

from truefuse import Node
from truefuse.common.notices import Notices
from truefuse.live.node.convergence import ConvergenceCheck


@pytest.mark.parametrize(
    ("method", "options", "verdict"),
    [("dlms", {}, ""), ("dlms", {"step": 2.0}, "diverged"), ("au-dlms", {}, "stalled")],
)
def test_a_method_that_fails_is_named(capsys, method, options, verdict):
    random = np.random.default_rng(0)
    node = Node(0, [], 3, method, **options)
    health = ConvergenceCheck(node.method, Notices())
    for u in random.standard_normal((500, 3)):
        reading = u, u @ [10.0, 5.0, -3.0] + 0.1 * random.standard_normal()
        node.adapt({0: reading})
        printable = health.judge(node.combine({}), [reading])
    assert printable == (not verdict)
    said = capsys.readouterr().err
    assert verdict in said
    assert bool(said) == bool(verdict)
