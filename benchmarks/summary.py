"""One line per method over many tables."""

import numpy as np
import pandas as pd

from benchmarks.stored import STORED

BASELINES = ("m5p", "cubist", "ols")


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    """Ratios are geometric means of RMSE. One that would leave out a table is left blank."""
    errors = results.pivot(index="table", columns="method", values="rmse")
    baselines = {
        name: errors[label]
        for name in BASELINES
        for label in (name + STORED, name)  # The later wins: a run beside ours.
        if label in errors
    }
    lines = []
    for method, rows in results.groupby("method", sort=False):
        tables = rows["table"]
        ratios = {name: (errors[method] / base)[tables] for name, base in baselines.items()}
        line = {"method": method, "tables": len(rows)}
        for name, ratio in ratios.items():
            line[f"RMSE / {name}"] = np.exp(np.log(ratio).mean(skipna=False))
        for name in ("cubist", "ols"):
            if name in ratios and (ratio := ratios[name]).notna().all():
                line[f"worst / {name}"] = f"{ratio.max():.3f} ({ratio.idxmax()})"
        line["mean RRMSE"] = rows["rrmse"].mean()
        line["mean pieces"] = rows["pieces"].mean()
        line["mean parameters"] = rows["parameters"].mean()
        line["total CPU s"] = rows["fit_cpu_seconds"].sum()
        line["total wall s"] = rows["fit_wall_seconds"].sum(skipna=False)
        lines.append(line)
    return pd.DataFrame(lines)
