"""One look for every figure: legible at a journal's column width, and in greyscale."""

import base64
import io
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

COLUMN_WIDTH = 3.5  # inches
PAGE_WIDTH = 7.2

# Okabe and Ito's colours. Dashes and markers tell the methods apart without them.
_LOOKS: dict[str, tuple[str, Any, str]] = {
    "nc-lms": ("#E69F00", (0, (1, 1)), "v"),
    "dlms": ("#D55E00", (0, (4, 1.5)), "s"),
    "sa-dlms": ("#CC79A7", (0, (4, 1, 1, 1)), "^"),
    "au-dlms": ("#0072B2", "solid", "o"),
    "trust": ("#009E73", "solid", "D"),
    "oracle": ("#000000", (0, (2, 2)), "x"),
}
_OTHER_COLOURS = ["#56B4E9", "#882255", "#999933", "#332288", "#777777", "#8A4FFF", "#661100"]
_OTHER_DASHES = [(0, (6, 1)), (0, (3, 1, 1, 1, 1, 1)), (0, (1, 2))]
_OTHER_MARKERS = "P*<>hXp"

_SETTINGS: Any = {
    "font.size": 8,
    "axes.titlesize": 8,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#E6E6E6",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,
    "svg.hashsalt": "truefuse",
    # Users' names stay text. A label of ours that is maths passes parse_math=True.
    "text.parse_math": False,
}


def method_look(name: str) -> dict[str, Any]:
    """Keywords for `plot`: a method looks the same in every figure."""
    pick = zlib.crc32(name.encode())
    other = (_OTHER_COLOURS[pick % 7], _OTHER_DASHES[pick % 3], _OTHER_MARKERS[pick // 7 % 7])
    colour, dashes, marker = _LOOKS.get(name, other)
    return {"color": colour, "linestyle": dashes, "marker": marker}


def distinct_looks(names: Iterable[str]) -> list[dict[str, Any]]:
    """Each method's look, with another colour or marker where an earlier method has taken it."""
    looks: list[dict[str, Any]] = []
    for name in names:
        look = method_look(name)
        for key, spares in {"color": _OTHER_COLOURS, "marker": _OTHER_MARKERS}.items():
            taken = [earlier[key] for earlier in looks]
            look[key] = min([look[key], *spares], key=taken.count)
        looks.append(look)
    return looks


@contextmanager
def styled() -> Iterator[None]:
    """Draw and render inside this; it also serves as a decorator."""
    with mpl.rc_context(_SETTINGS):
        yield


def new_figure(width: float = COLUMN_WIDTH, height: float = 2.6) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


@styled()
def render(figure: Figure, kind: str = "png", dpi: int = 300) -> bytes:
    """The figure as PNG, PDF or SVG, with no date in it."""
    undated = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, dpi=dpi, metadata=undated.get(kind))
    return buffer.getvalue()


def figure_files(stem: str, figure: Figure, dpi: int = 300) -> dict[str, bytes]:
    """The figure as a PNG file of this resolution, and as a PDF file."""
    png = render(figure, dpi=dpi)
    figure.set_layout_engine(None)  # it is laid out now, which takes most of the time
    return {f"{stem}.png": png, f"{stem}.pdf": render(figure, "pdf")}


def data_url(png: bytes) -> str:
    """An image in the form that a self-contained page needs."""
    return "data:image/png;base64," + base64.b64encode(png).decode()
