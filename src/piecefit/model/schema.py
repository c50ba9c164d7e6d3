"""What a model reads and predicts: its inputs, the columns made from them, and its target."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

from piecefit.errors import ModelError, suggest

Kind: TypeAlias = Literal["number", "category", "date"]
Part: TypeAlias = Literal["log", "month", "weekday"]
Extrapolation: TypeAlias = Literal["clip", "linear"]

MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


@dataclass(frozen=True)
class Column:
    """An input, or with `source` and `part` a column derived from one.

    A date counts days since 1970-01-01. `fill` stands in for a missing number or date, and
    `bounds` is the training range.
    """

    name: str
    kind: Kind = "number"
    levels: tuple[str, ...] = ()
    fill: float = 0.0
    bounds: tuple[float, float] | None = None
    source: str | None = None
    part: Part | None = None

    def __post_init__(self) -> None:
        if len(set(self.levels)) < len(self.levels):
            raise ModelError(f"Column {self.name!r} lists a level twice.")
        if self.levels and self.kind != "category":
            raise ModelError(f"Column {self.name!r} has levels, so it must be a category.")
        if self.part == "log" and self.kind != "number":
            raise ModelError(f"Column {self.name!r} is a logarithm, so it must be a number.")
        if self.bounds and self.bounds[0] > self.bounds[1]:
            raise ModelError(f"The bounds of column {self.name!r} are in the wrong order.")
        if (self.source is None) != (self.part is None):
            raise ModelError(f"Column {self.name!r} needs both a source and a part, or neither.")
        calendar = {"month": MONTHS, "weekday": WEEKDAYS}.get(self.part or "")
        if calendar and (self.kind, self.levels) != ("category", calendar):
            raise ModelError(f"Column {self.name!r} must be a category with levels {calendar}.")

    @property
    def input(self) -> str:
        """The name of the input that this column is read from."""
        return self.name if self.source is None else self.source

    @cached_property
    def codes(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels)}


@dataclass(frozen=True)
class Target:
    """With `log`, functions give the target's natural logarithm.

    `spread` is the standard deviation of what the functions give. It sets printed digits.
    """

    name: str = "y"
    log: bool = False
    spread: float = 0.0


@dataclass(frozen=True)
class Schema:
    """`named` is false if the inputs came without names, so that position identifies them."""

    columns: tuple[Column, ...]
    target: Target = Target()
    extrapolation: Extrapolation = "clip"
    named: bool = True

    def __post_init__(self) -> None:
        if len(self._by_name) < len(self.columns):
            raise ModelError("Two columns have the same name.")
        for column in self.columns:
            if column.source is not None:
                source = self[column.source]
                wanted = "number" if column.part == "log" else "date"
                if source.kind != wanted or source.source is not None:
                    raise ModelError(f"Column {column.name!r} must derive from a {wanted} input.")

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    @cached_property
    def inputs(self) -> tuple[Column, ...]:
        return tuple(column for column in self.columns if column.source is None)

    def __contains__(self, name: str) -> bool:
        return name in self._by_name

    def __getitem__(self, name: str) -> Column:
        if name not in self:
            raise ModelError(f"There is no column {name!r}. {suggest(name, self._by_name)}")
        return self._by_name[name]

    def limits(self, name: str) -> tuple[float, float] | None:
        """Return the range that a column is clipped to. A date's trend is never clipped."""
        column = self[name]
        return column.bounds if self.extrapolation == "clip" and column.kind == "number" else None
