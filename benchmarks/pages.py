"""Write the results file's figures into the README and the manual, between their marks."""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from benchmarks.results import recorded

ROOT = Path(__file__).resolve().parents[1]
PAGES = "README.md", "docs/benchmarks.md"
_BLOCK = re.compile(r"(<!-- results: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)

Studies = Mapping[str, Mapping[str, Mapping[str, Any]]]
_TUNED, _SMOOTH = "LightGBM, tuned", "auto:transitions=smooth"
_KINDS = "real numbers", "real classes", "real counts"
_THESIS = {
    "auto": "Default",
    _SMOOTH: "Smooth",
    "functional-tree": "Functional tree",
    "emprr": "EMPRR",
    "m5": "M5'",
    "m5rules": "M5Rules",
    "mars": "MARS",
    "hist-gradient-boosting (stored)": "scikit-learn's histogram boosting",
    "m5p (stored)": "Weka M5P",
    "cubist (stored)": "Cubist",
    "pilot (stored)": "PILOT",
    "cubist-8 (stored)": "Cubist, at most 8 rules",
    "earth-degree2 (stored)": "R earth, degree 2",
    "ols (stored)": "Least squares",
}
_LARGE = {
    **{name: label for name, label in _THESIS.items() if "stored" not in name},
    "seco": "SeCoReg",
    "ensemble": "Boosted rules",
    "pclass": "Pseudo-classes",
}
_FAMILIES = {
    "friedman": "auto",
    "mixed": "auto",
    "classes": "classifier",
    "counts": "auto:loss=poisson",
    "amounts": "auto:loss=gamma",
}


def _table(headings: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    first, *others = headings
    lines = [[first, *others], ["---", *["---:"] * len(others)], *rows]
    return "".join(f"| {' | '.join(cells)} |\n".replace("|  |", "| |") for cells in lines)


def _cell(rows: Iterable[Mapping[str, Any]], measure: str, form: str) -> str:
    return ", ".join(format(row[measure], form) for row in rows if measure in row)


def _span(values: Iterable[float], form: str) -> str:
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(format(end, form) for end in (ordered[0], ordered[-1])))


def _large(studies: Studies, table: str, n_rows: int, n_threads: int = 2) -> Mapping[str, Any]:
    return studies[f"{table}, rows {n_rows}, threads {n_threads}"]


def accuracy(studies: Studies) -> str:
    def row(label: str, method: str) -> list[str]:
        own = [studies[kind][method] for kind in _KINDS]
        cells = [f"{each['loss / LightGBM']:.2f}" for each in own]
        for n, (kind, each) in enumerate(zip(_KINDS, own, strict=True)):
            is_partial = each["tables"] < studies[kind][_TUNED]["tables"]
            cells[n] += f" ({each['tables']} tables)" * is_partial
        sizes = (float(f"{each['mean parameters']:.2g}") for each in own)
        return [label, *cells, _span(sizes, ",.0f")]

    kinds = "numbers", "classes", "counts and amounts"
    counts = (studies[kind][_TUNED]["tables"] for kind in _KINDS)
    headings = (f"{count} of {kind}" for count, kind in zip(counts, kinds, strict=True))
    methods = {"**piecefit**": "120", _TUNED: _TUNED, "EBM": "EBM", "GLM": "GLM"}
    return _table(["", *headings, "Mean parameters"], (row(*own) for own in methods.items()))


def headline(studies: Studies) -> str:
    ours, cubist = (studies["thesis, folds 10"][name] for name in ("auto", "cubist (stored)"))
    own, peer = (studies["thesis, folds 1"][name]["total wall s"] for name in ("auto", "cubist"))

    def span(n_rows: int, measure: str, form: str) -> str:
        rows = (_large(studies, table, n_rows)[method] for table, method in _FAMILIES.items())
        return _span((row[measure] for row in rows), form)

    sizes = f"{ours['mean parameters'] / cubist['mean parameters']:.2f}"
    rows = [
        ["Error on the 20 tables of the EMPRR thesis", f"{ours['RMSE / cubist']:.2f} of Cubist's"],
        ["Parameters there", f"{sizes} of Cubist's"],
        ["Time to fit them", f"{own / peer:.1f} times Cubist's"],
        ["Time to fit 100,000 rows", f"{span(100_000, 'time / peer', '.1f')} of LightGBM's"],
        ["Time to fit 1,000,000 rows", f"{span(1_000_000, 'time / peer', '.1f')} of LightGBM's"],
        ["Rows predicted a second", f"{span(1_000_000, 'rate / peer', '.0f')} times LightGBM's"],
    ]
    return _table(["The default learner", "On two cores"], rows)


def real(studies: Studies) -> str:
    columns = {
        "Tables": ("tables", "d"),
        "Loss / LightGBM": ("loss / LightGBM", ".3f"),
        "Worst table / GLM": ("worst / GLM", ".3f"),
        "Mean parameters": ("mean parameters", ",.0f"),
        "Median lines printed": ("median lines", ".0f"),
        "Most lines": ("most lines", ".0f"),
    }
    rows = [
        [
            kind.removeprefix("real ").capitalize() * (number == 0),
            {"120": "**Default**"}.get(
                name, f"`max_parameters={name}`" if name.isdigit() else name
            ),
            *(_cell([own], *column) for column in columns.values()),
        ]
        for kind in _KINDS
        for number, (name, own) in enumerate(studies[kind].items())
    ]
    return _table(["Target", "Method", *columns], rows)


def thesis(studies: Studies) -> str:
    columns = {
        "RMSE / Cubist": ("RMSE / cubist", ".3f"),
        "RMSE / Weka M5P": ("RMSE / m5p", ".3f"),
        "Worst table / Cubist": ("worst / cubist", "s"),
        "Worst table / least squares": ("worst / ols", "s"),
        "Pieces": ("mean pieces", ",.1f"),
        "Parameters": ("mean parameters", ",.0f"),
    }
    found = studies["thesis, folds 10"]
    rows = [
        [_THESIS[name], *(_cell([found[name]], *column) for column in columns.values())]
        for name in sorted(_THESIS, key=lambda name: found[name]["RMSE / cubist"])
    ]
    return _table(["Method", *columns], rows)


def times(studies: Studies) -> str:
    found = studies["thesis, folds 1"]
    peer = found["cubist"]["total wall s"]
    rows = (
        [_LARGE[name], f"{own['total wall s'] / peer:.2f}"]
        for name, own in found.items()
        if name in _LARGE
    )
    return _table(["Method", f"Time / Cubist's {peer:.1f} s"], rows)


def default(studies: Studies) -> str:
    def row(table: str, method: str) -> list[str]:
        own = [_large(studies, table, n_rows)[method] for n_rows in (100_000, 1_000_000)]
        columns = ("time / peer", ".2f"), ("rate / peer", ".0f"), ("speed-up", ".2f")
        return [f"`{table}`", f"`{method}`", *(_cell(own, *column) for column in columns)]

    headings = "Fit time / LightGBM's", "Rows predicted a second / LightGBM's", "Two cores / one"
    return _table(["Table", "Method", *headings], (row(*own) for own in _FAMILIES.items()))


def learners(studies: Studies) -> str:
    columns = {
        "Fit time / LightGBM's": ("time / peer", ".2f"),
        "Test RMSE": ("test RMSE", ".2f"),
        "Rows predicted a second / LightGBM's": ("rate / peer", ".0f"),
        "Memory": ("memory / input", ".1f"),
    }
    found = [_large(studies, table, 1_000_000) for table in ("friedman", "mixed")]
    rows = [
        [label, *(_cell((own[name] for own in found), *column) for column in columns.values())]
        for name, label in (_LARGE | {"lightgbm": "LightGBM, 100 trees"}).items()
    ]
    return _table(["", *columns], rows)


BLOCKS: dict[str, Callable[[Studies], str]] = {
    own.__name__: own for own in (accuracy, headline, real, thesis, times, default, learners)
}


def filled(page: str) -> str:
    studies, text = recorded(), (ROOT / page).read_text(encoding="utf-8")
    return _BLOCK.sub(lambda found: f"{found[1]}\n{BLOCKS[found[2]](studies)}\n{found[3]}", text)


if __name__ == "__main__":
    for name in PAGES:
        (ROOT / name).write_text(filled(name), encoding="utf-8")
