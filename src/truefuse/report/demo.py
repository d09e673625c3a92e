"""The demo's tampered log, its figure and its page."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from truefuse.common.arrays import Floats
from truefuse.logs import mast, wind
from truefuse.logs.checking import CheckResult
from truefuse.logs.fitting import fit
from truefuse.logs.result import FitResult
from truefuse.report.check.files import check_files
from truefuse.report.check.words import headline
from truefuse.report.common.pages import render_page
from truefuse.report.common.style import (
    PAGE_WIDTH,
    data_url,
    method_look,
    new_figure,
    render,
    styled,
)
from truefuse.report.curves import network_figure
from truefuse.report.fit.files import fit_files
from truefuse.report.simulate.files import simulation_files
from truefuse.simulation.results.result import Result

TURBINE = "R80736"
MAST = "Five weeks of a real met mast, untouched: six anemometers, and no formula."
ATTACK = "Five of 30 nodes inject false data in 70% of the rounds."
TAMPERING = f"A real log of four turbines, with the power of {TURBINE} tripled in 60% of its rows."


class Wind(NamedTuple):
    untouched: FitResult
    tampered: FitResult

    def predict(self, coefficients: Mapping[str, float]) -> Floats:
        return np.asarray(self.untouched.log.u @ list(coefficients.values()))

    def outcome(self) -> str:
        def moved(before: Mapping[str, float], after: Mapping[str, float]) -> float:
            return float(np.sqrt(np.mean((self.predict(after) - self.predict(before)) ** 2)))

        ours = moved(self.untouched.coefficients, self.tampered.coefficients)
        plain = moved(self.untouched.least_squares, self.tampered.least_squares)
        return (
            f"The tampering moves the predictions of trust by {ours:.0f} kW, "
            f"and those of least squares by {plain:.0f} kW."
        )


def tampered_wind() -> Wind:
    untouched = wind.wind_excerpt()
    hit = (untouched[wind.NODE] == TURBINE) & (
        np.random.default_rng(1).random(len(untouched)) < 0.6
    )
    tampered = untouched.assign(**{wind.RESPONSE: untouched[wind.RESPONSE] * np.where(hit, 3, 1)})
    return Wind(
        *(fit(t, wind.FORMULA, node=wind.NODE, time=wind.TIME) for t in (untouched, tampered))
    )


def demo_files(fleet: CheckResult, network: Result, farm: Wind) -> dict[str, bytes]:
    figure = render(_figure(network, farm), dpi=200)
    page = render_page(
        "demo.html",
        mast=MAST,
        mast_findings=headline(fleet.overview),
        mast_credit=mast.CREDIT,
        attack=ATTACK,
        tampering=TAMPERING,
        findings=f"{headline(farm.tampered.overview)} {farm.outcome()}",
        credit=wind.CREDIT,
        figure=data_url(figure),
        network=data_url(render(network_figure(network.setting), dpi=200)),
    )
    files = {"index.html": page, "demo.png": figure}
    files |= {f"mast/{name}": content for name, content in check_files(fleet).items()}
    files |= {f"network/{name}": content for name, content in simulation_files(network).items()}
    return files | {f"wind/{name}": content for name, content in fit_files(farm.tampered).items()}


@styled()
def _figure(network: Result, farm: Wind) -> Figure:
    figure = new_figure(PAGE_WIDTH, 2.8)
    left, right = figure.subplots(1, 2)
    for method in network:
        curve = method.msd.curve_db
        rounds = np.arange(1, len(curve) + 1)
        left.plot(rounds, curve, markevery=(100, 250), **method_look(method.name))
        place = (len(curve), float(curve[-50:].mean()))
        left.annotate(method.label, place, (4, 0), textcoords="offset points", va="center")
    left.set(title="Simulated: 5 of 30 nodes inject false data", xlabel="Round", ylabel="MSD (dB)")
    left.set_xlim(0, network.scenario.rounds)
    _draw_wind(right, farm)
    return figure


def _draw_wind(axes: Axes, farm: Wind) -> None:
    log = farm.tampered.log
    speed = log.u[:, list(farm.tampered.coefficients).index("Ws_avg")]
    lying = log.node == list(log.names).index(TURBINE)
    for rows, colour, label in ((lying, "#F0C08A", TURBINE), (~lying, "#C4C4C4", "other turbines")):
        axes.scatter(speed[rows][::3], log.y[rows][::3], s=1.5, c=colour, linewidths=0, label=label)
    bins = np.unique(np.round(speed * 2), return_inverse=True)[1]
    for label, coefficients, look in (
        ("least squares", farm.tampered.least_squares, {"color": "black", "linestyle": "--"}),
        ("trust", farm.tampered.coefficients, method_look("trust")),
    ):
        at, power = (
            np.bincount(bins, v) / np.bincount(bins) for v in (speed, farm.predict(coefficients))
        )
        axes.plot(at, power, label=label, **look)
    axes.set(title="Real wind farm: one turbine tampered with")
    axes.set(xlabel="Wind speed (m/s)", ylabel="Power (kW)")
    for handle in axes.legend(loc="upper left").legend_handles[:2]:
        handle.set(sizes=[12])  # type: ignore[union-attr]
