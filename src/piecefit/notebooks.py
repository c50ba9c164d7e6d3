"""Texts and bytes that a notebook shows sensibly as the last value of a cell."""

from typing import Any


class Printed(str):
    """It is shown as it prints, and not in quotes on one line."""

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self)


class SavedText(str):
    def _ipython_display_(self) -> None:
        """It has gone to a file, so nothing is shown."""


class SavedBytes(bytes):
    _ipython_display_ = SavedText._ipython_display_
