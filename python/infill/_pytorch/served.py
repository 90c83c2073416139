"""Sends each call of a model to its graph or to a closure, and keeps the graph up to date."""

import contextlib
import inspect
import math
import threading
import time
import weakref
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError
from typing import Any

import torch

from infill._pytorch.capture_checker import NotCapturable
from infill._pytorch.captured import CapturedCall
from infill._pytorch.dry_run import describe_object
from infill._pytorch.eager import EagerCalls
from infill._pytorch.guard import Guard
from infill._pytorch.object_graph import parts_of_model, walk
from infill._pytorch.runner import without_gradients
from infill._pytorch.tensors import Call
from infill.errors import InputError
from infill.future import Future
from infill.tenant import Tenant

# A failed capture is retried, since the cause may be another thread that changed the model.
_RETRIES = 2
# The least time, in seconds, between two recounts of the weights for calls that run as closures.
_RECOUNT_PERIOD = 1.0


def _parameters(module: Callable[..., Any]) -> list[str]:
    # `torch.compile` keeps the original module in `_orig_mod`.
    module = getattr(module, "_orig_mod", module)
    try:
        return list(inspect.signature(getattr(module, "forward", module)).parameters)
    except (TypeError, ValueError):
        return []


def _require_on_gpu(module: object, gpu: torch.device) -> None:
    owner = getattr(module, "__self__", module)
    devices = {p.device for p in owner.parameters()} if isinstance(owner, torch.nn.Module) else ()
    if devices and gpu not in devices:
        raise InputError(f'the module is not on GPU {gpu.index}. Move it with `.to("{gpu}")`')


class _Futures:
    """A weak set of futures. Every unfinished future stays in it, since the scheduler holds it."""

    def __init__(self) -> None:
        self._by_id: weakref.WeakValueDictionary[int, Future[Any]] = weakref.WeakValueDictionary()

    def add(self, future: Future[Any]) -> None:
        self._by_id[id(future)] = future

    def now(self) -> list[Future[Any]]:
        """Returns the live futures. This is safe while another thread adds one."""
        return [future for ref in self._by_id.valuerefs() if (future := ref()) is not None]


class ServedModule:
    """Runs each call of a module as a graph replay or as a closure. Any thread may call it."""

    def __init__(self, tenant: Tenant, module: Callable[..., Any], *, borrows: bool) -> None:
        self._eager = EagerCalls(tenant, module)
        self._runner = self._eager.runner
        self._runner.borrows_inputs = borrows
        self._parameters = _parameters(module)
        self._signature: object = None
        """The `Call.signature` of the calls that use the graph, or None if there can be no graph.
        """
        self._captured: CapturedCall | None = None
        self._attempts = 0
        """The number of further calls that may try a capture while there is no graph."""
        self.capture_failure: str | None = None
        self._counted: Guard | None = None
        """A guard from the last time that the weights were counted without a capture."""
        self._counted_at = -math.inf
        self._lock = threading.RLock()
        self._closures, self._replays = _Futures(), _Futures()

    @property
    def pieces(self) -> list[int]:
        captured = self._captured
        return captured.graph.pieces if captured else []

    def parse_call(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Call:
        """Builds a `Call`. A lone mapping that names the first parameter is treated as keywords."""
        names = self._parameters
        if names and len(args) == 1 and isinstance(args[0], Mapping) and names[0] in args[0]:
            kwargs = {**args[0], **kwargs}
            args = ()
        # Sort named keywords into the parameters' order, so that their order does not change the
        # signature. Those that go to `**kwargs` keep theirs, since the module can see it.
        return Call(args, {**{name: kwargs[name] for name in names if name in kwargs}, **kwargs})

    def prepare(self, example: Call) -> None:
        """Captures the module on `example`, or says in `capture_failure` why it cannot."""
        runner = self._runner
        _require_on_gpu(runner.module, runner.gpu)
        self._count_weights()
        self._signature = example.signature(runner.gpu)
        if self._signature is not None:
            if self._capture(example) is None:
                self._signature = None
                self._eager.warm_up(example)
                self._count_weights()
        # The module is not run here, since that might change what the objects hold.
        elif example.objects:
            args, kwargs = example.with_tensors(example.tensors)
            where = describe_object(example, "argument", dict(enumerate(args)) | kwargs)
            self.capture_failure = (
                f"{where}, which is neither a tensor nor a constant. Wrap the module in a function "
                "that takes only tensors"
            )
        else:
            self.capture_failure = f"an argument is not a dense tensor on GPU {runner.gpu.index}"

    def submit(self, call: Call) -> tuple[Future[Any], bool]:
        """Submits the call, and returns its future and whether it replays the graph."""
        with self._lock:
            captured = self._current_graph(call) if self._suits_graph(call) else None
            if captured is not None:
                with torch.no_grad():
                    future = captured.submit(call)
                self._replays.add(future)
                return future, True
            self._recount_weights()
            future = self._eager.submit(call, self._protect_replays)
            self._closures.add(future)
            return future, False

    def close(self) -> None:
        """Drops the graph and releases the model's memory. All requests must have ended."""
        with self._lock:
            self._signature = self._captured = self._counted = None
            self._eager.close()

    def _suits_graph(self, call: Call) -> bool:
        if self._signature is None or call.signature(self._runner.gpu) != self._signature:
            return False
        # A graph has its own copy of each input. If two inputs share memory and the module changes
        # one, the graph would miss the change in the other.
        return not (self._runner.changes_inputs and call.has_aliases())

    def _current_graph(self, call: Call) -> CapturedCall | None:
        """Returns the graph, captured again if the module has changed, or None if there is none."""
        if self._captured is not None:
            if not self._captured.guard.is_outdated():
                return self._captured
            self._attempts = _RETRIES
        elif self._counted is not None and self._counted.is_outdated():
            self._attempts = _RETRIES
        if self._attempts == 0:
            return None
        if not self._runner.is_stateless:
            self._signature = self._captured = None
            self.capture_failure = self.capture_failure or (
                "it has changed, and the runs of another capture would change its state"
            )
        elif self._capture(call) is not None:
            return self._captured
        else:
            self._attempts -= 1
        self._count_weights()
        return None

    def _capture(self, example: Call) -> CapturedCall | None:
        for future in self._closures.now() + self._replays.now():
            with contextlib.suppress(CancelledError):
                future.exception()
        self._captured = self._counted = None
        try:
            with without_gradients():
                self._captured, self.capture_failure = CapturedCall(self._runner, example), None
        except NotCapturable as why:
            self.capture_failure = str(why)
        if self._captured is None:
            self._runner.memory.graph.release()
        return self._captured

    def _count_weights(self) -> None:
        """Charges for the weights that the module has now, without running it."""
        runner = self._runner
        self._counted = None
        reached = walk(runner.module)
        known = {storage for ref in runner.memory.storages if (storage := ref()) is not None}
        counted = Guard(parts_of_model(reached, known), runner.volatile)
        runner.memory.charge_weights({*counted.weights, *runner.hidden})
        self._counted = counted

    def _recount_weights(self) -> None:
        guard = self._counted or (self._captured.guard if self._captured else None)
        if guard is None or (
            time.monotonic() > self._counted_at + _RECOUNT_PERIOD and guard.is_outdated()
        ):
            self._count_weights()
            self._counted_at = time.monotonic()

    def _protect_replays(self) -> None:
        """Cancels the queued replays if a closure has freed memory that they would read."""
        captured = self._captured
        if captured is not None and captured.guard.has_lost_memory():
            for future in self._replays.now():
                future.cancel()
