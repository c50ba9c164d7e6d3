"""Links, which take a mean to the scale on which a model's terms add up: the raw prediction."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from piecefit.arrays import Bools, Floats

LinkName: TypeAlias = Literal["identity", "log", "logit"]


@dataclass(frozen=True)
class Link:
    """`slope` is the derivative of `inverse`. A mean lies strictly between the `limits`."""

    name: LinkName
    link: Callable[[Floats], Floats]
    inverse: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]
    limits: tuple[float, float]

    def allows(self, values: Floats) -> Bools:
        return (self.limits[0] < values) & (values < self.limits[1])

    def __reduce__(self) -> str:
        """Links are told apart by identity, so a copy or a pickle gives the same object."""
        return self.name.upper()


def _logit(mean: Floats) -> Floats:
    return np.log(mean) - np.log1p(-mean)


def _logistic(raw: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-raw))


def _logistic_slope(raw: Floats) -> Floats:
    return _logistic(raw) * _logistic(-raw)


IDENTITY = Link("identity", np.asarray, np.asarray, np.ones_like, (-np.inf, np.inf))
LOG = Link("log", np.log, np.exp, np.exp, (0, np.inf))
LOGIT = Link("logit", _logit, _logistic, _logistic_slope, (0, 1))
LINKS = {link.name: link for link in (IDENTITY, LOG, LOGIT)}
