"""Results go to standard output; notices, progress and errors go to standard error."""

import io
import json
import logging
import os
import shutil
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

_log = logging.getLogger("piecefit")

_SECONDS_BETWEEN_LINES = 5.0
_NARROWEST, _WIDEST = 40, 100
INTERRUPTED = 130

_collectors: list[list[str]] = []


def prepare_streams() -> None:
    # Python has None for a stream that the caller closed, as with 2>&-.
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open("w", encoding="utf-8"))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


@contextmanager
def quiet_interrupts() -> Iterator[None]:
    """Unwind on a request to stop as on Ctrl-C, so that temporary files are removed.

    DuckDB and typer turn the interrupt into errors of their own, so remember that it came.
    """
    received: list[int] = []

    def interrupt(number: int, _: object) -> None:
        # A supervisor may signal both the process and its group, which must not stop the clean-up.
        is_echo = bool(received and number != signal.SIGINT and sys.exception())
        received.append(number)
        if not is_echo:
            raise KeyboardInterrupt

    # A signal that is ignored, as under nohup, stays so.
    before = {
        number: signal.signal(number, interrupt)
        for number in signal.Signals
        if number.name in ("SIGINT", "SIGTERM", "SIGHUP")
        and signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler)
        and threading.current_thread() is threading.main_thread()
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        if received:
            sys.exit(128 + received[0])


def result(text: str) -> None:
    try:
        print(text, flush=True)
    except OSError as error:
        # Python flushes again at exit, and would then report the same fault with a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise OSError(error.errno, error.strerror, "standard output") from None


def program(text: str) -> None:
    """Write UTF-8 whatever the terminal uses, since an escaped name would be another name."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    result(text.removesuffix("\n"))


def width() -> int:
    """That of the terminal, within what reads well; a file or a pipe gets the most."""
    columns = shutil.get_terminal_size().columns if sys.stdout.isatty() else _WIDEST
    return min(max(columns, _NARROWEST), _WIDEST)


def json_result(document: Any) -> None:
    """JSON has no NaN or infinity, so they become null."""
    result(json.dumps(json.loads(json.dumps(document), parse_constant=lambda _: None), indent=2))


def notice(text: str) -> None:
    print(_inert(text), file=sys.stderr, flush=True)


def note(text: str) -> None:
    """A notice about the data or the fit, which a report repeats."""
    for notes in _collectors:
        notes.append(text[:1].upper() + text[1:])
    notice(f"Note: {text}")


@contextmanager
def collecting() -> Iterator[list[str]]:
    _collectors.append([])
    try:
        yield _collectors[-1]
    finally:
        _collectors.pop()


def fail(message: str) -> NoReturn:
    notice(f"Error: {message}")
    sys.exit(1)


@contextmanager
def notices() -> Iterator[None]:
    """Print each distinct warning once, as a plain note."""
    seen = set()

    def once(message: object, *_: object, **__: object) -> None:
        if str(message) not in seen:
            seen.add(str(message))
            note(str(message).replace("`max_parameters`", "--max-parameters"))

    with warnings.catch_warnings(), _listening(logging.WARNING, once):
        warnings.showwarning = once
        yield


@contextmanager
def progress(title: str, in_place: bool = True) -> Iterator[None]:
    """Show the latest step of long work: in place on a terminal, else as an occasional line.

    Work that prints results cannot show it in place, since rich then takes over standard output.
    """
    if in_place and sys.stderr.isatty():
        from rich.console import Console
        from rich.text import Text

        with (
            Console(stderr=True).status(Text(title)) as status,
            _listening(logging.INFO, lambda step: status.update(Text(_inert(f"{title}: {step}")))),
        ):
            yield
        return

    last_line = time.monotonic()

    def report(step: str) -> None:
        nonlocal last_line
        if time.monotonic() - last_line >= _SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            notice(f"{title}: {step}")

    with _listening(logging.INFO, report):
        yield


class _Relay(logging.Handler):
    def __init__(self, level: int, receive: Callable[[str], object]) -> None:
        super().__init__(level)
        self._receive = receive

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno == self.level:
            self._receive(record.getMessage())


@contextmanager
def _listening(level: int, receive: Callable[[str], object]) -> Iterator[None]:
    relay, previous = _Relay(level, receive), _log.level
    _log.addHandler(relay)
    _log.setLevel(level)
    try:
        yield
    finally:
        _log.removeHandler(relay)
        _log.setLevel(previous)


def _inert(text: str) -> str:
    from piecefit.model.wording.spelling import printable

    return printable(text)
