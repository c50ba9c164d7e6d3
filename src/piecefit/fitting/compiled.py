"""Compiling kernels, and telling the user why a first fit is slow."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numba
from numba.core import event

Kernel = TypeVar("Kernel", bound=Callable[..., Any])

logger = logging.getLogger("piecefit")


def kernel(function: Kernel) -> Kernel:
    return _compiled(function)


def summing_kernel(function: Kernel) -> Kernel:
    """Its sums may be added in another order, though always the same, to use vector registers."""
    return _compiled(function, fastmath={"reassoc", "contract"})


def _compiled(function: Kernel, **options: Any) -> Kernel:
    compile_with = partial(numba.njit, function, nogil=True, no_cfunc_wrapper=True, **options)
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
