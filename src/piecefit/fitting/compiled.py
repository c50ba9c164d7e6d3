"""Compiling a kernel."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

Kernel = TypeVar("Kernel", bound=Callable[..., Any])


def kernel(function: Kernel) -> Kernel:
    try:
        return numba.njit(cache=True, nogil=True)(function)
    except RuntimeError:  # No cache folder is writable, so each process compiles anew.
        return numba.njit(nogil=True)(function)
