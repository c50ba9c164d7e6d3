"""The kinds of function that a regime can have."""

from collections.abc import Sequence
from typing import TypeAlias

from piecefit.errors import FormulaError, suggest
from piecefit.fitting.basis import Feature, linear_features, quadratic_features
from piecefit.fitting.training import TrainingSet
from piecefit.formula.nodes import names_in
from piecefit.formula.parsing import parse
from piecefit.model.schema import Schema

# The terms of a polynomial besides its constant, or the text of a formula.
Family: TypeAlias = tuple[Feature, ...] | str

POLYNOMIALS = ("constant", "linear", "simple-quadratic", "full-quadratic")


def family(function: str, training: TrainingSet, names: Sequence[str]) -> Family:
    """Interpret one entry of the `functions` option. A polynomial uses the named columns."""
    if function not in POLYNOMIALS:
        _check_formula(function, training.schema)
        return function
    features = [] if function == "constant" else linear_features(training, names)
    if function.endswith("quadratic"):
        features += quadratic_features(training, names, full=function == "full-quadratic")
    return tuple(features)


def _check_formula(text: str, schema: Schema) -> None:
    """Refuse what is probably a misspelt column, since it would be fitted as a parameter."""
    names = names_in(parse(text))
    columns = [column.name for column in schema.columns]
    unused = {name.casefold(): name for name in columns if name not in names}
    for name in names:
        if name in schema and schema[name].kind == "category":
            raise FormulaError(f"The formula {text!r} uses the category {name!r} as a number.")
        if name not in schema and (len(name) > 1 or not set(names) & set(columns)):
            if name.casefold() in unused:
                raise FormulaError(
                    f"In the formula {text!r}, {name!r} is no column. "
                    f"Did you mean {unused[name.casefold()]!r}?"
                )
    if not set(names) & set(columns):
        raise FormulaError(
            f"The function {text!r} is no polynomial's name, and as a formula it uses no column. "
            + suggest(text, [*POLYNOMIALS, *columns])
        )
