"""A table of decibels as a heat map."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage

from truefuse.common.arrays import Floats


def draw_heat(
    axes: Axes,
    values: Floats,
    marks: Sequence[Sequence[str]] | None = None,
    limits: tuple[float, float] | None = None,
    most: float = np.inf,
) -> AxesImage:
    """Darker is worse, in colour and in greyscale. Each cell shows its figure, then its mark."""
    finite = values[np.isfinite(values)]
    low, high = limits or ((finite.min(), finite.max()) if finite.size else (0, 1))
    shades = np.clip(values, low, high)
    image = axes.imshow(shades, cmap="YlOrBr", vmin=low, vmax=high, aspect="auto")
    for (row, column), value in np.ndenumerate(values):
        text = f"{round(value)}".replace("-", "−") if np.isfinite(value) else "∞"
        text = f">{most:g}" if most < value < np.inf else text
        colour = "white" if shades[row, column] > low + 0.62 * (high - low) else "black"
        text += marks[row][column] if marks else ""
        axes.text(
            column, row, text, ha="center", va="center", color=colour, fontsize=7, in_layout=False
        )
    axes.grid(visible=False)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return image
