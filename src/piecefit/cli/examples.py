"""The examples that end each command's help."""

EXAMPLES = {
    "": ["demo", "fit sales.csv --target price -o model.json", "predict model.json new.csv"],
    "demo": ["demo"],
    "fit": [
        "fit sales.csv --target price --cv 3 -o model.json",
        "fit sales.csv --method seco --max-rules 5 --drop age",
    ],
    "curve": [
        "curve growth.csv --x hours --y density --plot growth.png",
        "curve plate.csv --x hours --y density --by well --summary wells.csv",
    ],
    "compare": ["compare sales.csv --target price --methods m5,mars,linear"],
    "predict": ["predict model.json new.csv --keep region -o predictions.csv"],
    "show": ["show model.json --exact"],
    "calibrate": ["calibrate model.json other.csv -o calibrated.json"],
    "export": [
        "export model.json --to sql --table sales",
        "export model.json -o model.xlsx --rows new.csv",
    ],
}


def epilog(command: str) -> str:
    lines = [f"  piecefit {example}" for example in EXAMPLES[command]]
    # The backspace keeps the lines from being wrapped into a paragraph.
    return "\n".join(["\b", "Examples:" if len(lines) > 1 else "Example:", *lines])
