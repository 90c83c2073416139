"""Sends each call of a model to its graph or to a closure, and keeps the graph up to date."""

import contextlib
import inspect
import threading
import weakref
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError
from typing import Any

import torch

from infill._pytorch.captured import CapturedCall
from infill._pytorch.eager import EagerCalls
from infill._pytorch.holdings import reach, weights_among
from infill._pytorch.rehearsal import describe_object
from infill._pytorch.runner import without_gradients
from infill._pytorch.screening import NotCapturable
from infill._pytorch.tensors import Call
from infill.errors import InputError
from infill.future import Future
from infill.tenant import Tenant


def _first_parameter(module: Callable[..., Any]) -> str | None:
    module = getattr(module, "_orig_mod", module)  # `torch.compile` wraps it.
    try:
        signature = inspect.signature(getattr(module, "forward", module))
    except (TypeError, ValueError):
        return None
    return next(iter(signature.parameters), None)


def _require_on_gpu(module: object, gpu: torch.device) -> None:
    owner = getattr(module, "__self__", module)
    devices = {p.device for p in owner.parameters()} if isinstance(owner, torch.nn.Module) else ()
    if devices and gpu not in devices:
        raise InputError(f'the module is not on GPU {gpu.index}. Move it with `.to("{gpu}")`')


class _Futures:
    """The futures that still exist, among which are all that are not done."""

    def __init__(self) -> None:
        self._by_id: weakref.WeakValueDictionary[int, Future[Any]] = weakref.WeakValueDictionary()

    def add(self, future: Future[Any]) -> None:
        self._by_id[id(future)] = future

    def now(self) -> list[Future[Any]]:
        """Another thread may be adding one."""
        return [future for ref in self._by_id.valuerefs() if (future := ref()) is not None]


class ServedModule:
    """Any thread may call it."""

    def __init__(self, tenant: Tenant, module: Callable[..., Any], *, borrows: bool) -> None:
        self._eager = EagerCalls(tenant, module)
        self._runner = self._eager.runner
        self._runner.borrows_inputs = borrows
        self._first_parameter = _first_parameter(module)
        self._signature: object = None
        """What the calls that are to have a graph look like. None if the model has no graph."""
        self._captured: CapturedCall | None = None
        self.capture_failure: str | None = None
        self._lock = threading.RLock()
        self._closures, self._replays = _Futures(), _Futures()

    @property
    def pieces(self) -> list[int]:
        captured = self._captured
        return captured.graph.pieces if captured else []

    def read_call(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Call:
        """A lone mapping that names the module's first parameter is taken as its keywords."""
        if len(args) == 1 and isinstance(args[0], Mapping) and self._first_parameter in args[0]:
            return Call((), {**args[0], **kwargs})
        return Call(args, kwargs)

    def join(self, example: Call) -> None:
        """Captures the module, or else says why not in `capture_failure`."""
        runner = self._runner
        _require_on_gpu(runner.module, runner.gpu)
        weights = [held for held in weights_among(reach(runner.module), ()) if held.is_tensor]
        runner.account.charge_weights({held.value.untyped_storage() for held in weights})
        self._signature = example.signature(runner.gpu)
        if self._signature is not None:
            if self._capture(example) is None:
                self._eager.warm_up(example)
        elif example.objects:  # It is not run, since that might change what they hold.
            args, kwargs = example.with_tensors(example.tensors)
            where = describe_object(example, "argument", dict(enumerate(args)) | kwargs)
            self.capture_failure = (
                f"{where}, which is neither a tensor nor a constant. Wrap the module in a function "
                "that takes only tensors"
            )
        else:
            self.capture_failure = f"an argument is not a dense tensor on GPU {runner.gpu.index}"

    def submit(self, call: Call) -> tuple[Future[Any], bool]:
        """Returns the call's future, and whether it replays the graph."""
        with self._lock:
            if self._signature is not None and call.signature(self._runner.gpu) == self._signature:
                captured = self._current_graph(call)
                if captured is not None:
                    with torch.no_grad():
                        future = captured.submit(call)
                    self._replays.add(future)
                    return future, True
            future = self._eager.submit(call, self._protect_replays)
            self._closures.add(future)
            return future, False

    def close(self) -> None:
        """None of its requests may be under way."""
        with self._lock:
            self._signature = self._captured = None
            self._eager.close()

    def _current_graph(self, call: Call) -> CapturedCall | None:
        if self._captured is not None and not self._captured.watch.is_outdated():
            return self._captured
        if self._runner.is_repeatable:
            return self._capture(call)
        self._signature = self._captured = None
        self.capture_failure = (
            "its tensors were replaced, and the runs of another capture would change its state"
        )
        return None

    def _capture(self, example: Call) -> CapturedCall | None:
        for future in self._closures.now() + self._replays.now():
            with contextlib.suppress(CancelledError):
                future.exception()
        self._captured = None
        try:
            with without_gradients():
                self._captured = CapturedCall(self._runner, example)
        except NotCapturable as why:
            self._signature, self.capture_failure = None, str(why)
        if self._captured is None:
            self._runner.account.graph.give_back()
        return self._captured

    def _protect_replays(self) -> None:
        """Cancels the replays behind a closure that has freed memory which they would read."""
        captured = self._captured
        if captured is not None and captured.watch.has_lost_memory():
            for future in self._replays.now():
                future.cancel()
