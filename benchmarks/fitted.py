"""What the benchmarks need to know about any fitted model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import pandas as pd

from piecefit import Model
from piecefit.arrays import Floats


@dataclass(frozen=True)
class Fitted:
    """`pieces` counts rules or leaves; `parameters`, non-zero coefficients plus conditions."""

    predict: Callable[[pd.DataFrame], Floats]
    pieces: int
    parameters: int

    @classmethod
    def of(cls, model: Model) -> "Fitted":
        return cls(model.predict, len(model.pieces), model.n_parameters)


Method: TypeAlias = Callable[[pd.DataFrame, pd.Series], Fitted]
