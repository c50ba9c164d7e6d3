import pytest

from tests.evaluation.stand_ins import Spy


@pytest.fixture
def seen(monkeypatch):
    """What every Spy was given in this test: its shift, the training rows and the held ones."""
    monkeypatch.setattr(Spy, "seen", [])
    return Spy.seen
