"""Compiling the few loops that NumPy cannot express."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F) -> F:
    """Compile on first call, run without the GIL, and keep the machine code for the next process."""
    try:
        return cast(F, njit(function, cache=True, nogil=True))
    except RuntimeError:
        # Neither the install nor the home folder is writable, so each process compiles anew.
        return cast(F, njit(function, nogil=True))
