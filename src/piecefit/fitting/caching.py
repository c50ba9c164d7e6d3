"""Keeping what an object has worked out, when several threads are at work."""

from collections.abc import Callable
from typing import Any, Generic, cast

from piecefit.threads import Result


class unlocked_property(Generic[Result]):
    """A cached property. Python 3.11's own lets only one thread at a time compute one."""

    def __init__(self, compute: Callable[[Any], Result]) -> None:
        self._compute = compute

    def __get__(self, instance: Any, owner: type | None = None) -> Result:
        if instance is None:
            return cast(Result, self)
        return vars(instance).setdefault(self._compute.__name__, self._compute(instance))
