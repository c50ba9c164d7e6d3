"""Writing a file so that a failure leaves its old contents in place."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[TextIO]:
    """Yield a text stream whose contents replace `path` once the block ends without error."""
    if Path(path).exists() and not Path(path).is_file():
        # A pipe or a device must be written to, never swapped for a file.
        with _blaming(path), Path(path).open("w", encoding="utf-8", newline="") as stream:
            yield stream
        return
    destination = Path(path).resolve()
    if destination.exists() and not os.access(destination, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))
    draft = destination.with_name(f".piecefit-{secrets.token_hex(6)}.tmp")
    try:
        with _blaming(path, draft):
            with draft.open("x", encoding="utf-8", newline="") as stream:
                if destination.exists():
                    shutil.copymode(destination, draft)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(destination)
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def _blaming(path: str | os.PathLike[str], draft: Path | None = None) -> Iterator[None]:
    """Name `path` in an error that names no file, or only the draft."""
    try:
        yield
    except OSError as error:
        if error.errno is None or error.filename not in (None, draft and os.fspath(draft)):
            raise  # The block's own trouble with some other file.
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
