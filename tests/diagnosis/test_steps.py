"""Plain steps where they are easily misread: in short logs, and in several nodes at once."""

import numpy as np
import pandas as pd
import pytest
from fleets import DAY, examine, faults, thermometers

import truefuse


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("rows", "start"), [(24, 12), (30, 22), (40, 12), (40, 30)])
def test_a_step_in_a_short_log_is_faulty_since_its_first_row(rows, start, seed):
    y = thermometers(rounds=rows, seed=seed)
    y[0, start:] += 5
    found = examine(y)
    assert list(faults(found)) == [0]
    assert found.verdicts[0].since == start


@pytest.mark.parametrize("seed", range(3))
def test_two_that_step_at_once_in_a_short_log_do_not_vouch_for_each_other(seed):
    y = thermometers(rounds=70, seed=seed)
    y[:2, 44:] += 5
    assert list(faults(examine(y))) == [0, 1]


@pytest.mark.parametrize("start", [700, 1180], ids=["long ago", "just now"])
@pytest.mark.parametrize(("nodes", "jumping"), [(3, 2), (8, 6)])
def test_where_most_nodes_jump_both_sides_are_suspect(nodes, jumping, start):
    y = thermometers(nodes)
    y[:jumping, start:] += 5
    found = examine(y)
    assert {(v.verdict, v.since, v.cause.split) for v in found.verdicts} == {
        ("suspect", start, True)
    }
    sizes = [verdict.cause.fault.size for verdict in found.verdicts]
    assert sizes == pytest.approx([5] * jumping + [-5] * (nodes - jumping), abs=0.2)
    assert not found.wrong[:, start:].any()


@pytest.mark.parametrize("start", [100, 450])
@pytest.mark.parametrize(("nodes", "size"), [(4, 8), (4, -2), (10, 2)])
def test_where_half_of_the_nodes_jump_both_halves_are_suspect(nodes, size, start):
    y = thermometers(nodes, 500, seed=1)
    y[::2, start:] += size
    found = examine(y)
    assert {(v.verdict, v.since, v.is_alarming) for v in found.verdicts} == {
        ("suspect", start, True)
    }
    sizes = [verdict.cause.fault.size for verdict in found.verdicts]
    assert sizes == pytest.approx([size, -size] * (nodes // 2), abs=0.2)
    assert not found.wrong[:, start:].any()


def test_halves_that_often_part_have_not_split():
    y = thermometers(4, 10 * DAY - 10)
    y[:2] += 3 * (np.arange(y.shape[1]) % DAY > DAY / 2)
    assert not any(verdict.is_alarming for verdict in examine(y).verdicts)


def test_nodes_that_jump_opposite_ways_are_no_half():
    y = thermometers(6, 500)
    y[:3, 300:] += np.c_[[8, 8, -8]]
    assert [v.verdict != "ok" for v in examine(y).verdicts] == [True] * 3 + [False] * 3


def test_a_jump_of_most_nodes_needs_attention_though_none_is_faulty():
    y = thermometers(6)
    y[1:, 700:] += 5
    log = pd.DataFrame(y.T).add_prefix("T").rename_axis("time").reset_index()
    result = truefuse.check(log, columns="T[0-9]", time="time")
    assert result.needs_attention and not result.faulty


def test_a_node_that_misses_a_jump_that_the_others_often_make_is_faulty():
    y = thermometers(swing=1)
    load = 5.0 * (np.arange(y.shape[1]) // (5 * DAY) % 2)
    y += load
    y[0, 15 * DAY :] -= 5
    assert list(faults(examine(y))) == [0]


def test_a_node_that_jumps_less_far_than_the_others_is_faulty():
    y = thermometers()
    y[:, 700:] += np.c_[[5, 15, 15, 15, 15]]
    assert list(faults(examine(y))) == [0]


def test_a_formula_shows_that_a_node_has_missed_a_real_jump():
    y = thermometers(6)
    y[1:, 700:] += 5
    assert list(faults(examine(y[:5], predicted=np.tile(y[5], (5, 1))))) == [0]
