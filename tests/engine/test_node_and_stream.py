from pathlib import Path

import msgspec
import networkx as nx
import numpy as np
import pytest

import truefuse
from truefuse import TruefuseError
from truefuse.engine.node import NodeState
from truefuse.engine.stream import Stream
from truefuse.methods import METHODS, Method, make_method

EXAMPLE = f"{Path(__file__).parents[2] / 'examples' / 'momentum.py'}:momentum"
RNG = np.random.default_rng(0)
U = RNG.normal(size=(300, 5, 2))
Y = U @ [0.3, -0.2] + 0.02 * RNG.normal(size=(300, 5)) + [0, 0, 0, 0, 2]
COMPLETE = nx.complete_graph(5)


def advance(node, rounds):
    for t in rounds:
        phi = node.adapt({j: (U[t, j], Y[t, j]) for j in [node.id, *node.neighbours]})
        node.combine({1: phi + 0.001})
    return node.estimate


@pytest.mark.parametrize("method", [*METHODS, EXAMPLE])
def test_everyone_linked_in_pieces_equals_the_complete_graph(method):
    stream = Stream(5, 2, make_method(method))
    pieces = [stream.feed(U[part], Y[part]).estimates for part in (slice(7), slice(7, 40))]
    expected = truefuse.replay(U[:40], Y[:40], COMPLETE, method)
    assert expected.dtype == np.float64
    assert expected.flags.writeable
    np.testing.assert_allclose(np.concatenate(pieces), expected, atol=1e-9)


def test_the_example_method_finds_the_truth():
    found = truefuse.replay(U, Y, COMPLETE, EXAMPLE, a=0.1, step=0.1)
    assert np.abs(found[-1] - [0.3, -0.2]).max() < 0.02


@pytest.mark.parametrize("method", ["trust", "au-dlms", EXAMPLE])
def test_a_restored_node_goes_on_as_if_never_stopped(method):
    first, second = (truefuse.Node(0, order, 2, method) for order in ([1, 2, 4], [4, 2, 1]))
    advance(first, range(100))
    second.restore(msgspec.msgpack.decode(msgspec.msgpack.encode(first.state()), type=NodeState))
    later = range(100, 120)
    np.testing.assert_allclose(advance(second, later), advance(first, later), atol=1e-10)
    assert second.trust == pytest.approx(first.trust)


def released_state(method, version=1):
    sample = Path(__file__).parent / "samples" / f"{method}-state-v{version}.json"
    return msgspec.json.decode(sample.read_bytes(), type=NodeState)


def test_a_released_state_opens_whole():
    node = truefuse.Node(0, [1, 2, 4], 2, "au-dlms")
    node.restore(released_state("au-dlms"))
    assert node.state() == released_state("au-dlms")


@pytest.mark.parametrize(("version", "options"), [(1, {}), (1, {"memory": 200}), (2, {})])
def test_a_released_trust_keeps_its_estimate_its_evidence_and_its_distrust(version, options):
    state = released_state("trust", version)
    node = truefuse.Node(0, [1, 2, 4], 2, **options)
    node.restore(state)
    assert node.estimate.tolist() == state.estimate
    # 100 rounds of three sound links, with noise of 0.02.
    assert node.standard_errors == pytest.approx([0.02 / 300**0.5] * 2, rel=0.6)
    for t in range(100, 160):
        assert node.trust[4] < 0.2 < 0.8 < min(node.trust[1], node.trust[2])
        # At first only the liar is heard, which a node without a past would have to believe.
        phi = node.adapt({j: (U[t, j], Y[t, j]) for j in ([4] if t < 130 else [0, 1, 2, 4])})
        assert node.combine({1: phi}) == pytest.approx([0.3, -0.2], abs=0.005)


def test_a_state_fits_changed_links_but_not_another_method():
    old = truefuse.Node(0, [1, 2, 4], 2)
    advance(old, range(100))
    new = truefuse.Node(0, [1, 3, 4], 2)
    new.restore(old.state())
    assert advance(new, range(100, 103)) == pytest.approx([0.3, -0.2], abs=0.01)
    assert new.trust[4] < 0.05 < 0.8 < new.trust[3]
    with pytest.raises(TruefuseError, match="of trust in 2 dimensions"):
        truefuse.Node(0, [1], 2, "dlms").restore(old.state())


def test_returned_arrays_belong_to_the_caller():
    node = truefuse.Node("a", ["b"], 1, "dlms")
    phi = node.adapt({"a": ([1], 20)})
    phi[0] = 99
    node.combine({})[0] = 77
    assert node.estimate == [1]


def lopsided():
    return Method(lambda node: node.readings.u, lambda node, phi: phi.own)


def broken():
    return Method(lambda node: node.estimate, lambda node, phi: phi.own)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: truefuse.replay(U, Y[:, :4], COMPLETE), r"y has shape \(300, 4\)"),
        (lambda: truefuse.replay(U[0], Y, COMPLETE), "u has shape"),
        (lambda: truefuse.replay(U, Y, nx.path_graph(4)), "4 nodes"),
        (lambda: truefuse.replay(U, Y, nx.path_graph("abcde")), "0 to V"),
        (lambda: truefuse.replay(U, Y + 1j, COMPLETE), "complex"),
        (lambda: truefuse.replay(U, Y, COMPLETE, "audlms"), "did you mean 'au-dlms'"),
        (lambda: truefuse.replay(U, Y, COMPLETE, "dlms", stp=1), "did you mean 'step'"),
        (lambda: truefuse.replay(U, Y, COMPLETE, "dlms", step=-1), "step must be"),
        (lambda: truefuse.replay(U, Y, COMPLETE, "dlms", weights="metro"), "metropolis"),
        (lambda: truefuse.replay(U, Y, COMPLETE, "none.py:f"), "no such file"),
        (lambda: truefuse.replay(U, Y, COMPLETE, lopsided), "for each link"),
        (lambda: truefuse.replay(U, Y, COMPLETE, broken), r"stream.py, line \d+: AttributeError"),
        (lambda: truefuse.Node(0, [1], 0), "dimension"),
        (lambda: truefuse.Node(0, [1], 2, "dlms", weights="metropolis"), "degrees"),
        (lambda: truefuse.Node(0, [1], 2).adapt({5: ([1, 1], 1)}), "5 is not a neighbour"),
        (lambda: truefuse.Node(0, [1], 2).adapt({1: ([1], 1)}), "u of 1 has shape"),
        (lambda: truefuse.Node(0, [1], 2).combine({}), "adapt before combine"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(TruefuseError, match=message):
        call()
