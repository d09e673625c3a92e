import io

import numpy as np
import pandas as pd
import pytest

from truefuse import TruefuseError, simulate, sweep
from truefuse.methods import Message, Method, adapters, combiners, gains
from truefuse.report.common.style import render
from truefuse.report.curves import transient_figure
from truefuse.report.judgement import detection_figure, estimates_figure, roc_figure, trust_figure
from truefuse.report.simulate.files import simulation_files
from truefuse.report.sweep import curve_figure, traffic_figure
from truefuse.report.tradeoffs import costs

LABEL = "=$\\x$ & <b>"
SCENARIO = {"runs": 8, "rounds": 60, "network": {"kind": "ring", "nodes": 6, "degree": 4}}


def seldom(chance=0.5):
    lms = adapters.own_reading(0.05, gains.linear())
    return Method(
        lambda node: Message(lms(node), when=node.draws.uniform("send") < chance),
        combiners.average(),
    )


@pytest.fixture(scope="module")
def result():
    methods = [{"name": "au-dlms", "a": 2, "label": LABEL}, {"name": "dlms", "step": 1e9}]
    methods += [{"name": seldom, "chance": chance} for chance in (0.9, 0.1)]
    measures = {"radio": {}, "detection": {}, "trace": {"runs": [3], "every": 2}}
    return simulate(SCENARIO, method=methods, attack={"nodes": [2]}, **measures)


@pytest.mark.slow
def test_each_measure_has_its_files(result):
    files = simulation_files(result)
    figures = ["msd-traffic", "msd-lifetime", "detection", "roc", "estimates-run3", "trust-run3"]
    assert {f"{name}.pdf" for name in figures} <= files.keys()
    assert b"dlms & 42.9 & 42.9 & 1.00 & 3.00" in files["traffic.tex"]
    assert b"<b>" not in files["index.html"] + files["detection.tex"]
    trust = pd.read_csv(io.BytesIO(files["trust.csv"]))
    assert (len(trust), set(trust["label"])) == (30 * 24, {f"'{LABEL}"})


def test_the_figures_show_the_results_numbers(result):
    joined = traffic_figure(result).axes[0].lines[2].get_xydata()
    np.testing.assert_allclose(joined, [[result[n].traffic, result[n].msd_db] for n in (3, 2)])
    curve = roc_figure(result).axes[0].lines[1].get_xydata()[1:-1]
    np.testing.assert_allclose(curve, result.roc()[["false_alarm", "detection"]])
    heard = result.trust().query("node != 2").pivot_table("trust", "neighbour", "round")
    np.testing.assert_allclose(trust_figure(result).axes[0].images[0].get_array(), heard)
    assert len(estimates_figure(result).axes) == 3 * 3  # without the one that diverged
    with pytest.raises(TruefuseError, match="traced run"):
        trust_figure(result, run=0)


def test_methods_look_unlike_each_other_and_the_same_in_every_figure():
    rivals = [f"{kind}-diffusion" for kind in ("partial", "event", "quantised", "probabilistic")]
    compared = simulate(SCENARIO, method=[{"name": seldom, "chance": 0.1}, seldom, *rivals])

    def looks(figure):
        handles = figure.legends[0].legend_handles[-len(rivals) :]
        return [(line.get_color(), line.get_marker()) for line in handles]

    by_round = looks(transient_figure(compared))
    assert looks(traffic_figure(compared)) == by_round
    assert [len(set(part)) for part in zip(*by_round, strict=True)] == [4, 4]


def test_a_method_that_saves_only_bits_is_drawn_against_its_traffic():
    compared = simulate(SCENARIO, method=["dlms", "quantised-diffusion"])
    assert compared[0].traffic == compared[1].traffic
    assert costs(compared.table()) == {"traffic": "bit_traffic"}


def test_with_no_attack_the_false_alarms_are_still_drawn():
    calm = simulate(SCENARIO, method={"name": "au-dlms", "a": 1}, detection={})
    assert calm.summary()["results"][0]["detection"] is None
    assert render(detection_figure(calm), dpi=20).startswith(b"\x89PNG")


def test_a_sweep_draws_a_measure_along_an_axis_and_error_against_it(tmp_path):
    over = {"method.chance": [0.2, 0.8], "seed": [1, 2]}
    swept = sweep(SCENARIO | {"method": seldom}, over, work=tmp_path)
    rows = swept.table().query("seed == 2")
    line = curve_figure(swept, "traffic").axes[1].lines[0]
    np.testing.assert_allclose(line.get_xydata(), rows[["method.chance", "traffic"]])
    line = traffic_figure(swept).axes[1].lines[0]
    np.testing.assert_allclose(line.get_xydata(), rows[["traffic", "msd_db"]])
    with pytest.raises(TruefuseError, match="not measured"):
        traffic_figure(swept, "lifetime")
