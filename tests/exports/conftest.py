import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def psql():
    """Run a script in a PostgreSQL server of our own, which listens only in a private folder."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    if not (initdb := next(filter(None, found), None)):
        pytest.skip("PostgreSQL is not installed")
    programs = Path(initdb).resolve().parent
    # The server refuses to run as root.
    user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments, script=None):
            command = [programs / program, *arguments]
            text = {"capture_output": True, "encoding": "utf-8", "input": script}
            done = subprocess.run(command, user=user, cwd=folder, **text)
            assert not done.returncode, done.stderr[:2000]
            return done.stdout

        run("initdb", "-D", "data", "-U", "tester", "-E", "UTF8", "--no-locale", "--no-sync")
        server = f"-k {folder} -c listen_addresses= -c fsync=off -c jit=off"
        run("pg_ctl", "-D", "data", "-o", server, "-l", "log", "-w", "start")
        client = ["-h", folder, "-U", "tester", "-d", "postgres", "-qAtX", "-v", "ON_ERROR_STOP=1"]
        yield lambda script: run("psql", *client, script=f"\\encoding UTF8\n{script}")
        run("pg_ctl", "-D", "data", "-m", "immediate", "stop")
