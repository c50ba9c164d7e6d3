from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


@pytest.fixture(scope="session", autouse=True)
def _no_notice_of_compiling():
    """It would fall to whichever test first needs a kernel."""
    from piecefit.fitting import compiled

    compiled._notice.is_given = True


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and peers' results that sits beside the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("../shared/data is absent; it is not part of the repository")
    return folder


@pytest.fixture(scope="session")
def cluster():
    """Two worker processes on loopback. A test connects with `distributed.Client(cluster)`."""
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as started:
        yield started
