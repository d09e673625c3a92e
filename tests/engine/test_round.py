"""What a method sends: the same through `Node`, `replay` and `simulate`."""

import msgspec
import networkx as nx
import numpy as np
import pytest
from simulation_probe import record

import truefuse
from truefuse import TruefuseError
from truefuse.engine.stream import Stream
from truefuse.maths import floor, mean, total, where
from truefuse.methods import Message, Method, Shared, adapters, combiners, gains, make_method

RNG = np.random.default_rng(3)
U = RNG.normal(size=(60, 6, 3))
Y = U @ [0.3, -0.2, 1] + 0.1 * RNG.normal(size=(60, 6))
GRAPH = nx.circulant_graph(6, [1, 2])
LMS = adapters.own_reading(0.1, gains.linear())


def choosy():
    """Shares large errors, twice over; sends the entries of φ that moved, and a matrix."""

    def share(node):
        return Shared(2 * node.own.u, 2 * node.own.y, when=abs(node.own.error) > 0.15)

    def adapt(node):
        phi = adapters.shared_readings(0.05, gains.linear())(node)
        fields = {"weight": 1 + node.round, "square": node.remember("zero", (2, 2)).value}
        return Message(phi, entries=abs(phi - node.x) > 0.01, fields=fields)

    def combine(node, phi):
        return mean(where(phi.entries, phi.received, phi.own), phi.fields["weight"])

    return Method(adapt, combine, share=share)


def choosy_by_hand(u, y, graph):
    x, out = np.zeros(u.shape[1:]), []
    for u_now, y_now in zip(u, y, strict=True):
        speaks, phi = abs(y_now - (u_now * x).sum(axis=1)) > 0.15, x.copy()
        for v in graph:
            heard = [(u_now[v], y_now[v])]
            heard += [(2 * u_now[j], 2 * y_now[j]) for j in graph[v] if speaks[j]]
            phi[v] += 0.05 * np.mean([a * (b - a @ x[v]) for a, b in heard], axis=0)
        sent = abs(phi - x) > 0.01
        for v in graph:
            heard = [np.where(sent[j], phi[j], phi[v]) for j in graph[v] if sent[j].any()]
            x[v] = np.mean([phi[v], *heard], axis=0)
        out.append(x.copy())
    return np.array(out)


def by_chance(chance=0.3):
    def adapt(node):
        return Message(LMS(node), when=node.draws.uniform("speak") < chance)

    def combine(node, phi):
        return combiners.blend(node, phi, phi.heard * node.link_draws.uniform("weight"))

    return Method(adapt, combine)


def coarse():
    def adapt(node):
        return Message(floor(LMS(node) * 8) / 8, own=LMS(node), bits=4)

    return Method(adapt, combiners.average())


def through_nodes(u, y, graph, method, **options):
    """The estimates, and the numbers that each node sent to each of its neighbours."""
    nodes = [truefuse.Node(v, graph[v], u.shape[2], method, **options) for v in sorted(graph)]
    numbers, out = np.zeros(len(nodes)), []
    for u_now, y_now in zip(u, y, strict=True):
        own = list(zip(u_now, y_now, strict=True))
        shared = [n.share(*own[n.id]) for n in nodes]
        sent = [n.adapt({n.id: own[n.id]} | {j: shared[j] for j in n.neighbours}) for n in nodes]
        out.append([n.combine({j: sent[j] for j in n.neighbours}) for n in nodes])
        numbers += [0 if reading is None else len(reading[0]) + 1 for reading in shared]
        numbers += [0 if message is None else np.isfinite(message).sum() for message in sent]
    return np.array(out), numbers


def test_shared_readings_parts_and_fields_follow_their_equations():
    expected = choosy_by_hand(U, Y, GRAPH)
    np.testing.assert_allclose(truefuse.replay(U, Y, GRAPH, choosy), expected, atol=1e-12)
    np.testing.assert_allclose(through_nodes(U, Y, GRAPH, choosy)[0], expected, atol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "options"),
    [
        *((method, {}) for method in (choosy, coarse, "dlms", "au-dlms")),
        *((f"{kind}-diffusion", {}) for kind in ("partial", "event")),
        ("trust", {"traffic": 0.1}),
    ],
)
def test_simulated_traffic_equals_a_count_through_node(method, options):
    scenario = {"runs": 1, "rounds": 150, "method": {"name": method, **options}}
    scenario |= {"attack": {"nodes": 1}, "truth": {"jump": 100}}
    scenario["network"] = {"links": nx.wheel_graph(7)}
    experiment, seen = record(**scenario)
    graph, honest = experiment.setting.graph, ~experiment.setting.is_liar
    estimates, numbers = through_nodes(
        seen["sent_u"][0], seen["sent_y"][0], graph, method, **options
    )
    np.testing.assert_allclose(estimates, seen["x0"][0], atol=1e-9)
    links = np.array([graph.degree[v] for v in range(7)]) * honest
    reported = truefuse.simulate(scenario).summary()["results"][0]["traffic"]
    assert reported == pytest.approx(numbers @ links / (links.sum() * 150 * 7), rel=1e-12)


def test_traffic_counts_only_what_is_used_and_sent_awake():
    methods = ["nc-lms", "dlms", "oracle", {"name": coarse}, {"name": by_chance}]
    scenario = {"runs": 8, "rounds": 300, "method": methods}
    result = truefuse.simulate(scenario)
    assert [m.traffic for m in result] == pytest.approx([0, 3 / 7, 1, 3 / 7, 0.9 / 7], abs=0.003)
    assert result["coarse"].mean("bit_traffic") == pytest.approx(3 / 7 * 4 / 32)
    asleep = truefuse.simulate(scenario, method="dlms", faults={"sleep": 0.25})
    assert asleep[0].traffic == pytest.approx(0.75 * 3 / 7, abs=0.005)


