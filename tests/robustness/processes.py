"""Run the command line in a process of its own, under caps on memory and processor time."""

import os
import subprocess
import sys

import pytest

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")

# The cap is on the data segment, since threads reserve far more address space than they use.
_SCRIPT = """
import resource, sys
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_DATA, ({megabytes} * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, ({seconds},) * 2)
from piecefit.cli import main
{prelude}
main(sys.argv[1:])
"""
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")


def run(folder, command, *, megabytes=1000, seconds=20, prelude="", **options):
    script = _SCRIPT.format(megabytes=megabytes, seconds=seconds, prelude=prelude)
    options = {"stdout": subprocess.PIPE, "env": os.environ | ONE_THREAD} | options
    arguments = [sys.executable, "-c", script, *command.split()]
    return subprocess.run(arguments, cwd=folder, stderr=subprocess.PIPE, text=True, **options)


def refusal(folder, command, **options):
    """Return the one message of a command that must fail."""
    done = run(folder, command, **options)
    assert (done.returncode, done.stderr.count("Error: ")) == (1, 1), done.stderr
    assert "Traceback" not in done.stderr
    return done.stderr.partition("Error: ")[2]
