"""Compiling kernels, and telling the user why a first fit is slow."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numba
from numba.core import event

Kernel = TypeVar("Kernel", bound=Callable[..., Any])

# This notice says nothing about a fit, so it stays out of the notes that reports collect.
logger = logging.getLogger("piecefit.compiling")
logger.propagate = False

# Without checks for division by zero, and a wrapper for C, there is less to compile.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Kernel) -> Kernel:
    return _compiled(function)


def helper(function: Kernel) -> Kernel:
    """For what only kernels call. It needs no wrapper for Python, and so compiles sooner."""
    return numba.njit(function, no_cpython_wrapper=True, **_OPTIONS)


def summing_kernel(function: Kernel) -> Kernel:
    """Its sums may be added in another order, though always the same, to use vector registers."""
    return _compiled(function, fastmath={"reassoc", "contract"})


def _compiled(function: Kernel, **options: Any) -> Kernel:
    compile_with = partial(numba.njit, function, **_OPTIONS, **options)
    try:
        return compile_with(cache=True)
    except RuntimeError:  # No cache folder is writable.
        _notice.is_kept = False
        return compile_with()


class _Notice(event.Listener):
    """numba sends this event only for what is not in its cache."""

    is_kept, is_given = True, False

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].py_func.__module__
        if self.is_given or not module.startswith("piecefit."):
            return
        self.is_given = True
        logger.warning(
            "Compiling this method for your machine, which takes a few seconds. %s",
            "That is done only once."
            if self.is_kept
            else "Set NUMBA_CACHE_DIR to a writable folder, and it is done only once.",
        )

    def on_end(self, ended: Any) -> None:
        pass


_notice = _Notice()
event.register("numba:compile", _notice)
