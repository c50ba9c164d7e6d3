"""Running independent parts of a job side by side. Results never depend on the thread count."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from functools import cache
from typing import TypeVar

Part = TypeVar("Part")
Result = TypeVar("Result")

# Below this many rows, waking threads costs more than it saves.
_LEAST_ROWS = 50_000
_N_PROCESSORS = os.cpu_count() or 1
_is_nested = ContextVar("is_nested", default=False)


def in_threads(work: Callable[[Part], Result], parts: Iterable[Part], n_rows: int) -> list[Result]:
    """`n_rows` measures the whole job: a row that is visited ten times counts as ten."""
    return list(as_ready(work, parts, n_rows))


def as_ready(
    work: Callable[[Part], Result], parts: Iterable[Part], n_rows: int
) -> Iterator[Result]:
    """Yield the results in order, so that a caller who adds them up need not hold them all."""
    parts = list(parts)
    if n_rows < _LEAST_ROWS or len(parts) < 2 or _is_nested.get() or n_threads() == 1:
        yield from map(work, parts)
        return
    # NumPy keeps its error state in the context, which another thread would lack.
    context, pool = copy_context(), _pool(n_threads() - 1, os.getpid())
    context.run(_is_nested.set, True)
    waiting, results = deque(enumerate(parts)), {n: Future[Result]() for n in range(len(parts))}

    def take() -> bool:
        try:
            number, part = waiting.popleft()
        except IndexError:
            return False
        result = results[number]
        try:
            result.set_result(context.copy().run(work, part))
        except BaseException as error:
            waiting.clear()
            result.set_exception(error)
        return True

    for _ in range(min(n_threads(), len(parts)) - 1):
        pool.submit(lambda: all(iter(take, False)))
    try:
        for number in range(len(parts)):
            # The caller works too, since a sleeping thread is slow to wake.
            while not results[number].done() and take():
                pass
            yield results[number].result()
            del results[number]
    finally:
        waiting.clear()


@cache
def _pool(size: int, process: int) -> ThreadPoolExecutor:
    """New threads take milliseconds to reach other cores. A forked `process` needs its own."""
    return ThreadPoolExecutor(size, "piecefit-worker")


def n_threads() -> int:
    """All cores, unless OMP_NUM_THREADS says fewer, as it does in joblib's worker processes."""
    return min(thread_limit() or _cores(), _cores())


def thread_limit() -> int | None:
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return min(int(asked), _N_PROCESSORS) if asked.isdecimal() and int(asked) else None


@cache
def _cores() -> int:
    import joblib  # It knows a container's quota. Small predictions must not wait for it.

    return int(joblib.cpu_count())
