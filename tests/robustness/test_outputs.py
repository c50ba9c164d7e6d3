import errno
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import piecefit
from piecefit.cli import main
from piecefit.errors import OptionError
from tests.robustness.processes import ONE_THREAD, linux_only, refusal, run

FIT, CURVE = "fit data.csv --max-pieces 1", "curve data.csv --breaks 0"
COMPARE = "compare data.csv --methods m5 --jobs 1 --cv 2"
# The last word of each command is its output.
WRITERS = [
    f"{FIT} -o old.json",
    f"{FIT} --cv 2 --report old.html",
    f"{CURVE} -o old.json",
    f"{CURVE} --estimates old.csv",
    f"{CURVE} --plot old.png",
    f"{CURVE} --report old.html",
    f"{COMPARE} -o old.csv",
    f"{COMPARE} --report old.html",
    "predict model.json data.csv -o old.csv",
    "calibrate model.json data.csv -o old.json",
    *(f"export model.json -o old.{end}" for end in ("py", "c", "sql", "xlsx", "onnx")),
]


def _status(command):
    with pytest.raises(SystemExit) as stopped:
        main(command.split())
    return stopped.value.code


def _contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def _fill_the_disk(_):
    raise OSError(errno.ENOSPC, "No space left on device")


def _interrupt(_):
    raise KeyboardInterrupt


@pytest.mark.parametrize(("fault", "status"), [(_fill_the_disk, 1), (_interrupt, 130)])
@pytest.mark.parametrize("command", [*WRITERS, f"{FIT} --path ."])
def test_a_failed_write_leaves_every_file_alone(
    folder, monkeypatch, capsys, command, fault, status
):
    name = "1-parameters.json" if "--path" in command else command.split()[-1]
    Path(name).write_text("old")
    before = _contents(folder)
    monkeypatch.setattr(os, "fsync", fault)
    assert _status(command) == status
    assert _contents(folder) == before
    assert (f"Error: {name}: No space left" in capsys.readouterr().err) == (status == 1)


@linux_only
def test_a_write_that_the_system_cuts_short(folder):
    Path("old.py").write_text("old")
    before = _contents(folder)
    prelude = "sys.dont_write_bytecode = True; resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50))"
    assert "old.py: File too large" in refusal(
        folder, "export model.json -o old.py", prelude=prelude
    )
    assert _contents(folder) == before


@pytest.mark.parametrize(
    ("command", "source"),
    [
        (command, name)
        for command in WRITERS
        for name in ("data.csv", "model.json")
        if name in command
    ]
    + [
        (f"{FIT} --test model.json -o old.json", "model.json"),
        (f"{COMPARE} --resume old.jsonl", "data.csv"),
        ("export model.json --rows data.csv -o old.xlsx", "data.csv"),
    ],
)
def test_an_input_is_no_output_under_any_name(folder, capsys, command, source):
    Path(command.split()[-1]).hardlink_to(source)
    assert _status(command) == 1
    assert "it is also an input" in capsys.readouterr().err


def test_redirected_input_is_no_output(folder, monkeypatch, capsys):
    with Path("data.csv").open() as stream:
        monkeypatch.setattr(sys, "stdin", stream)
        assert _status("predict model.json - -o data.csv") == 1
    assert "it is also an input" in capsys.readouterr().err


@linux_only
def test_a_loop_of_links_is_refused(folder, capsys):
    Path("loop").symlink_to("loop")
    assert _status("predict model.json data.csv -o loop") == 1
    assert "its links form a loop" in capsys.readouterr().err


@linux_only
@pytest.mark.parametrize(
    "command", ["--help", "predict model.json data.csv", "export model.json --to c -o /dev/stdout"]
)
def test_a_closed_pipe_is_quiet(folder, command):
    reader, writer = os.pipe()
    os.close(reader)
    done = run(folder, command, stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, "")


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_a_closed_stream_loses_no_work(folder, monkeypatch, stream):
    monkeypatch.setattr(sys, stream, None)
    assert _status(f"{FIT} -o new.json") == 0
    assert piecefit.load("new.json").schema.target.name == "y"
    getattr(sys, stream).close()


def test_an_interrupt_that_becomes_another_error_is_quiet(folder, monkeypatch, capsys):
    def load_as_duckdb_would(_):
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            raise RuntimeError("Query interrupted") from None

    monkeypatch.setattr(piecefit, "load", load_as_duckdb_would)
    # A job in the background starts with interrupts ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert _status("show model.json") == 130
    finally:
        signal.signal(signal.SIGINT, before)
    assert not capsys.readouterr().err.strip()


