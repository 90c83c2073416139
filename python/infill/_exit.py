"""The end of the program, which a scheduler's threads must neither delay for ever nor crash.

Each scheduler closes itself at exit. `_stop_stragglers` then deals with what would not end.
"""

import atexit
import ctypes
import signal
import sys
import threading
from collections.abc import Callable
from typing import TypeVar

from infill import _c

A = TypeVar("A")
T = TypeVar("T")

GRACE = 1.0
"""How many seconds the work that has started gets to end, when the program is in a hurry."""

live_schedulers: set[object] = set()
"""The schedulers whose threads may still call Python."""

_in_users_code: set[int] = set()  # These are the identities of threads.
_was_interrupted = False


def call_stoppably(function: Callable[[A], T], argument: A) -> T:
    """Calls a user's closure or callback, which gets `SystemExit` if it outlasts the program."""
    thread = threading.get_ident()
    try:
        _in_users_code.add(thread)
        return function(argument)
    finally:
        _in_users_code.discard(thread)


def is_abnormal() -> bool:
    """Returns whether the program is ending because of Ctrl-C or an uncaught exception."""
    if _was_interrupted:
        return True
    # Python leaves an uncaught exception here. So do its prompt and some test runners, which carry
    # on afterwards, but only one that ends a program has passed through the outermost frame.
    trace = getattr(sys, "last_traceback", None)
    return trace is not None and trace.tb_frame.f_back is None and not hasattr(sys, "ps1")


def note_interrupt() -> None:
    """Makes the process end by SIGINT, for a Ctrl-C that came after Python had chosen a status."""
    global _was_interrupted
    _was_interrupted = True
    libc = ctypes.CDLL(None)
    libc["__cxa_atexit"](libc["raise"], ctypes.c_void_p(signal.SIGINT), None)


@atexit.register  # It is registered before any scheduler's own handler, and so runs after them all.
def _stop_remaining_threads() -> None:
    if not live_schedulers or _c.Handle.are_inherited:
        return
    stop_calling_back = _c.function("stop_calling_back")
    stop_calling_back(0)
    # Python would end these threads wherever they are, and inside PyTorch that aborts the process.
    # An exception gets them out in good order, unless they are blocked.
    for thread in _in_users_code.copy():
        ctypes.pythonapi.PyThreadState_SetAsyncExc(
            ctypes.c_ulong(thread), ctypes.py_object(SystemExit)
        )
    stop_calling_back(round(GRACE * 1e9))
