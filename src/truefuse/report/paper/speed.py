"""The methods at equal speed: figures that the paper does not have."""

from collections.abc import Iterator, Mapping

import pandas as pd

from truefuse.report.common.style import method_look
from truefuse.report.paper.figures import PaperFigure
from truefuse.report.paper.limits import by_size
from truefuse.report.simulate.equal_speed import CAPTION, speed_figure
from truefuse.simulation.equal_speed.comparison import EqualSpeedResult
from truefuse.simulation.paper.experiments import ALWAYS, BY_SIZE, METHODS, NO_ATTACK


def speed_figures(tuned: Mapping[str, EqualSpeedResult]) -> Iterator[PaperFigure]:
    unattacked, attacked = tuned[NO_ATTACK], tuned[ALWAYS]
    yield PaperFigure(
        "fig18", f"With no attack. {CAPTION}", speed_figure(unattacked), unattacked.steps()
    )
    yield PaperFigure(
        "fig19", "The same under attack, at p = 1.", speed_figure(attacked), attacked.steps()
    )
    caption = (
        f"Figure 16 again, with each step tuned at each size to reach {unattacked.speed_text}. "
        "A method that cannot has the step that ends lowest, even one too small to get far."
    )
    scored = {name: comparison.result for name, comparison in tuned.items()}
    item = by_size("fig20", caption, scored, {name: method_look(name) for name in METHODS})
    points = [tuned[BY_SIZE[size]][label] for label, size in item.data[["label", "size"]].values]
    steps = pd.DataFrame([{"outcome": point.outcome, "step": point.step} for point in points])
    yield item._replace(data=item.data.join(steps))
