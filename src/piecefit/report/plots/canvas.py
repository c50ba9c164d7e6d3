"""Axes, legends and captions, in which users' names stay text."""

import io
import os
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from piecefit.model.model import Model
from piecefit.model.wording.listing import left_side
from piecefit.model.wording.phrases import Markup
from piecefit.model.wording.spelling import printable

SMALL = 8
# The usual width of a letter at that size, in inches.
LETTER = 0.066


class _ShownOnce(Figure):
    def _ipython_display_(self) -> None:
        """As a cell's last value it is drawn now, and not again when the cell ends."""
        from matplotlib import pyplot

        self.savefig(picture := io.BytesIO(), format="png")
        sys.modules["IPython.display"].display({"image/png": picture.getvalue()}, raw=True)
        pyplot.close(self)


def new_figure(*, with_pyplot: bool = False, **options: Any) -> Figure:
    """Outside a notebook pyplot would keep every figure open, so it is used only if asked."""
    if not (with_pyplot or "ipykernel" in sys.modules):
        return Figure(**options)
    from matplotlib import pyplot

    return pyplot.figure(
        FigureClass=_ShownOnce if "ipykernel" in sys.modules else Figure, **options
    )


def axes_for(ax: Axes | None, width: float = 7.5, height: float = 5.0) -> Axes:
    """A notebook shows only pyplot's figures, so pyplot is used, but only to make new axes."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(width, height), layout="constrained")[1]


def inches(ax: Axes) -> tuple[float, float]:
    return ax.bbox.width / ax.figure.dpi, ax.bbox.height / ax.figure.dpi


def short(text: str, width: int = 40) -> str:
    """A long name keeps both its ends."""
    text, half = printable(text), (width - 1) // 2
    return text if len(text) <= width else f"{text[:half]}…{text[-half:]}"


def short_each(texts: Sequence[str], width: int) -> list[str]:
    """Shorten several names. Those that would look alike lose their common start instead."""
    labels = {text: short(text, width) for text in texts}
    for label in dict.fromkeys(labels.values()):
        alike = [text for text in labels if labels[text] == label]
        if len(alike) > 1 and (common := os.path.commonprefix(alike)):  # noqa: RUF071
            start = common.rfind(" ") + 1 or len(common)
            rests = short_each([text[start:] for text in alike], width)
            labels |= {t: f"…{rest.lstrip('…')}" for t, rest in zip(alike, rests, strict=True)}
    return [labels[text] for text in texts]


def unbroken(text: str) -> str:
    return text.replace(" ", "\N{NO-BREAK SPACE}")


class _Shortened(Markup):
    name = staticmethod(lambda text: short(text))


def target_label(model: Model, *, as_fitted: bool = False) -> str:
    if as_fitted:
        return left_side(model, _Shortened())
    target = model.schema.target
    if target.classes:
        return f"share with {short(target.name, 20)} = {short(target.classes[1], 12)}"
    return short(target.name) + (f" per {short(model.exposure, 20)}" if model.exposure else "")


def label(ax: Axes, x: str, y: str) -> None:
    ax.set_xlabel(x, parse_math=False)
    ax.set_ylabel(y, parse_math=False)


def legend(ax: Axes, entries: Sequence[tuple[str, Artist]], title: str = "") -> None:
    # A label that starts with an underscore would be dropped, so the words are set afterwards.
    box = ax.legend(
        [handle for _, handle in entries],
        ["-"] * len(entries),
        loc="upper left",
        bbox_to_anchor=(1.01, 1),
        borderaxespad=0,
        frameon=False,
        fontsize=SMALL,
        labelspacing=0.3,
        title=title or None,
        title_fontsize=SMALL,
    )
    box.get_title().set_parse_math(False)
    for text, (words, _) in zip(box.get_texts(), entries, strict=True):
        text.set(text=words, parse_math=False)


def caption(ax: Axes, sentences: Iterable[str], margin: float = 0.0) -> None:
    """Write below the x axis what the picture assumes and what it leaves out.

    `margin` is the inches that long tick labels will take from the axes' width.
    """
    width = max(int((inches(ax)[0] - margin) / LETTER), 30)
    if lines := textwrap.wrap(" ".join(filter(None, sentences)), width):
        ax.annotate(
            "\n".join(lines).replace("\N{NO-BREAK SPACE}", " "),
            (0, 0),
            (0, -6),
            xycoords=(ax.transAxes, ax.xaxis.label),
            textcoords="offset points",
            va="top",
            fontsize=SMALL,
            color="0.35",
            parse_math=False,
        )
