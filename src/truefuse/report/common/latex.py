"""Summary tables as LaTeX, to `\\input` into a paper that loads `booktabs`."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence

_SPECIAL = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After a rule or a line's end, these two would be read as that command's argument.
    "[": "{[}",
    "*": "{*}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
}
# pdfLaTeX has no glyphs for these in text. Greek letters that look Latin have no command.
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
_SIGNS = {"±": "pm", "∞": "infty", "‖": "|", "≤": "le", "≥": "ge", "≠": "ne", "≈": "approx"}
_SIGNS |= {"∝": "propto", "∈": "in", "√": "surd", "∇": "nabla", "∆": "Delta", "ℓ": "ell"}
_RAISED = {"<super>": "textsuperscript", "<sub>": "textsubscript"}
_AS_TYPED = re.compile(r"\\text\s*\{((?:\\.|[^\\}])*)\}|((?<!\\)[&%#]|[^ -~])")
_FIGURE = re.compile(r"[-−]?\d[\d.,]*(e[-+]?\d+)?%?( ± [\d.]+| \(\S+ to \S+\))?")


def latex_table(
    header: Sequence[str],
    rows: Iterable[Sequence[str]],
    wrap: float = 0,
    maths: Collection[str] = (),
) -> bytes:
    """A `tabular` in which all text stays text, and columns of figures are set to the right.

    With `wrap`, the first column takes that share of the line, and its text is folded. In a
    cell that is among `maths`, what stands between dollar signs is left as it is.
    """
    cells = list(rows)
    align = "".join(
        "r" if any(_FIGURE.fullmatch(row[column]) for row in cells) else "l"
        for column in range(len(header))
    )
    if wrap:
        align = rf"p{{{wrap}\linewidth}}{align[1:]}"
    head, *body = (
        " & ".join(_with_maths(cell) if cell in maths else _escaped(cell) for cell in row) + r" \\"
        for row in [header, *cells]
    )
    lines = [r"% Needs \usepackage{booktabs}", rf"\begin{{tabular}}{{{align}}}", r"\toprule", head]
    return "\n".join([*lines, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", ""]).encode()


def _with_maths(label: str) -> str:
    parts = re.split(r"(?<!\\)\$", label)
    return "".join(
        f"${_in_maths(part)}$" if number % 2 else _escaped(part.replace(r"\$", "$"))
        for number, part in enumerate(parts)
    )


def _in_maths(text: str) -> str:
    """Matplotlib takes a μ, a & or any `\\text{…}` as it is typed, and LaTeX does not."""
    return _AS_TYPED.sub(lambda found: rf"\textrm{{{_escaped(found[1] or found[2] or '')}}}", text)


def _escaped(text: str) -> str:
    if _FIGURE.match(text):
        text = re.sub(r"(^|(?<=[( ]))-(?=\d)", "−", text)
    shown = (character if character.isprintable() else " " for character in text)
    return re.sub("-(?=-)", "-{}", "".join(map(_set, shown)))  # two hyphens would be a dash


def _set(character: str) -> str:
    if character == "−":
        return "$-$"
    if character in _GREEK:
        name = unicodedata.name(character).split()[-1].lower().replace("lamda", "lambda")
        return f"$\\{name.title() if character.isupper() else name}$"
    if character in _SIGNS:
        return f"$\\{_SIGNS[character]}$"
    if command := _RAISED.get(unicodedata.decomposition(character).partition(" ")[0]):
        return f"\\{command}{{{_escaped(unicodedata.normalize('NFKC', character))}}}"
    return _SPECIAL.get(character, character)
