"""Maths in labels."""

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.text import Text
from msgspec.structs import replace

from truefuse import TruefuseError, load_result, save_result, simulate, sweep
from truefuse.report.common.style import method_look, render
from truefuse.report.curves import transient_figure
from truefuse.report.judgement import estimates_figure
from truefuse.report.simulate.summary import summary_latex
from truefuse.report.sweep import curve_figure, heat_figure, sweep_files

MATHS, TEXT = r"50% of $\mu_k = 0.05 + \sigma^2_{noise} + β$", "$5 or $6"
SCENARIO = {
    "runs": 8,
    "rounds": 20,
    "method": [{"name": "dlms", "label": MATHS, "maths": True}, {"name": "dlms", "label": TEXT}],
}


def parsed(figure):
    texts = [text for text in figure.findobj(Text) if "$" in text.get_text()]
    return {text.get_text(): text.get_parse_math() for text in texts}


@pytest.mark.slow
def test_only_a_label_with_the_key_is_maths(tmp_path):
    result = simulate(SCENARIO, trace=True)
    swept = sweep(SCENARIO, {"seed": [1, 2], "steady": [4, 5]}, work=tmp_path, threads=1)
    figures = [transient_figure(result), estimates_figure(result)]
    for figure in [*figures, curve_figure(swept), heat_figure(swept)]:
        assert parsed(figure) == {MATHS: True, TEXT: False}
    for table in (summary_latex(result), sweep_files(swept)["sweep.tex"]):
        assert rb"50\% of $\mu_k = 0.05 + \sigma^2_{noise} + \textrm{$\beta$}$" in table
        assert rb"\$5 or \$6" in table


@pytest.mark.parametrize("label", [r"$\input{notes}$", "$x^$", "no maths", None])
def test_a_label_that_cannot_be_set_is_refused_before_the_runs(label):
    with pytest.raises(TruefuseError, match=r"^.*maths.*\Z"):
        simulate(SCENARIO, method={"name": "dlms", "label": label, "maths": True})


def test_text_beside_maths_stays_text(tmp_path):
    maths, text = r"$\mu_\text{\input x_y}$", r"$\q{$"
    methods = [{"name": "dlms", "label": maths, "maths": True}]
    methods += [{"name": "dlms", "label": f"{maths} {text}"}]
    result = simulate(SCENARIO, method=methods)
    assert list(parsed(transient_figure(result)).values()) == [True, False]
    assert rb"$\mu_\textrm{\textbackslash{}input x\_y}$" in summary_latex(result)
    axes = {"seed": [1, 2], "steady": [4, 5], "title": [text, "plain"]}
    swept = sweep(SCENARIO | {"method": methods[:1]}, axes, work=tmp_path, threads=1)
    assert render(heat_figure(swept), dpi=30)


def test_a_saved_result_cannot_bring_commands_into_latex(tmp_path):
    result = simulate(SCENARIO)
    result.scenario.method[0] = replace(result.scenario.method[0], label=r"$\input{notes}$")
    save_result(result, tmp_path / "r.npz")
    with pytest.raises(TruefuseError, match=r"r\.npz"):
        load_result(tmp_path / "r.npz")


def test_no_method_of_a_users_own_looks_like_trust():
    colours = np.array([to_rgb(method_look(f"mine{n}")["color"]) for n in range(50)])
    assert np.linalg.norm(colours - to_rgb(method_look("trust")["color"]), axis=1).min() > 0.4
