"""Running independent parts of a fit side by side. Results never depend on the thread count."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import joblib

Part = TypeVar("Part")
Result = TypeVar("Result")

# Below this many rows, starting threads costs more than it saves.
_LEAST_ROWS = 50_000


def in_threads(work: Callable[[Part], Result], parts: Iterable[Part], n_rows: int) -> list[Result]:
    if n_rows < _LEAST_ROWS or n_threads() == 1:
        return [work(part) for part in parts]
    with ThreadPoolExecutor(n_threads()) as pool:
        return list(pool.map(work, parts))


def n_threads() -> int:
    """All cores, unless OMP_NUM_THREADS says fewer, as it does in joblib's worker processes."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return min(int(asked), _cores()) if asked.isdecimal() and int(asked) else _cores()


@cache
def _cores() -> int:
    return int(joblib.cpu_count())
