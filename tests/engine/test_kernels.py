"""What the compiler skips, and how threads share a network, change no digit."""

import tracemalloc

import networkx as nx
import numpy as np
import pytest

from truefuse import maths, simulate
from truefuse.engine.economy import economise, without_unread
from truefuse.engine.machine import Machine, Program
from truefuse.engine.native import cache, guards
from truefuse.engine.native.plan import Plan
from truefuse.engine.tables import Table, Write, index
from truefuse.engine.topology import Topology
from truefuse.maths import Op, where
from truefuse.simulation.run import experiment
from truefuse.simulation.scenario.loading import load_scenario

TOPOLOGY = Topology.from_graph(nx.wheel_graph(6))


def random_stage(rng, node, link):
    """Choices on conditions of the round, the node and the link, around sums, sorts and solves."""
    values = [node.here(), link.here(), node.here() * link.here(), node.here() + index("node")]
    conditions = [index("round") % 2 == 0, index("node") > 3, maths.position() == 1]
    forms = [
        lambda a, b, c: where(c, a, b),
        lambda a, b, c: where(c, np.tanh(a), b),
        lambda a, b, c: where(c, b, where(pick(conditions), maths.total(np.tanh(a)), a)),
        lambda a, b, c: where(c, maths.median(a, pick(conditions)), b),
        lambda a, b, c: np.linalg.solve(np.outer(a, a) + np.eye(2), b),
        lambda a, b, c: a - maths.highest(b),
    ]

    def pick(pool):
        return pool[-1 - min(int(rng.exponential(3)), len(pool) - 1)]

    for _ in range(14):
        values.append(forms[rng.integers(6)](pick(values), pick(values), pick(conditions)))
        rare, old = pick(values)[0] > rng.uniform(0, 2), conditions[rng.integers(len(conditions))]
        conditions.append([rare, rare & old, ~rare | old, old][rng.integers(4)])
    return [Write(node, np.tanh(maths.total(values[-1])) * 2), Write(link, np.tanh(values[-2]) * 2)]


@pytest.mark.parametrize("seed", range(1, 5))
def test_skipping_changes_no_digit(seed, monkeypatch, tmp_path):
    node, link = Table("node", (2,)), Table("link", (2,))
    stage, results = random_stage(np.random.default_rng(seed), node, link), []
    for worth in (1, np.inf):
        monkeypatch.setattr(guards, "WORTH_A_BRANCH", worth)
        monkeypatch.setattr(cache, "_compiler", str(worth).encode)  # so that it compiles anew
        monkeypatch.setenv("TRUEFUSE_CACHE", str(tmp_path))
        machine = Machine(Program(TOPOLOGY, [stage], lanes=8 if seed % 3 == 0 else 1))
        for table in (node, link):
            machine[table][:] = np.random.default_rng(0).normal(size=machine[table].shape)
        machine.run(0, 4)
        results.append(np.concatenate([machine[node], machine[link]]))
    assert np.isfinite(results[0]).any()
    np.testing.assert_array_equal(*results)


def test_work_for_a_rare_choice_is_guarded_and_shared_work_is_not():
    node, link = Table("node", (3,)), Table("link", (3,))
    shared = maths.sqrt(link.here())
    rare = where(index("round") == 0, maths.median(shared, shared[0] > 0), node.here())
    plan = Plan([Write(node, rare), Write(link, shared)])
    found = dict(zip(plan.steps, guards.find_guards(plan, plan.passes()), strict=True))
    guarded = {step.op for step, its in found.items() if its}
    assert Op.ASCENDING in guarded and Op.SQRT not in guarded


def test_guarded_values_may_be_too_large_for_the_stack():
    node = Table("node", (60,))
    stage = [Write(node, where(index("round") == 1, np.tanh(node.here() + 1), node.here()))]
    machine = Machine(Program(TOPOLOGY, [stage]))
    machine.run(0, 3)
    np.testing.assert_allclose(machine[node], np.tanh(1))


def test_a_link_s_old_value_lasts_until_its_last_read():
    link, other, node = Table("link"), Table("link"), Table("node")
    new = link.here() + 1
    later = maths.total(maths.total(new) * link.here() + new)
    stage = [
        Write(link, new),
        Write(other, 2 * new),
        Write(node, later + maths.total(2 * new * later)),
    ]
    machine = Machine(Program(Topology.one_receiver([1, 1]), [stage]))
    machine[link][:, 0] = [1, 2]
    machine.run(0, 1)
    assert [machine[t][:, 0].tolist() for t in (link, other, node)] == [[2, 3], [4, 6], [220, 0]]


@pytest.mark.parametrize("lanes", [1, 4, 8])
def test_sorting_with_every_number_of_links(lanes):
    topology = Topology.from_edges(80, [(a, b) for a in range(80) for b in range(79 - a)])
    link, out = Table("link", (2,)), Table("link", (2,))
    stage = [Write(out, maths.ascending(link.here(), maths.position() >= 0))]
    machine = Machine(Program(topology, [stage], lanes))
    machine[link][:] = np.random.default_rng(0).integers(40, size=machine[link].shape)
    machine[link][::7] = np.inf
    machine.run(0, 1)
    each = np.split(machine[link], topology.starts[1:-1])
    assert set(map(len, each)) >= set(range(1, 78))
    np.testing.assert_array_equal(machine[out], np.concatenate([np.sort(v, 0) for v in each]))


