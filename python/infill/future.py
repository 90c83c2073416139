"""The future that a submitted request returns."""

import asyncio
import concurrent.futures
import contextlib
import itertools
import logging
import threading
from collections.abc import Callable, Generator
from ctypes import byref, c_int64
from typing import Any, Generic, TypeVar

from infill import _c, _closures, _exit, errors

T = TypeVar("T")


class Future(concurrent.futures.Future[T], Generic[T]):
    """A `concurrent.futures.Future` that can also be awaited.

    One tenant's callbacks run in order on a scheduler thread, and do not delay other tenants'
    callbacks. A callback that is added after the future is done runs at once, on the caller's
    thread.
    """

    _unseen_error: BaseException | None = None
    """The request's error, until `result` or `exception` has handed it to someone."""

    def __init__(self, ticket: _c.Handle, outcome: _closures.Outcome[T]) -> None:
        super().__init__()
        self._ticket = ticket
        # `_outcome` becomes None once the future is done.
        self._outcome: _closures.Outcome[T] | None = outcome
        # The callbacks are kept here, because the base class would run them on whichever thread
        # first sees the request end.
        self._callbacks: list[Callable[[Future[T]], object]] = []
        self._settling = threading.Lock()
        # A call from another thread costs more than all the rest of a request. So `_end` is called
        # a moment late, and not at all if a thread that waits has settled the future by then.
        self._key = _c.lend(self)
        _c.call("front_then", self._ticket, _on_end, self._key)

    def add_done_callback(self, fn: Callable[["Future[T]"], object]) -> None:
        self._refuse_in_child()
        with self._settling:
            if self._outcome is not None:
                self._callbacks.append(fn)
                if _c.function("front_withdraw")(self._ticket):
                    _c.call("ticket_then", self._ticket, _on_end, self._key)
                return
        self._run_callback(fn)

    def cancel(self) -> bool:
        """Cancels the request, and returns whether it did.

        A request that has started is cancelled only if it is a graph that changes no state. The
        call then waits up to a second for the pieces that are in flight.
        """
        is_stopping = _c.function("ticket_cancel")(self._ticket)
        self._wait(1 if is_stopping else 0)
        return self.cancelled()

    def done(self) -> bool:
        if self._outcome is not None and not _c.Handle.are_inherited:
            self._wait_for_ticket(0)  # The request may have ended, with its callback still to come.
        return super().done()

    def result(self, timeout: float | None = None) -> T:
        try:
            self._wait(timeout)
            self._note_seen()
            return super().result(0)
        finally:
            del self  # The exception's traceback holds this frame, which would make a cycle.

    def exception(self, timeout: float | None = None) -> BaseException | None:
        self._wait(timeout)
        self._note_seen()
        return super().exception(0)

    def times_ns(self) -> tuple[int, int, int]:
        """Returns when the request was submitted, started and finished, in `time.monotonic_ns`."""
        self.result()
        submitted, started, finished = c_int64(), c_int64(), c_int64()
        _c.call("ticket_times", self._ticket, byref(submitted), byref(started), byref(finished))
        return submitted.value, started.value, finished.value

    def __await__(self) -> Generator[Any, None, T]:
        if _closures.running_on() is not None:
            # This brief wait raises if the request is queued behind the closure that this thread is
            # running, where awaiting it would never end.
            self._wait_for_ticket(1)
        return asyncio.wrap_future(self).__await__()

    def __del__(self) -> None:
        if self._unseen_error is not None and not _c.Handle.are_inherited:
            logging.getLogger("infill").error(
                "a request failed, and its future was dropped unread", exc_info=self._unseen_error
            )

    def _note_seen(self) -> None:
        if self._unseen_error is not None and super().done():
            self._unseen_error = None

    # Waits on the C ticket directly. That returns sooner than waiting for the completion callback,
    # and also works inside another callback.
    def _wait(self, timeout: float | None) -> None:
        self._refuse_in_child()
        for limit in itertools.repeat(_c.SLICE) if timeout is None else _c.slices(timeout):
            if self._outcome is not None:
                self._wait_for_ticket(limit)
            if self._outcome is None:
                return

    def _wait_for_ticket(self, limit: int) -> None:
        wait = _c.function("ticket_wait")
        status = wait(self._ticket, limit)
        if status == _c.INPUT:
            # Either the request failed with this status, or the wait was refused because it would
            # deadlock. A poll is never refused, so it tells the two apart.
            refusal = _c.error_of(status)
            status = wait(self._ticket, 0)
            if status != _c.INPUT:
                raise refusal
        if status != _c.NOT_READY:
            self._settle(status)

    def _refuse_in_child(self) -> None:
        if self._outcome is not None:
            _c.refuse_in_child()

    # Stores the request's result in the future, once. If Ctrl-C interrupts a waiting thread in
    # here, the scheduler's own call through `_end` finishes the job.
    def _settle(self, status: int) -> None:
        with self._settling:
            outcome = self._outcome
            if outcome is None:
                return
            if status == _c.CANCELLED:
                super().cancel()
                self.set_running_or_notify_cancel()
            elif not super().done():
                self._take(status, outcome)
            self._outcome = None
        outcome.let_go(may_still_run=status == _c.ABANDONED)
        if _c.function("front_withdraw")(self._ticket):
            _c.take_back(self._key)

    def _take(self, status: int, outcome: _closures.Outcome[T]) -> None:
        if status == _c.OK:
            try:
                value = outcome.deliver()
            except Exception as failure:
                error: BaseException = failure
            else:
                self.set_result(value)
                return
        elif status == _c.CLOSURE_FAILED and outcome.error is not None:
            _closures.free_locals(outcome.error)
            error = outcome.error
        else:
            error = _c.error_of(status)
        error = outcome.translate(error)
        # Whoever gave up on a shutdown knows that its requests were abandoned.
        if not isinstance(error, errors.AbandonedError):
            self._unseen_error = error
        self.set_exception(error)

    def _run_callback(self, fn: Callable[["Future[T]"], object]) -> None:
        # The future is done, so the base class calls `fn` at once and logs what it raises.
        super().add_done_callback(lambda _: fn(self))


def _end(status: int, key: int) -> None:
    """Completes the future and runs its callbacks. C calls this when a request ends."""
    future = _c.take_back(key)
    future._settle(status)
    callbacks, future._callbacks = future._callbacks, []
    for callback in callbacks:
        # `SystemExit` ends only the callback that raised it, as it would end only a thread.
        with contextlib.suppress(SystemExit):
            _exit.call_stoppably(future._run_callback, callback)


_on_end = _c.Callback(_end)
