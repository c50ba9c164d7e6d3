"""A model as a notebook shows it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from piecefit.report.listing import listing
from piecefit.report.markup import render

if TYPE_CHECKING:
    from piecefit.model.model import Model


def model_html(model: Model) -> str:
    """Return a fragment of HTML whose styles touch nothing else, and suit any theme."""
    return render("notebook.html", listing=listing(model))