def test_a_stage_reads_before_it_writes():
    one, other = Table("node"), Table("node")
    machine = Machine(Program(TOPOLOGY, [[Write(one, other.here()), Write(other, one.here())]]))
    machine[one][:] = 1
    machine.run(0, 1)
    assert not machine[one].any() and machine[other].all()


@pytest.mark.parametrize("threads", [2, 5])
def test_threads_wait_for_the_stage_before(threads):
    ring = nx.cycle_graph(4000)
    x, sent = Table("node"), Table("node")
    stages = [[Write(sent, x.here() + index("round"))], [Write(x, maths.total(sent.across()) / 4)]]
    machine = Machine(Program(Topology.from_graph(ring), stages))
    machine[x][:, 0] = expected = np.arange(4000.0) % 7
    machine.run(3, 200, threads)
    for number in range(3, 203):
        told = expected + number
        expected = (told + np.roll(told, 1) + np.roll(told, -1)) / 4
    np.testing.assert_allclose(machine[x][:, 0], expected, rtol=1e-14)


@pytest.mark.parametrize("faults", [{}, {"lost": 0.2, "sleep": 0.1}])
def test_storing_shared_work_changes_no_digit(faults, monkeypatch):
    scenario = {"runs": 1, "rounds": 30, "faults": faults, "method": ["au-dlms", "dlms"]}
    scenario["attack"] = [{"kind": "garbage"}, {"kind": "alie", "nodes": 1}][: 1 + len(faults)]
    found = []
    for links in (0, np.inf):
        monkeypatch.setattr(experiment, "_IN_CACHE", links)
        stages = experiment.Experiment(load_scenario(scenario)).each_round.stop
        found.append((stages, [m.msd.curve for m in simulate(scenario, diagnose=False)]))
    assert found[0][0] < found[1][0]
    np.testing.assert_array_equal(found[0][1], found[1][1])


@pytest.mark.parametrize("faults", [{}, {"lost": 0.2}])
@pytest.mark.slow
def test_a_sender_keeps_its_own_fit_with_the_same_digits_unless_messages_are_lost(
    faults, monkeypatch
):
    scenario = {"runs": 1, "rounds": 30, "faults": faults, "method": "trust"}
    built = experiment.Experiment(load_scenario(scenario))
    assert (built.rounds[0].memories["stable fit"] in built.program.tables) == bool(faults)
    shared = simulate(scenario, diagnose=False)[0].msd.curve
    monkeypatch.setattr(experiment, "kept_by_senders", lambda stages, memories: stages)
    np.testing.assert_array_equal(simulate(scenario, diagnose=False)[0].msd.curve, shared)


def test_work_is_not_shared_across_a_change_of_its_inputs():
    x, before, after = Table("node", (3,)), Table("node"), Table("node")
    square = maths.total(x.across() @ x.here())
    stages = [[Write(before, square)], [Write(x, x.here() + 1)], [Write(after, square)]]
    machine = Machine(Program(TOPOLOGY, economise(stages)))
    machine.run(0, 1)
    assert not machine[before].any() and (machine[after][:, 0] == 3 * TOPOLOGY.sizes).all()


def test_a_memory_is_kept_up_only_if_a_result_depends_on_it():
    result, *memories = (Table("node") for _ in range(5))
    near, far, idle, behind_idle = memories
    stages = [
        [Write(result, near.here()), Write(idle, idle.here() + behind_idle.here())],
        [Write(near, maths.total(far.across()))],
        [Write(far, far.here() + 1), Write(behind_idle, result.here())],
    ]
    kept = [[table for table, _ in stage] for stage in without_unread(stages, memories)]
    assert kept == [[result], [near], [far]]


@pytest.mark.slow
def test_a_simulation_works_out_the_reported_trust_only_to_measure_it():
    for detection in (False, True):
        built = experiment.Experiment(
            load_scenario({"runs": 1, "method": "trust", "detection": detection})
        )
        assert (built.rounds[0].memories["reading doubt"] in built.program.tables) == detection


def test_a_hub_s_scratch_is_not_reserved_for_every_block():
    scenario = {"network": {"links": nx.star_graph(20_000)}, "runs": 8, "rounds": 2}
    tracemalloc.start()
    simulate(scenario, method="au-dlms", threads=2, diagnose=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 80e6


@pytest.mark.parametrize(
    ("method", "released"),
    [
        ("nc-lms", "0x1.664e5c08edf5bp-1"),
        ("dlms", "0x1.df8a9f71ea116p-4"),
        ("sa-dlms", "0x1.30d1eaf6f539ep-8"),
        ({"name": "au-dlms", "a": 0.9}, "0x1.580879357cfa0p-1"),
        ({"name": "au-dlms", "a": 0.9, "b": 2.5}, "0x1.20fcd0111b744p-1"),
    ],
)
def test_the_paper_s_methods_keep_the_digits_of_the_first_release(method, released):
    attack = {"kind": "inject", "probability": 0.7}
    result = simulate(runs=8, rounds=60, steady=10, attack=attack, method=method)
    assert result[0].msd.runs[5].hex() == released
