import shutil
import subprocess

import pytest

from truefuse.report.common.latex import latex_table

AWKWARD = ["[1] a_b & 50%", "*\\input{x}$^~#", "two\nlines", "λ≤2 Δ x₁⁻ --", "‖x°‖ μ <|>"]
AWKWARD += ["αβγδεζηθικλμνξπρστυφχψω ΓΔΘΛΞΠΣΦΨΩ", '∞≥≠≈∝∈√∇∆ℓ → × µ uᵀ "é" ğ ?`']


def test_figures_are_set_right_with_true_signs():
    rows = [["nc-lms", "-38.5 ± 0.1", "0.5"], ["b", "-", ""]]
    lines = latex_table(["method", "dB", "p"], rows).decode().splitlines()
    assert lines[1] == r"\begin{tabular}{lrr}"
    assert lines[5:7] == [r"nc-lms & $-$38.5 $\pm$ 0.1 & 0.5 \\", r"b & - &  \\"]


def test_text_stays_text():
    rows = latex_table(["x"], [[text] for text in AWKWARD]).decode().splitlines()[5:-2]
    assert rows[0] == r"{[}1] a\_b \& 50\% \\"
    assert rows[1].startswith(r"{*}\textbackslash{}input\{x\}\$")
    assert rows[2] == r"two lines \\"
    assert rows[3] == (r"$\lambda$$\le$2 $\Delta$ x\textsubscript{1}\textsuperscript{$-$} -{}- \\")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_it_compiles(tmp_path):
    table = latex_table(["a_b", "c"], [[text, "-1.5"] for text in AWKWARD], wrap=0.5).decode()
    page = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "t.tex").write_text(f"{page}\n{table}\\end{{document}}", encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "t.tex"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
