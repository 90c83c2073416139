"""Wraps Python closures for the C API, and holds their results and exceptions."""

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
    """Holds the result of a request that ran, or the exception that its closure raised."""

    value: T
    error: BaseException | None = None

    @classmethod
    def of(cls, value: T) -> "Outcome[T]":
        outcome = cls()
        outcome.value = value
        return outcome

    def deliver(self) -> T:
        """Returns what the future gets. This is called once the request has succeeded."""
        return self.value

    def translate(self, error: BaseException) -> BaseException:
        """Returns the exception that the future gets, for a request that failed with `error`."""
        return error

    def let_go(self, *, may_still_run: bool) -> None:
        """Is called once the future is done, however the request ended."""


class Run(Outcome[T]):
    """One run of a closure on `gpu`. C starts it by calling `run_lent` with its `_c.lend` key."""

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
    """Clears the locals in the traceback of a closure's exception.

    Call this only after the closure's GPU work has ended. The locals may hold much of a tenant's
    memory, which would otherwise stay allocated as long as the exception lives, or until a garbage
    collection. The traceback can still be printed.
    """
    errors, seen = [error], {id(error)}
    for one in errors:
        for frame, _ in traceback.walk_tb(one.__traceback__):
            if frame.f_code.co_flags & _RESUMABLE:
                continue  # Clearing the frame would close a generator that may still be in use.
            with contextlib.suppress(RuntimeError):  # A running frame raises this when cleared.
                frame.clear()
        for earlier in (one.__cause__, one.__context__):
            if earlier is not None and id(earlier) not in seen:
                seen.add(id(earlier))
                errors.append(earlier)


def run_in_warm_up(run: Run[T], warm_up: Callable[[object, int], int]) -> None:
    """Calls `warm_up` with a C closure for `run` and its data, and raises what either raises."""
    key = _c.lend(run)
    try:
        status = warm_up(run_lent, key)
    finally:
        _c.take_back(key)
    if status == _c.CLOSURE_FAILED and run.error is not None:
        free_locals(run.error)
        try:
            raise run.error
        finally:
            run.error = None  # The traceback holds this frame, which would make a cycle.
    if status != _c.OK:
        raise _c.error_of(status)


run_lent = _c.Closure(lambda stream, key: _c.look_up(key)(stream))
