"""Run the examples of the README, the manual and the help.

A page's blocks marked `python` run as one program, which must print those marked `text`. The
commands in blocks marked `sh` run too. Others need data or a cluster, so only their flags are
checked.
"""

import contextlib
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.main import get_command

from piecefit.cli import main
from piecefit.cli.app import EXAMPLES, app

ROOT = Path(__file__).parents[2]
PAGES = {
    path.name: path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page, re.MULTILINE | re.DOTALL)


def commands(text):
    lines = re.findall(r"^(?:\$ )?piecefit ([a-z-].*)", text.replace("\\\n", ""), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


def pages_with(language, needle=""):
    found = {name: "\n".join(blocks(page, language)) for name, page in PAGES.items()}
    return [pytest.param(PAGES[n], id=n) for n, text in found.items() if text and needle in text]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """The files that the examples take for granted."""
    folder = tmp_path_factory.mktemp("examples")
    with contextlib.chdir(folder):
        assert status(["demo", "--files"]) == 0
        assert status(["fit", "sales.csv", "-o", "model.json"]) == 0
    return folder


@pytest.fixture
def among_files(files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "work"))


def status(arguments):
    with pytest.raises(SystemExit) as stopped:
        main(arguments)
    return stopped.value.code


def test_the_example_files_replace_none_of_a_users(among_files, capsys):
    Path("sales.csv").unlink()
    Path("plate.csv").write_text("mine")
    assert status(["demo", "--files"]) == 1
    assert "exists already" in capsys.readouterr().err
    assert (Path("plate.csv").read_text(), Path("sales.csv").exists()) == ("mine", False)


@pytest.mark.parametrize("page", pages_with("python"))
def test_python_examples_run_and_print_what_they_show(page, among_files, capsys):
    if "import onnxruntime" in page:
        pytest.importorskip("onnxruntime")
    exec(compile("\n".join(blocks(page, "python")), "example", "exec"), {})
    printed = capsys.readouterr().out
    assert [shown for shown in blocks(page, "text") if shown not in printed] == []


@pytest.mark.parametrize("page", pages_with("sh", "piecefit "))
def test_commands_succeed(page, among_files, capsys):
    for arguments in commands("\n".join(blocks(page, "sh"))):
        if arguments != ["demo", "--files"]:  # That has made the files that are here.
            assert status(arguments) == 0, (arguments, capsys.readouterr().err)


@pytest.mark.parametrize("command", ["", *get_command(app).commands])
def test_help_ends_with_examples_that_succeed(command, among_files, capsys):
    assert status([*command.split(), "--help"]) == 0
    assert capsys.readouterr().out.endswith(f"piecefit {EXAMPLES[command][-1]}\n")
    # The demo has a test of its own, and takes long.
    for example in set(EXAMPLES[command]) - {"demo"}:
        assert status(shlex.split(example)) == 0, capsys.readouterr().err


def test_every_flag_that_a_page_names_exists():
    group = get_command(app)
    parameters = [p for command in [group, *group.commands.values()] for p in command.params]
    known = {flag for p in parameters for flag in [*p.opts, *p.secondary_opts]} | {"--help"}
    # These pages also give the benchmarks' flags.
    others = {"benchmarks.md", "studies.md", "scale.md", "contributing.md"}
    named = {
        (name, flag)
        for name in PAGES.keys() - others
        for flag in re.findall(r"(?<![\w-])--[a-z][a-z-]*", PAGES[name])
    }
    assert len(named) > 100
    assert {(name, flag) for name, flag in named if flag not in known} == set()


def test_the_bike_guide_prints_what_it_shows(shared, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = pd.read_csv(shared / "data" / "real" / "bike-hourly.csv.gz")
    halves = np.where(table["mnth"] <= 6, "2012-first", "2012-second")
    for name, rows in table.groupby(np.where(table["yr"] == 0, "2011", halves)):
        rows.to_csv(f"{name}.csv", index=False)
    for block in blocks(PAGES["life.md"], "console"):
        for arguments in commands(block):
            assert status(arguments) in (0, 3)
        printed = "".join(capsys.readouterr()).splitlines()
        shown = [line for line in block.splitlines() if not line.startswith(("$", "..."))]
        assert [line for line in shown if line not in printed] == []
