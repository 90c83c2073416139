"""Submits a model's work to its tenant, so that the time spent in Python counts in the latency.

A call of a model is usually one request. But calls that are merged or split each become an
`OpenCall`, which the metrics count as the request, and their work is submitted as "launches".
Times are in nanoseconds, on `time.monotonic_ns`. infill.h has the C side, under "Front ends".
"""

import ctypes
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from typing import Any, NamedTuple

from infill import _c, _closures
from infill.errors import CudaError, ExpiredError
from infill.future import Future
from infill.tenant import Graph, Tenant, submit_when_room

_COUNT_AT_DELIVERY, _COUNT_AS_CALLS = 1, 2
_REQUEST_SIZE = ctypes.sizeof(_c.FrontRequest)


class Terms(NamedTuple):
    """Says how the tenant's metrics count a submit, and by when its work must end."""

    arrived: int
    """When the model was called. For a launch, when its oldest call was made."""
    is_launch: bool = False
    """Whether the work is for `OpenCall`s. The metrics then count those calls in its place."""
    expire_after: int = 0
    """The nanoseconds from the submit until the work expires, or 0 for the tenant's setting."""

    def as_struct(self, size: int = 0, stands_for_graph: bool = False) -> object:
        counting = _COUNT_AS_CALLS if self.is_launch else _COUNT_AT_DELIVERY
        fields = (self.arrived, counting, self.expire_after, size, stands_for_graph)
        return ctypes.byref(_c.FrontRequest(_REQUEST_SIZE, _c.SLICE, *fields))


def as_cuda_error(tenant: Tenant, failure: BaseException) -> BaseException:
    """Turns PyTorch's report of a failed CUDA call into a `CudaError`. Other errors stay the same.

    When the context dies, PyTorch often notices before the scheduler does. Callers get one type of
    error either way.
    """
    # This file must not import PyTorch. An empty tuple of types matches no error.
    if not isinstance(failure, getattr(sys.modules.get("torch"), "AcceleratorError", ())):
        return failure
    cause = str(failure).partition("\n")[0]
    error = CudaError(f'tenant "{tenant.name}": {cause}')
    error.code, error.__cause__ = getattr(failure, "error_code", 0), failure
    return error


class _Delivery(_closures.Outcome[Any]):
    """Keeps a request's memory until it ends, then makes its result and counts its latency."""

    def __init__(self, tenant: Tenant, terms: Terms, make: Callable[[], Any], kept: object) -> None:
        self._tenant, self._terms, self._make, self._kept = tenant, terms, make, kept

    def deliver(self) -> Any:
        value = self._make()
        if not self._terms.is_launch:
            _c.function("front_delivered")(self._tenant._handle, self._terms.arrived)
        return value

    def translate(self, error: BaseException) -> BaseException:
        # A launch keeps PyTorch's error, which may be the fault of just one of its calls.
        return error if self._terms.is_launch else as_cuda_error(self._tenant, error)

    def let_go(self, *, may_still_run: bool) -> None:
        if may_still_run:
            _c.lend(self)  # Nothing will say when the work has ended, so its memory is never freed.


class _ClosureDelivery(_Delivery):
    def __init__(
        self, tenant: Tenant, terms: Terms, run: _closures.Run[Any], finish: Callable[[Any], Any]
    ) -> None:
        super().__init__(tenant, terms, lambda: finish(run.value), run)
        self._run = run
        self.key = _c.lend(run)

    @property
    def error(self) -> BaseException | None:  # type: ignore[override]
        return self._run.error

    def let_go(self, *, may_still_run: bool) -> None:
        if not may_still_run:
            _c.take_back(self.key)


def submit_graph(
    tenant: Tenant,
    graph: Graph,
    inputs: Sequence[int],
    outputs: Sequence[int],
    *,
    ready: int | None,
    terms: Terms,
    make_result: Callable[[], Any],
    kept: object,
) -> Future[Any]:
    """Works like `Graph.submit`. `kept` stays alive until the request ends."""
    buffers = (ctypes.c_void_p * (len(inputs) + len(outputs)))(*inputs, *outputs)
    handles, request = (tenant._handle, graph._handle), terms.as_struct()
    submit = _c.function("front_submit_graph")
    return submit_when_room(
        lambda ticket: submit(*handles, buffers, len(inputs), len(outputs), ready, request, ticket),
        _Delivery(tenant, terms, make_result, kept),
    )


def submit_closure(
    tenant: Tenant,
    closure: Callable[[int], Any],
    *,
    terms: Terms,
    finish: Callable[[Any], Any],
    size: int,
    stands_for_graph: bool,
) -> Future[Any]:
    """Works like `Tenant.submit`. The future gets what `finish` makes of the closure's result.

    `size` is the product of the bucket's sizes, or 0, and the scheduler learns a time for each.
    `stands_for_graph` keeps a closure on the CPU out of the metrics' count of closures, if on a GPU
    it would have been a graph.
    """
    delivery = _ClosureDelivery(tenant, terms, _closures.Run(closure, tenant.gpu), finish)
    request, submit = terms.as_struct(size, stands_for_graph), _c.function("front_submit_closure")
    return submit_when_room(
        lambda ticket: submit(tenant._handle, _closures.run_lent, delivery.key, request, ticket),
        delivery,
    )


class OpenCall:
    """A request with a future and a place in its tenant's queue, but no GPU work of its own.

    It stays open until `answer` or `fail` is called, or until it is cancelled.
    """

    def __init__(self, tenant: Tenant, arrived: int) -> None:
        """Waits for room in the queue, or raises, as a submit does."""
        self._tenant, self.arrived = tenant, arrived
        self._result = result = _closures.Outcome[Any]()
        terms = Terms(arrived)
        self._delivery = _Delivery(tenant, terms, lambda: result.value, None)
        request, open_call = terms.as_struct(), _c.function("front_open_call")
        self.future = submit_when_room(
            lambda ticket: open_call(tenant._handle, request, ticket), self._delivery
        )

    @property
    def has_ended(self) -> bool:
        """Whether the call was answered, failed or cancelled. Its future may not know yet."""
        return bool(_c.function("ticket_wait")(self.future._ticket, 0) != _c.NOT_READY)

    def answer(self, value: Any, started: int) -> None:
        self._result.value = value
        self._end(_c.OK, started)

    def fail(self, error: BaseException) -> None:
        if isinstance(error, CancelledError):
            self._end(_c.CANCELLED)
        elif isinstance(error, ExpiredError):
            self._end(_c.EXPIRED)
        else:
            self._delivery.error = self._delivery.error or error
            self._end(_c.CLOSURE_FAILED)

    def _end(self, status: int, started: int = 0) -> None:
        _c.call("front_end_call", self._tenant._handle, self.future._ticket, status, started)


class Limits(NamedTuple):
    """A tenant's settings. A time that it does not have is `_c.FOREVER`."""

    target: int
    """The p99 latency that its calls should keep."""
    expire_after: int
    queue: int


def limits_of(tenant: Tenant) -> Limits:
    values = [ctypes.c_int64() for _ in Limits._fields]
    _c.call("front_limits", tenant._handle, *map(ctypes.byref, values))
    return Limits(*(value.value for value in values))
