"""The results file, which holds the figures that the README and the manual quote."""

import argparse
import json
from pathlib import Path
from typing import Any

import pandas as pd

PATH = Path(__file__).with_suffix(".json")


def add_record(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--record", action="store_true", help=f"keep the summary in benchmarks/{PATH.name}"
    )


def recorded() -> dict[str, dict[str, dict[str, Any]]]:
    """Return figures by study, method and measure."""
    return dict(json.loads(PATH.read_text(encoding="utf-8"))) if PATH.exists() else {}


def record(study: str, summary: pd.DataFrame) -> None:
    """Replace the figures of the methods that a summary has."""
    studies = recorded()
    for method, row in summary.set_index("method").to_dict("index").items():
        studies.setdefault(study, {})[str(method)] = {
            str(name): float(f"{value:.5g}") if isinstance(value, float) else value
            for name, value in row.items()
            if not pd.isna(value)
        }
    lines = (
        f" {json.dumps(name)}: {{\n"
        + ",\n".join(f"  {json.dumps(method)}: {json.dumps(own)}" for method, own in rows.items())
        + "\n }"
        for name, rows in sorted(studies.items())
    )
    PATH.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
