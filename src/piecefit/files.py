"""Writing a file so that a failure leaves its old contents in place."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[TextIO]:
    """Yield a text stream whose contents replace `path` once the block ends without error."""
    if Path(path).exists() and not Path(path).is_file():
        # A pipe or a device must be written to, never swapped for a file.
        with Path(path).open("w", encoding="utf-8", newline="") as stream:
            yield stream
        return
    destination = Path(path).resolve()
    draft = destination.with_name(f".piecefit-{secrets.token_hex(6)}.tmp")
    try:
        with draft.open("x", encoding="utf-8", newline="") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if destination.exists():
            shutil.copymode(destination, draft)
        draft.replace(destination)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)
