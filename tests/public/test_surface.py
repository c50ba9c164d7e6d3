"""What is in the snapshot is promised to users: a change to it may only add."""

from pathlib import Path

import piecefit
from piecefit import errors
from tests.public import surface

DOCS = Path(__file__).parents[2] / "docs"


def test_names_arguments_and_flags_are_those_of_the_snapshot():
    assert list(surface.lines()) == surface.SNAPSHOT.read_text(encoding="utf-8").splitlines()


def test_the_api_page_names_everything_public():
    page = (DOCS / "api.md").read_text(encoding="utf-8")
    modules = piecefit, piecefit.datasets, piecefit.evaluation, errors
    assert [name for m in modules for name in m.__all__ if f"`{name}" not in page] == []
