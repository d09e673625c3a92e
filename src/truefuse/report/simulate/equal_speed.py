"""A comparison at equal speed: its table, its figure and its files."""

import json
import math
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter
from rich import box
from rich.console import Console
from rich.table import Table

from truefuse.common.output import csv_bytes
from truefuse.report.common.labels import folded, typeset
from truefuse.report.common.latex import latex_table
from truefuse.report.common.pages import render_page
from truefuse.report.common.style import data_url, distinct_looks, figure_files, new_figure, styled
from truefuse.report.common.terminal import plain
from truefuse.report.simulate.files import simulation_files
from truefuse.report.simulate.summary import describe, steady_text, steady_titles
from truefuse.report.swept.figures import axis_title
from truefuse.simulation.equal_speed.comparison import EqualSpeedResult, TunedMethod
from truefuse.simulation.equal_speed.search import StepTrial

STEM = "equal-speed"
CAPTION = (
    "Steady MSD against the time to the level, as the step varies; lower left is better. Curves "
    "are from the tuning runs, with 95% bands, and are hollow where the MSD was still falling. "
    "Large marks are the scored runs. A horizontal line is the best of a method that never "
    "reaches the level."
)
_SETTLING = 0.6  # of the rounds before the steady window: a slower step has no time to settle


def heading(comparison: EqualSpeedResult) -> str:
    return (
        f"Each step is tuned to reach an MSD of {comparison.speed_text}, on "
        f"{comparison.tuning_runs} runs that are not scored. {describe(comparison.result)}"
    )


def header(comparison: EqualSpeedResult) -> list[str]:
    msd, _ = steady_titles(comparison.result)
    return ["Method", "Outcome", "Step", "Rounds", msd, "Above best (dB)"]


def rows(comparison: EqualSpeedResult) -> list[list[str]]:
    return [
        [
            method.label,
            _outcome(method),
            "-" if method.step is None else f"{method.step:g}",
            "never" if method.rounds is None else f"{method.rounds:,}",
            steady_text(method.scored, "msd", comparison.result.leads_with_median),
            _above_best(comparison, method),
        ]
        for method in comparison
    ]


def remarks(comparison: EqualSpeedResult) -> list[str]:
    said = [(m.label, text) for m in comparison for text in (comparison.remark(m), _advice(m))]
    return [*(f"{label}: {text}" for label, text in said if text), *comparison.result.notes]


def print_comparison(comparison: EqualSpeedResult) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for column, title in enumerate(header(comparison)):
        table.add_column(title, justify="right" if column > 1 else "left", overflow="fold")
        table.columns[column].no_wrap = column > 1
    for row in rows(comparison):
        table.add_row(*map(plain, row))
    console = Console(highlight=False)
    console.print(plain(heading(comparison)), "", table, sep="\n")
    for remark in remarks(comparison):
        console.print()
        console.print(plain(remark), soft_wrap=True)


def comparison_files(comparison: EqualSpeedResult, theory: bool = False) -> dict[str, bytes]:
    """Its own files, and those of the simulation at the tuned steps."""
    files = simulation_files(comparison.result, theory)
    files |= figure_files(STEM, speed_figure(comparison))
    page = render_page(
        "equal_speed.html",
        title=comparison.result.scenario.title,
        heading=heading(comparison),
        header=header(comparison),
        rows=rows(comparison),
        remarks=remarks(comparison),
        image=data_url(files[f"{STEM}.png"]),
        caption=CAPTION,
    )
    return files | {
        f"{STEM}.csv": csv_bytes(comparison.table()),
        f"{STEM}-steps.csv": csv_bytes(comparison.steps()),
        f"{STEM}.json": json.dumps(comparison.summary(), indent=1, allow_nan=False).encode(),
        f"{STEM}.tex": latex_table(
            header(comparison), rows(comparison), maths=comparison.result.maths_labels
        ),
        "tuned.html": files["index.html"],
        "index.html": page,
    }


@styled()
def speed_figure(comparison: EqualSpeedResult) -> Figure:
    """Steady MSD against the time to the level, with a curve for each method."""
    figure = new_figure(height=2.7 + 0.08 * len(comparison.methods))
    axes = figure.subplots()
    _draw(axes, comparison)
    figure.legend(loc="outside lower center", ncols=2, handlelength=2.5, columnspacing=1)
    return typeset(figure, comparison.result.maths_labels)


def _draw(axes: Axes, comparison: EqualSpeedResult) -> None:
    looks = distinct_looks(method.scored.name for method in comparison)
    result, scenario = comparison.result, comparison.result.scenario
    longest = max(comparison.within, _SETTLING * (scenario.rounds - scenario.steady_rounds))
    for method, look in zip(comparison, looks, strict=True):
        colour, marker, steady = look["color"], look["marker"], method.msd_db
        outcome = method.outcome if steady is not None else method.scored.status
        label = folded(method.label + f" ({outcome})" * (outcome != "tuned"), result.maths_labels)
        if curve := [t for t in _falling_branch(method.trials) if t.time <= longest]:
            times, errors = [t.time for t in curve], [t.msd_db for t in curve]
            axes.plot(times, errors, label=label, markersize=2.5, **look)
            ends = [trial.interval_db or (math.nan, math.nan) for trial in curve]
            low, high = zip(*ends, strict=True)
            axes.fill_between(times, low, high, color=colour, alpha=0.15, linewidth=0)
            for trial in (trial for trial in curve if not trial.settled):
                axes.plot(trial.time, trial.msd_db, color=colour, marker=marker, mfc="white")
        elif method.rounds is None and steady is not None:
            axes.axhline(steady, label=label, color=colour, linestyle=look["linestyle"])
        else:
            axes.plot([], [], label=label, color=colour, marker=marker, linestyle="none")
        if method.rounds is not None and steady is not None:
            axes.plot(method.rounds, steady, color=colour, marker=marker, ms=6, mec="k", mew=0.5)
    axes.axvline(comparison.within, color="#555555", linewidth=0.6, zorder=1.5)
    level = comparison.level_text
    axes.set(xscale="log", xlabel=f"Rounds to reach {level}", ylabel=axis_title(result, "msd"))
    left, right = axes.get_xlim()
    axes.set_xlim(min(left, comparison.within / 3), max(right, comparison.within * 1.3))
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if right < 200 * left else (1,)))
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.xaxis.set_minor_formatter(NullFormatter())


def _falling_branch(trials: Sequence[StepTrial]) -> list[StepTrial]:
    """Up to the fastest step. A larger one is slower and ends higher, so nobody would choose it."""
    reaching = [trial for trial in trials if math.isfinite(trial.time)]
    fastest = min(reaching, key=lambda trial: trial.time, default=None)
    return [trial for trial in reaching if fastest and trial.step <= fastest.step]


def _advice(method: TunedMethod) -> str:
    """More rounds alone, as `simulate` advises, would stretch the default time with them."""
    return "" if method.outcome == "unsettled" else method.scored.advice


def _outcome(method: TunedMethod) -> str:
    status = method.scored.status
    return method.outcome + f", {status}" * (status != "ok")


def _above_best(comparison: EqualSpeedResult, method: TunedMethod) -> str:
    if method is comparison.best:
        return "best"
    if (gap := comparison.above_best(method)) is None:
        return "-"
    return f"{gap.value:.2f}" + f" ± {gap.high - gap.value:.2f}" * math.isfinite(gap.high)