def test_random_numbers_follow_the_seed_in_replay_and_in_nodes():
    found = truefuse.replay(U, Y, GRAPH, by_chance, seed=4)
    np.testing.assert_allclose(through_nodes(U, Y, GRAPH, by_chance, seed=4)[0], found, atol=1e-12)
    assert not np.allclose(found, truefuse.replay(U, Y, GRAPH, by_chance, seed=5))


@pytest.mark.parametrize("method", [choosy, by_chance, coarse])
def test_a_fully_linked_stream_in_pieces_equals_the_complete_graph(method):
    stream = Stream(6, 3, make_method(method))
    pieces = [stream.feed(U[part], Y[part]).estimates for part in (slice(7), slice(7, 60))]
    expected = truefuse.replay(U, Y, nx.complete_graph(6), method)
    np.testing.assert_allclose(np.concatenate(pieces), expected, atol=1e-12)


def test_a_late_message_arrives_when_its_sender_has_fallen_silent():
    def once():
        return Method(
            lambda node: Message(node.x + 1, when=node.round == 0),
            lambda node, phi: node.x + total(phi.heard, ~node.is_self),
        )

    network = {"kind": "ring", "nodes": 5, "degree": 2}
    _, seen = record(rounds=4, method=once, network=network, faults={"late": 0.5, "delay": 2})
    assert (seen["x0"][:, 0] < 2).any()
    assert (seen["x0"][:, -1] == 2).all()


def test_a_flooding_liar_is_heard_where_the_method_would_be_silent():
    def mute():
        def adapt(node):
            return node.x + total(node.readings.heard, ~node.is_self)

        return Method(adapt, combiners.alone(), share=lambda n: Shared(n.own.u, n.own.y, 0))

    scenario = {"rounds": 5, "method": mute, "network": {"kind": "complete", "nodes": 5}}
    for flood, heard in [(False, 0), (True, 5)]:
        _, seen = record(**scenario, attack={"nodes": [0], "flood": flood})
        assert (seen["x0"][:, -1, 1:] == heard).all()


def counting(version=1):
    def adapt(node):
        count = node.remember("count" if version == 1 else "halves")
        count.set(count.value + version)
        return node.x

    def migrate(state):
        return msgspec.structs.replace(state, memories={"halves": [2 * state.memories["count"][0]]})

    outputs = {"standard_errors": lambda node: node.x + node.remember("halves").value}
    return Method(adapt, combiners.alone(), outputs=outputs, version=version, migrate=migrate)


def test_an_older_state_is_migrated_and_outputs_show_it():
    old, new = (truefuse.Node(0, [], 1, counting, version=v, start=[10]) for v in (1, 2))
    old.adapt({})
    old.combine({})
    new.restore(old.state())
    assert (new.standard_errors, new.round) == ([12], 1)
    with pytest.raises(TruefuseError, match="newer"):
        old.restore(new.state())
    assert truefuse.Node(0, [], 1, "dlms").standard_errors is None
    stream = Stream(6, 3, counting(2))
    stream.feed(U, Y)
    assert stream.outputs()["standard_errors"].tolist() == [[120] * 3] * 6


def test_a_start_is_where_the_estimates_begin_unless_it_is_the_methods_option():
    start = RNG.normal(size=(6, 3))
    first = truefuse.replay(U, Y, GRAPH, "nc-lms", start=start)[0]
    errors = Y[0] - (U[0] * start).sum(axis=1)
    np.testing.assert_allclose(first, start + 0.05 * errors[:, None] * U[0])

    def own(start=0.0):
        return Method(lambda node: node.x * 0 + start, combiners.alone())

    assert (truefuse.replay(U, Y, GRAPH, own, start=7) == 7).all()


def test_estimates_still_unpack_in_three():
    def combine(node, phi):
        _, received, heard = phi
        return mean(received, heard)

    found = truefuse.replay(U, Y, GRAPH, Method(LMS, combine))
    np.testing.assert_allclose(found, truefuse.replay(U, Y, GRAPH, "dlms", step=0.1))


def with_steps(adapt=LMS, share=None):
    return truefuse.Node(0, [1], 3, Method(adapt, combiners.average(), share=share))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: with_steps(share=lambda n: n.readings[:2]), "cannot see the neighbours'"),
        (lambda: with_steps(share=lambda n: n.own.y), "must return Shared"),
        (lambda: with_steps(adapt=lambda n: n.readings.u), "for each link as φ; reduce it"),
        (lambda: with_steps(lambda n: Message(n.x, when=n.readings.heard)), "each link as when"),
        (lambda: with_steps(lambda n: Message(n.x, bits=0)), "bits must be"),
        (lambda: with_steps(lambda n: None), "returned None"),
        (lambda: truefuse.Node(0, [1], 3, choosy).adapt({0: (U[0, 0], 1)}), "call share before"),
        (lambda: truefuse.Node(0, [1], 3, "dlms", start=[1, 2]), r"start has shape \(2,\)"),
        (lambda: truefuse.Node(0, [1], 1, start=[np.nan]), "finite"),
        (lambda: truefuse.Node(0, [1], 1, seed=-1), "seed must be"),
    ],
)
def test_misuse_is_named(call, message):
    with pytest.raises(TruefuseError, match=message):
        call()
