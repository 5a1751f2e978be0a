"""Compiling the few loops that NumPy cannot express.

The first command after installing waits for the compiler. So these functions hold plain loops and little else: in one
of them, an assignment to a slice or a call such as `np.sort` takes seconds to compile.
"""

import logging
import threading
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

log = logging.getLogger(__name__)

F = TypeVar("F", bound=Callable[..., Any])

# A check for division by zero would keep a loop from being vectorised.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_waiting: list[Any] = []
_lock = threading.Lock()


@cache
def _announce() -> None:
    from numba.core import event

    class Notice(event.Listener):  # type: ignore[misc]
        on_start = staticmethod(lambda _: _say_once())
        on_end = staticmethod(lambda _: None)

    event.register("numba:compile", Notice())


@cache
def _say_once() -> None:
    log.info("compiling for this machine, which takes some seconds, usually only once")


def compiled(function: F) -> F:
    """Compile on first call, run without the GIL, and keep the machine code for the next process.

    Numba is slow to import, so the first call of any such function puts the compiled ones in their places.
    """
    _waiting.append(function)

    def first_call(*arguments: Any) -> Any:
        from numba import njit

        with _lock:
            _announce()
            while _waiting:
                plain = _waiting.pop()
                try:
                    plain.__globals__[plain.__name__] = njit(plain, cache=True, **_OPTIONS)
                except RuntimeError:
                    # Neither the install nor the home folder is writable, so each process compiles anew.
                    plain.__globals__[plain.__name__] = njit(plain, **_OPTIONS)
        return function.__globals__[function.__name__](*arguments)

    return cast(F, first_call)
