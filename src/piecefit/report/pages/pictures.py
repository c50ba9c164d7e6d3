"""Figures as images inside a page."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from matplotlib import style
from matplotlib.collections import Collection, PolyCollection, QuadMesh
from matplotlib.figure import Figure

# Text stays text, so that the reader's fonts draw any script. The salt makes pages repeatable.
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "piecefit"}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
_MOST_DRAWN_POINTS = 300


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    source: str
    inches: float


@contextmanager
def drawing() -> Iterator[None]:
    """Draw in one style, whatever the user's own is."""
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


def picture(figure: Figure, title: str, caption: str) -> Picture:
    """An SVG in an <img> can neither run a script nor disturb the page's styles."""
    for axes in figure.axes:
        for own in axes.collections:
            own.set_rasterized(_is_heavy(own))
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", dpi=150, metadata=_NO_METADATA)
    if figure.canvas.manager:  # A notebook would show it too.
        from matplotlib import pyplot

        pyplot.close(figure)
    source = "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
    return Picture(title, caption, source, figure.get_figwidth())


def _is_heavy(drawn: Collection) -> bool:
    """Maps, bands and clouds of points take far less room as pixels."""
    n_points = len(drawn.get_offsets())  # type: ignore[arg-type]
    return isinstance(drawn, QuadMesh | PolyCollection) or n_points > _MOST_DRAWN_POINTS
