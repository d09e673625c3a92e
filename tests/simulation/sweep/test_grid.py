import itertools

import numpy as np
import pytest

from truefuse import TruefuseError
from truefuse.simulation.sweep import sweep
from truefuse.simulation.sweep.axes import read_axes
from truefuse.simulation.sweep.grid import SweepGrid


@pytest.mark.parametrize(
    ("given", "values"),
    [
        ({"from": 0, "to": 0.5, "step": 0.1}, [0.0, 0.1, 0.2, 0.3, 0.4, 0.5]),
        ({"from": 0, "to": 1, "count": 4}, [0.0, 1 / 3, 2 / 3, 1.0]),
        ({"from": 9, "to": 2, "step": -3}, [9, 6, 3]),
        ({"from": 10, "to": 1000, "count": 3, "log": True}, [10, 100, 1000]),
        ({"from": 0.001, "to": 1, "count": 4, "log": True}, [0.001, 0.01, 0.1, 1.0]),
        (np.arange(2), [0, 1]),
        (range(2), [0, 1]),
    ],
)
def test_ranges(given, values):
    assert repr(read_axes({"x": given})[0].values) == repr(values)


def test_the_points_are_the_product_of_the_axes():
    grid = SweepGrid(
        {}, {"seed": [1, 2], "network": {"nodes": [8, 9, 10]}, "noise.impulses": [0, 0.1]}
    )
    points = [grid.scenario(n) for n in range(len(grid))]
    assert [(p.seed, p.network.nodes, p.noise.impulses) for p in points] == list(
        itertools.product([1, 2], [8, 9, 10], [0, 0.1])
    )
    assert sorted(grid.order()) == list(range(12))
    early = np.array([grid.position(point) for point in grid.order()[:3]])
    assert [len(set(column)) for column in early.T] == [2, 3, 2]


@pytest.mark.parametrize(
    ("key", "changed"),
    [
        ("method.step", [False, True, True, True]),
        ("method.2.step", [False, True, False, False]),
        ("method.AU-DLMS.step", [False, False, True, True]),
        ("method.a = 0.9.step", [False, False, False, True]),
    ],
)
def test_picking_methods(key, changed):
    methods = ["trust", "dlms", "au-dlms", {"name": "au-dlms", "label": "a = 0.9"}]
    scenario = SweepGrid({"method": methods}, {key: [0.3]}).scenario(0)
    assert [entry.options == {"step": 0.3} for entry in scenario.method] == changed


def test_an_option_reaches_only_the_kinds_that_take_it():
    grid = SweepGrid({}, {"attack.size": [2], "attack.kind": ["offset", "stuck"]})
    attacks = [grid.scenario(point).attack[0] for point in (0, 1)]
    assert [(a.kind, a.options) for a in attacks] == [("offset", {"size": 2}), ("stuck", {})]


def test_whole_tables_are_values_too():
    grid = SweepGrid({}, {"network.nodes": [9], "network": [{"kind": "ring"}, {"kind": "grid"}]})
    assert (grid.scenario(1).network.kind, grid.scenario(1).network.nodes) == ("grid", 9)
    assert grid.axes[1].cells == ["kind=ring", "kind=grid"]


@pytest.mark.parametrize(
    ("over", "message"),
    [
        ({}, "needs a key"),
        ({"seed": 3}, "sweep seed: must be a list"),
        ({"seed": []}, "no values"),
        ({"seed": [1, 1]}, "1 is listed twice"),
        ({"seeds": [1]}, "did you mean 'seed'"),
        ({"netwrk.nodes": [9]}, "did you mean 'network'"),
        ({"attack.sise": [1]}, "did you mean 'size'"),
        ({"method.orakle.step": [1]}, "did you mean 'oracle'"),
        ({"method.name": ["dlms", "dlsm"]}, "at method.name = dlsm: unknown method"),
        ({"faults.lost": [0, 1.5]}, "at faults.lost = 1.5: faults lost must be"),
        ({"seed": {"from": 1, "to": 3}}, "either count or step"),
        ({"seed": {"from": 1, "to": 3, "step": 0}}, "never lead"),
        ({"seed": {"from": 0, "to": 3, "count": 3, "log": True}}, "above zero"),
        ({"seed": {"from": 0, "to": 1e300, "step": 1e-300}}, "too large"),
        ({"seed": range(10**30)}, "too large"),
        ({"seed": range(1000), "runs": range(1, 1000)}, "too large: 1,000 × 999"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_work(over, message, tmp_path):
    with pytest.raises(TruefuseError, match=message):
        sweep({}, over, work=tmp_path / "work")
    assert not (tmp_path / "work").exists()


def test_a_swept_namesake_needs_a_label():
    methods = [{"name": "dlms", "step": 0.1}, {"name": "dlms", "step": 0.2}]
    with pytest.raises(TruefuseError, match="a label"):
        sweep({"method": methods}, {"method.1.step": [0.3, 0.4]})
