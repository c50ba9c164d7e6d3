"""What the benchmarks need to know about any fitted model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import pandas as pd

from piecefit import Model
from piecefit.arrays import Floats


@dataclass(frozen=True)
class Fitted:
    """`pieces` counts rules or leaves; `parameters`, non-zero coefficients plus conditions.

    A peer that runs in another process reports its own `seconds`.
    """

    predict: Callable[[pd.DataFrame], Floats]
    pieces: int
    parameters: int
    seconds: float | None = None

    @classmethod
    def of(cls, model: Model) -> "Fitted":
        return cls(model.predict, len(model.pieces), model.n_parameters)


Method: TypeAlias = Callable[[pd.DataFrame, pd.Series], Fitted]
