"""The study in words: its assumptions, and its claims for the terminal."""

import math

import numpy as np
from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from truefuse.common.arrays import Floats
from truefuse.common.text import printable
from truefuse.simulation.attacks import attack_options
from truefuse.simulation.paper.checks import Check
from truefuse.simulation.paper.experiments import ALWAYS, MIXED
from truefuse.simulation.paper.study import Study

_COLOURS = {"holds": "green", "fails": "red", "undecided": "yellow"}


def assumptions(study: Study) -> list[tuple[str, str]]:
    """What the paper leaves open, as it was in this run."""
    result = study.results[ALWAYS]
    scenario, setting, attack = result.scenario, result.setting, result.scenario.attack[0]
    network: str = "given" if scenario.network.links else scenario.network.kind or "standard"
    if network == "standard":
        network = "random geometric"
    majority = "not every" if len(setting.outvoted) else "every"
    size = (attack_options(attack.kind) | attack.options)["size"]
    formula = ": a lying node reports y + size · uᵀd, for one unit vector d"
    mixed = np.ravel(study.results[MIXED].scenario.attack[0].probability)
    shape = (
        "correlated"
        if scenario.regressors.correlation or scenario.regressors.persistence
        else "white"
    )
    return [
        (
            "Network",
            f"A {network} graph of {setting.nodes} nodes, with "
            f"{setting.topology.sizes.mean() - 1:.1f} neighbours each on average.",
        ),
        (
            "Captured nodes",
            f"{_listed([setting.names[node] for node in setting.captured[0]])}; "
            f"{majority} neighbourhood has an honest majority.",
        ),
        (
            "Truth and start",
            f"x° has {len(setting.truth)} entries and length {np.linalg.norm(setting.truth):.3g}. "
            "Every node starts at zero.",
        ),
        ("Regressors", f"Gaussian and {shape}, {_span(setting.regressor_variance)}."),
        ("Noise", f"{scenario.noise.kind.capitalize()}, {_span(setting.noise_variance)}."),
        ("Attack", f"{attack.kind} of size {size:g}{formula * (attack.kind == 'inject')}."),
        (
            "Probabilities",
            "Whether a captured node lies is drawn anew in each round. The paper's second "
            "experiment is read in both ways: one p for each captured node "
            f"({_listed(list(mixed))}), and one p for each experiment.",
        ),
        (
            "Runs",
            f"{scenario.runs:,} of {scenario.rounds:,} rounds, from seed {scenario.seed}. They "
            "share the network, the variances, x° and d; all methods get the same draws.",
        ),
        (
            "Steady-state errors",
            f"Means over the last {scenario.steady_rounds:,} rounds, the nodes and the runs, then "
            "10 log₁₀. EMSE uses the estimate from before the round's reading.",
        ),
        (
            "Methods",
            "; ".join(
                f"{method.label} ({', '.join(f'{k} = {v}' for k, v in method.options.items())})"
                for method in result
            )
            + ". SA-DLMS is DLMS with the sign of the error. In (15), errors of exactly zero share "
            "the weight equally.",
        ),
        (
            "Figure 1",
            "Each loss is drawn as its weight ψ(e)/e, like GC. Geman-McClure has a width of 1.",
        ),
    ]


def measured_text(check: Check, tuned: bool = False) -> str:
    """Such as "−24.33 ± 0.18"."""
    _, (value, _, high) = check.worst
    if not math.isfinite(value):
        return "diverged or too slow" if tuned else "diverged"
    return f"{value:.2f} ± {high - value:.2f}".replace("-", "−")


def case_text(check: Check) -> str:
    return f"Worst case: {check.worst[0]}" if len(check.cases) > 1 else ""


def tally_text(study: Study) -> str:
    text = f"{sum(claim.holds for claim in study.claims)} of {len(study.claims)} claims hold"
    if again := [claim.at_equal_speed for claim in study.claims if claim.at_equal_speed]:
        text += (
            f" at the given steps. Of the {len(again)} that compare methods, "
            f"{sum(claim.holds for claim in again)} hold at equal speed"
        )
    return f"{text}."


def print_claims(study: Study) -> None:
    table = Table("Claim and its tests", box=box.SIMPLE_HEAD, show_edge=False)
    for title in ("Given steps (dB)", "Equal speed (dB)"):
        table.add_column(title, justify="right", width=16)
    for claim in study.claims:
        both = [claim, *filter(None, [claim.at_equal_speed])]
        verdicts = [Text(one.verdict, f"bold {_COLOURS[one.verdict]}") for one in both]
        table.add_row(Text(claim.claim, "bold"), *verdicts)
        if claim.remark:
            table.add_row(claim.remark)
        for checks in zip(*(one.checks for one in both), strict=True):
            measured = [
                Text(measured_text(check, bool(tuned)), _COLOURS[check.verdict])
                for tuned, check in enumerate(checks)
            ]
            table.add_row(Padding(Text(checks[0].text, "dim"), (0, 0, 0, 2)), *measured)
    console = Console(highlight=False, markup=False)
    console.print(*study.answer, table, sep="\n\n", end="\n\n")
    console.print(f"\n{tally_text(study)} Intervals are 95%, over runs.")
    for warning in study.warnings:
        console.print(printable(warning), style="yellow", soft_wrap=True)


def _span(variances: Floats) -> str:
    return f"with variances from {variances.min():.2g} to {variances.max():.2g}"


def _listed(items: list[object]) -> str:
    return ", ".join(map(str, items[:20])) + ", ..." * (len(items) > 20)
