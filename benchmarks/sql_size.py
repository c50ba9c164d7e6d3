"""How long the default model's SQL is, in each dialect."""

import argparse
import logging
import re
from collections.abc import Sequence

import pandas as pd

import piecefit
from benchmarks.markdown import print_section
from benchmarks.suites import add_data_dir, load_table
from piecefit.exports.sql.query import DIALECTS


def sizes(model: piecefit.Model) -> pd.DataFrame:
    """Levels are set aside by taking out their quoted texts, though not the tests around them."""
    levels = [re.escape(level) for column in model.schema.inputs for level in column.levels]
    quoted = re.compile(f"N?'({'|'.join(levels)})'(, )?" if levels else "$^", re.IGNORECASE)
    lines = []
    for dialect in (None, *DIALECTS):
        query = piecefit.export(model, "sql", dialect=dialect, table="sales")
        lines.append((dialect or "none", len(query), len(quoted.sub("", query))))
    return pd.DataFrame(lines, columns=["dialect", "characters", "levels aside"])


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sql_size", description=__doc__)
    add_data_dir(parser)
    parser.add_argument("--tables", nargs="+", default=["king-county"], metavar="NAME")
    options = parser.parse_args(arguments)
    logging.disable(logging.WARNING)
    tables = {"make_houses": piecefit.datasets.make_houses()}
    tables |= {n: load_table(options.data_dir / "real" / f"{n}.csv.gz") for n in options.tables}
    for name, (X, y) in tables.items():
        model = piecefit.PiecewiseRegressor().fit(X, y).model_
        print_section(f"{name}: {model.n_parameters} parameters", sizes(model))


if __name__ == "__main__":
    main()
