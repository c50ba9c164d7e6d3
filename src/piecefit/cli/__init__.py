"""Thin commands over the public API."""

from piecefit.cli.app import main

__all__ = ["main"]
