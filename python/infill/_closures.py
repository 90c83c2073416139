"""Python's closures as the C API runs them, and what comes of a request."""

import contextlib
import inspect
import threading
import traceback
from collections.abc import Callable
from typing import Generic, TypeVar

from infill import _c, _exit

T = TypeVar("T")

_RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_this_thread = threading.local()


class Outcome(Generic[T]):
    """The result of a request that ran, or the exception of its closure."""

    value: T
    error: BaseException | None = None

    @classmethod
    def of(cls, value: T) -> "Outcome[T]":
        outcome = cls()
        outcome.value = value
        return outcome


class Run(Outcome[T]):
    """A closure for a tenant on `gpu`. C calls it as `run_lent`, with the key from `_c.lend`."""

    def __init__(self, closure: Callable[[int], T], gpu: int) -> None:
        self._closure = closure
        self._gpu = gpu

    def __call__(self, stream: int) -> int:
        try:
            _this_thread.gpu = self._gpu
            self.value = _exit.call_stoppably(self._closure, stream)
        except BaseException as error:
            self.error = error
        finally:
            _this_thread.gpu = None
        return int(self.error is not None)


def running_on() -> int | None:
    """Returns the GPU of the closure that this thread is running, or None outside any."""
    return getattr(_this_thread, "gpu", None)


def free_locals(error: BaseException) -> None:
    """Empties the frames that a closure's exception left, once the closure's work has ended.

    They may hold much of a tenant's memory, which would stay for as long as the exception does, or
    until a garbage collection. The traceback can still be printed.
    """
    errors, seen = [error], {id(error)}
    for one in errors:
        for frame, _ in traceback.walk_tb(one.__traceback__):
            if frame.f_code.co_flags & _RESUMABLE:
                continue  # It may belong to a generator that carries on, which this would close.
            with contextlib.suppress(RuntimeError):  # That is raised for a frame that still runs.
                frame.clear()
        for earlier in (one.__cause__, one.__context__):
            if earlier is not None and id(earlier) not in seen:
                seen.add(id(earlier))
                errors.append(earlier)


run_lent = _c.Closure(lambda stream, key: _c.look_up(key)(stream))
