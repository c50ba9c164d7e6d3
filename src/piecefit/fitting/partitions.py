"""A table that is never in memory whole, and is seen only through statistics of its parts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple, TypeAlias, TypeVar

import pandas as pd

from piecefit.arrays import Floats

Result = TypeVar("Result")


class Part(NamedTuple):
    X: pd.DataFrame
    y: pd.Series
    weights: Floats | None = None


Loader: TypeAlias = Callable[[], Part]


class Partitions:
    def reduce(
        self, work: Callable[[Part], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        """Make one pass. Results are merged in the order of the parts, so a sum repeats exactly."""
        raise NotImplementedError


@dataclass(frozen=True)
class Loaded(Partitions):
    """Parts that this process loads one at a time. There is at least one."""

    loaders: Sequence[Loader]

    def reduce(
        self, work: Callable[[Part], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        return reduce(merge, (work(load()) for load in self.loaders))
