import gzip

import pytest

from piecefit import read_table


@pytest.fixture
def read(tmp_path):
    """Write text or bytes to a file, and read it as a table."""

    def read(content, name="table.csv", **options):
        data = content.encode() if isinstance(content, str) else content
        is_packed = name.lower().endswith(".gz") and isinstance(content, str)
        (tmp_path / name).write_bytes(gzip.compress(data) if is_packed else data)
        return read_table(tmp_path / name, **options)

    return read
