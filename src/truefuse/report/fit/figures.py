"""The figures of a fit: trust over time, and the model beside least squares."""

import warnings

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from truefuse.common.arrays import Floats
from truefuse.common.order_statistics import sample_rows
from truefuse.common.text import printable
from truefuse.logs.result import FitResult
from truefuse.report.common.style import PAGE_WIDTH, method_look, new_figure, styled

MOST_NODES = 60
MARKED_EPISODES = 100
WRONG = "#D55E00"

# A name in a script that the font lacks shows as boxes here, and in full in the tables.
warnings.filterwarnings("ignore", message="Glyph .* missing from font")


@styled()
def trust_figure(result: FitResult) -> Figure:
    log, trust = result.log, result.trust.to_numpy()
    verdicts = list(result.verdicts.values())
    mean = np.nansum(trust, axis=0) / np.maximum(np.isfinite(trust).sum(axis=0), 1)
    ranked = sorted(range(len(mean)), key=lambda node: (verdicts[node] != "faulty", mean[node]))
    shown = sorted(ranked[:MOST_NODES])

    def along(times: Floats) -> Floats:
        # Matplotlib counts days since 1970.
        return log.clock.wall(times) / 86_400 if log.clock.dated else times

    figure = new_figure(PAGE_WIDTH, max(1.8, 0.9 + 0.17 * len(shown)))
    axes = figure.subplots()
    first, last = along(np.array([log.times[0], log.times[-1] + (len(log.times) == 1)]))
    image = axes.imshow(
        trust[:, shown].T,
        extent=(first, last, len(shown) - 0.5, -0.5),
        aspect="auto",
        interpolation="nearest",
        cmap=LinearSegmentedColormap.from_list("trust", ["#0B1F4B", "#4A90C2", "#DCE6EC"]),
        vmin=0,
        vmax=1,
    )
    axes.hlines(np.arange(len(shown)) + 0.5, first, last, color="white", linewidth=1.5)
    for episode in result.findings.diagnosis.episodes[:MARKED_EPISODES]:
        if episode.node in shown:
            ends = along(np.array(result.findings.span(episode)))
            height = shown.index(episode.node) + 0.32
            axes.plot(ends, [height] * 2, color=WRONG, linewidth=2, solid_capstyle="projecting")
    labels = [_label(log.names[n]) + " (faulty)" * (verdicts[n] == "faulty") for n in shown]
    axes.set_yticks(range(len(shown)), labels)
    axes.set(
        xlim=(first, last),
        xlabel=_label(result.model.time) + f" ({log.clock.label})" * bool(log.clock.label),
    )
    axes.grid(visible=False)
    if log.clock.dated:
        locator = AutoDateLocator()  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    figure.colorbar(image, label="trust", pad=0.02, fraction=0.03, aspect=12)
    return figure


@styled()
def model_figure(result: FitResult) -> Figure:
    log = result.log
    rows = sample_rows(len(log.y), 6000)
    assert result.findings.predicted is not None
    y, predicted = log.y[rows], result.findings.predicted[rows]
    squares = log.u[rows] @ np.array(list(result.least_squares.values()))
    faulty = np.array([verdict == "faulty" for verdict in result.verdicts.values()])[log.node[rows]]
    figure = new_figure(PAGE_WIDTH, 3)
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    response = _label(log.formula.response)
    for axes, name, fitted in zip(
        panels, (result.method, "least squares"), (predicted, squares), strict=True
    ):
        for chosen, colour, label in (
            (~faulty, "#777777", "other nodes"),
            (faulty, WRONG, "faulty nodes"),
        ):
            if chosen.any():
                size = 2 if len(rows) > 500 else 10
                axes.scatter(
                    fitted[chosen], y[chosen], size, colour, alpha=0.4, linewidths=0, label=label
                )
        centre = float(np.median(y))
        axes.axline((centre, centre), slope=1, color=method_look("trust")["color"])
        residual = np.median(np.abs(y - fitted)[~faulty]) if not faulty.all() else np.nan
        axes.set(
            title=f"{_label(name)}: typical residual {residual:.3g}", xlabel=f"predicted {response}"
        )
    panels[0].set(xlim=_limits(predicted), ylim=_limits(np.append(y, predicted)), ylabel=response)
    if faulty.any():
        panels[0].legend(markerscale=3)
    return figure


def _limits(values: Floats) -> tuple[float, float]:
    low, first, third, high = np.quantile(values, [0.005, 0.2, 0.8, 0.995])
    if third > first:
        low, high = max(low, first - 4 * (third - first)), min(high, third + 4 * (third - first))
    margin = max(0.08 * (high - low), 1e-9 * abs(high)) or 1.0
    return low - margin, high + margin


def _label(name: str) -> str:
    return printable(name if len(name) <= 30 else name[:29] + "…")
