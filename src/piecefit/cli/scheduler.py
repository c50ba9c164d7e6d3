"""The --scheduler flag: a Dask cluster that someone else has started."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from piecefit.cli import terminal
from piecefit.errors import OptionError, PiecefitError

_SECONDS_TO_ANSWER = 10.0


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """Yield a client that is Dask's current one, or None without an address."""
    if address is None:
        yield None
        return
    try:
        import distributed
    except ImportError:
        raise OptionError(
            "--scheduler needs Dask: pip install 'dask[dataframe,distributed]'"
        ) from None
    with _client(distributed, address) as client:
        _check_workers(client)
        try:
            yield client
        except distributed.KilledWorker:
            raise PiecefitError(
                "Several workers died on one task, perhaps for lack of memory. See their logs."
            ) from None
        except distributed.client.FutureCancelledError as error:
            raise PiecefitError(f"The cluster gave up the work: {error.reason}.") from None


@contextmanager
def joblib_on(address: str | None) -> Iterator[None]:
    """Send joblib's work to the cluster, if there is one."""
    if address is None:
        yield
        return
    import joblib

    with connected(address), joblib.parallel_config(backend="dask"):
        yield


def _client(distributed: Any, address: str) -> Any:
    # Without a port or a host, Dask would choose its own.
    host, _, port = address.rpartition("://")[2].rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 2**16):
        raise OptionError(f"--scheduler needs an address such as tcp://host:8786, not {address!r}.")
    try:
        return distributed.Client(address, timeout=_SECONDS_TO_ANSWER)
    except OSError:
        raise OptionError(
            f"No Dask scheduler answered at {address} within {_SECONDS_TO_ANSWER:g} seconds."
        ) from None
    except (ValueError, TypeError, RuntimeError) as error:
        raise OptionError(f"Cannot connect to a Dask scheduler at {address}: {error}") from None


def _check_workers(client: Any) -> None:
    # A lambda travels whole, whereas a function of ours would have to be imported there.
    has_piecefit = client.run(lambda: find_spec("piecefit") is not None)
    if lacking := [worker for worker, has in has_piecefit.items() if not has]:
        raise OptionError(f"The worker at {lacking[0]} lacks piecefit. Install it on every worker.")
    if not has_piecefit:
        terminal.notice("The cluster has no workers yet. Waiting for one.")
        client.wait_for_workers(1)
