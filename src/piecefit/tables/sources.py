"""What every file format provides, and the one place where bytes become text."""

import gzip
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol, TextIO

from piecefit.errors import DataError
from piecefit.model.cells import Cells


class Source(Protocol):
    """An open table. A column is converted only when asked for, so an unused one cannot fail."""

    names: list[str]
    n_rows: int

    def cells(self, name: str, *, categorical: bool = False) -> Cells:
        """Return a column. With `categorical`, its cells are spelled as in the file."""


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Yield a file as text with plain newlines, unpacking it if its name ends in .gz."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as stream:
            yield stream
    except UnicodeDecodeError:
        raise DataError(
            "It is not UTF-8 text. Save it as CSV in UTF-8; a gzipped file's name must end in .gz."
        ) from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise DataError(f"It is not a complete gzip file: {error}.") from None


def check_distinct(names: Sequence[str]) -> None:
    if repeated := [name for name, n in Counter(names).items() if n > 1]:
        raise DataError(f"More than one column is named {repeated[0]!r}. Rename one of them.")