@linux_only
@pytest.mark.slow
def test_a_read_only_install_without_a_home(folder):
    install, blocked = folder / "install", folder / "install" / "piecefit" / "__pycache__"
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(piecefit.__file__).parent, install / "piecefit", ignore=ignore)
    # A file in a folder's place stops even the superuser, whom permissions would not.
    for package in install.rglob("__init__.py"):
        package.with_name("__pycache__").touch()
    before = _contents(install)
    variables = ONE_THREAD | {"PYTHONPATH": str(install), "HOME": str(blocked / "home")}
    command = [sys.executable, "-m", "piecefit", *CURVE.split(), "--plot", "plot.png"]
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert Path("plot.png").read_bytes().startswith(b"\x89PNG")
    assert _contents(install) == before


@linux_only
def test_standard_output_by_name_adds_to_a_log(folder):
    Path("log").write_text("earlier\n")
    with Path("log").open("a") as log:
        run(folder, "predict model.json data.csv -o /dev/stdout", stdout=log)
    assert Path("log").read_text().startswith("earlier\nprediction\n0.0\n2.0\n")


@pytest.mark.parametrize(
    "command",
    [
        "fit absent.csv -o new.tsv",
        "curve absent.csv -o new.csv",
        "curve absent.csv --estimates new.json",
        "curve absent.csv --by g --summary new.html",
        "calibrate model.json absent.csv -o new.py",
        "predict model.json absent.csv -o new.json",
        "export absent.json --to sql -o new.csv",
        "compare absent.csv --resume new.csv",
    ],
)
def test_an_ending_of_another_format_is_refused_before_reading(folder, capsys, command):
    assert _status(command) == 1
    assert "its name cannot end in" in capsys.readouterr().err


def test_python_replaces_no_file_of_another_format(folder):
    before, model = _contents(folder), piecefit.load("model.json")
    with pytest.raises(OptionError, match=r"Cannot replace data\.csv"):
        model.save("data.csv")
    with pytest.raises(OptionError, match=r"Cannot replace model\.json"):
        piecefit.export(model, "sql", "model.json")
    table = piecefit.read_table("data.csv")
    with pytest.raises(OptionError, match=r"Cannot replace data\.csv"):
        piecefit.write_report(model, table[["x"]], table["y"], "data.csv")
    assert _contents(folder) == before


@linux_only
@pytest.mark.parametrize(("data", "copy"), [("data.csv", "sample.csv"), ("-", "input")])
def test_a_temporary_copy_that_cannot_be_written_is_named(folder, data, copy):
    prelude = "sys.dont_write_bytecode = True; resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50))"
    text = Path("data.csv").read_text()
    message = refusal(folder, f"predict model.json {data}", prelude=prelude, input=text)
    assert f"/{copy}: File too large" in message


# The signal comes in a query that would never end, beside a copy of the input and a draft.
STOPPED = """
import os, signal, threading
from piecefit.cli.commands import predict
from piecefit.tables.formats.sources import connect

def tables_of(file, _):
    yield file.whole()
    database = connect()
    threading.Timer(0.1, os.kill, (os.getpid(), {number})).start()
    database.execute("SELECT sum(hash(range)) FROM range(1000000000000000)").fetchall()

predict.tables_of = tables_of
signal.signal({number}, signal.SIG_DFL)
"""


@linux_only
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_request_to_stop_leaves_no_copy(folder, monkeypatch, name):
    monkeypatch.setenv("TMPDIR", str(folder))
    before, number = _contents(folder), signal.Signals[name].value
    command, text = "predict model.json - -o new.csv", Path("data.csv").read_text()
    done = run(folder, command, prelude=STOPPED.format(number=number), input=text)
    assert (done.returncode, done.stderr.strip()) == (128 + number, "")
    assert _contents(folder) == before


@linux_only
def test_a_repeated_signal_does_not_stop_the_clean_up(folder, monkeypatch):
    def load(_):
        try:
            signal.raise_signal(signal.SIGTERM)
        finally:
            signal.raise_signal(signal.SIGTERM)
            Path("data.csv").unlink()

    monkeypatch.setattr(piecefit, "load", load)
    assert _status("show model.json") == 143
    assert not Path("data.csv").exists()
