"""Keeps a scheduler's threads from hanging or crashing the program as it exits.

Each scheduler closes itself at exit. `_stop_remaining_threads` then stops the closures and
callbacks that are still running.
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
"""The seconds that running work gets to finish after Ctrl-C or an exception."""

live_schedulers: set[object] = set()
"""The schedulers whose threads may still call Python."""

# Holds the ids of the threads that are inside a user's closure or callback.
_in_users_code: set[int] = set()
_was_interrupted = False


def call_stoppably(function: Callable[[A], T], argument: A) -> T:
    """Calls a user's closure or callback, which gets `SystemExit` if it still runs at exit."""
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
    # Python stores an uncaught exception's traceback in `sys.last_traceback`. The interactive
    # prompt and some test runners set it too and then carry on, but only an exception that ends the
    # program has passed through the outermost frame.
    trace = getattr(sys, "last_traceback", None)
    return trace is not None and trace.tb_frame.f_back is None and not hasattr(sys, "ps1")


def note_interrupt() -> None:
    """Makes the process die of SIGINT, for a Ctrl-C that came after Python chose its exit code."""
    global _was_interrupted
    _was_interrupted = True
    libc = ctypes.CDLL(None)
    libc["__cxa_atexit"](libc["raise"], ctypes.c_void_p(signal.SIGINT), None)


# This handler is registered before any scheduler's own, so it runs after them all.
@atexit.register
def _stop_remaining_threads() -> None:
    if not live_schedulers or _c.Handle.are_inherited:
        return
    stop_calling_back = _c.function("stop_calling_back")
    stop_calling_back(0)
    # Python would kill these threads wherever they are, and inside PyTorch that aborts the process.
    # An exception unwinds them cleanly, unless they are blocked.
    for thread in _in_users_code.copy():
        ctypes.pythonapi.PyThreadState_SetAsyncExc(
            ctypes.c_ulong(thread), ctypes.py_object(SystemExit)
        )
    stop_calling_back(round(GRACE * 1e9))
