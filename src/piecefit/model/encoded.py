"""A user's table once it is read for a model, with its values not yet clipped or filled."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from piecefit.arrays import Floats, Ints
from piecefit.model.frames import Frame
from piecefit.model.rows import Rows, unclipped
from piecefit.model.schema import Schema

if TYPE_CHECKING:
    from piecefit.model.model import Model


@dataclass(frozen=True)
class Encoded:
    schema: Schema
    size: int
    inputs: Mapping[str, Floats]

    @classmethod
    def of(cls, model: Model, table: Any, others: Iterable[str] = ()) -> Encoded:
        """Read the inputs that the model needs, and those behind the columns in `others`."""
        schema = model.schema
        frame = Frame.for_schema(schema, table)
        names = dict.fromkeys([*model.inputs, *(schema[name].input for name in others)])
        return cls(schema, frame.n_rows, frame.encode(schema, names))

    def rows(self) -> Rows:
        return Rows.of(self.schema, self.size, self.inputs)

    def given(self, name: str) -> Floats:
        """Return a column as it came: NaN where it is missing, and -1 for an unseen level."""
        return unclipped(self.schema, self.inputs, name)

    def take(self, index: Ints) -> Encoded:
        return Encoded(self.schema, len(index), {n: v[index] for n, v in self.inputs.items()})
